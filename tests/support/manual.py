"""Read the code blocks of the README and the guides, and follow them as a reader would.

A `sh` block holds one command a line. In a `console` block, a command follows `$ ` and the other
lines are what it prints. A command goes on in the next line after a backslash. Every question that
a command asks is answered with yes.

The lines that are shown must be printed in that order, with nothing between them. `[...]` stands
for a cut, of whole lines or within one. `/home/user` stands for the reader's home folder.

Comments directly above a block, which a rendered page hides, say more about it:

    <!-- file: NAME -->       The reader saves the block under this name.
    <!-- append: NAME -->     The reader adds the block to this file.
    <!-- not run: REASON -->  The block cannot be followed here.
    <!-- slow -->             The block is left out in CI. Later blocks must not depend on it.
    <!-- exit: 1 -->          The block's last command exits with this code, and not with 0.
    <!-- varies: A, B -->     In these pieces of the output, any number may take a number's place.
    <!-- before: COMMAND -->  This prepares what the page takes for granted, such as a data file.
    <!-- after: COMMAND -->   This must succeed afterwards.
"""

import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support.tools import ROOT, need, run

GUIDES = (
    "README.md",
    "docs/scientists.md",
    "docs/maintainers.md",
    "docs/support.md",
    "docs/changing.md",
)
MARKS = ("file", "append", "not run", "slow", "exit", "varies", "before", "after")
CUT = "[...]"


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    marks: dict[str, str]

    @property
    def commands(self):
        """Each command, with the lines that are shown under it."""
        found = []
        for line in self.text.replace("\\\n", "").splitlines():
            if self.language == "sh" or line.startswith("$ "):
                found.append((line.removeprefix("$ "), []))
            else:
                assert found, f"{self.place}: this output has no command"
                found[-1][1].append(line)
        return found


def parse_blocks(text, page):
    """Every code block. One that is neither followed nor excused is an error."""
    blocks, marks = [], {}
    for token in MarkdownIt().parse(text):
        place = f"{page}:{token.map[0] + 1}" if token.map else page
        if token.type == "html_block" and token.content.startswith("<!--"):
            name, _, value = token.content.strip()[4:-3].strip().partition(": ")
            assert name in MARKS and name not in marks, f"{place}: unknown or repeated mark"
            assert value or name == "slow", f"{place}: `{name}` needs a value"
            marks[name] = value
        elif token.type in ("fence", "code_block"):
            assert token.info in ("sh", "console") or {"file", "append", "not run"} & {*marks}, (
                f"{place}: this block is not run, and no mark says why"
            )
            blocks.append(Block(place, token.info, token.content, marks))
            marks = {}
        else:
            assert not marks, f"{place}: the marks above this line belong to no block"
    return blocks


def blocks_of(page):
    return parse_blocks((ROOT / page).read_text(encoding="utf-8"), page)


def file_in(page, name):
    return next(block.text for block in blocks_of(page) if block.marks.get("file") == name)


def tokens_of(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def inline(path, kind):
    return [part for token in tokens_of(path) for part in token.children or () if part.type == kind]


def _tidy(text):
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines())


def _pattern(line, varying):
    pattern = re.escape(line)
    for piece in map(re.escape, varying):
        pattern = pattern.replace(piece, re.sub(r"\d+(\\\.\d+)*", r"\\d[\\d.,]*", piece))
    return pattern.replace(re.escape(CUT), ".*")


def first_stale_line(shown, printed, varying=()):
    """The first of the shown lines that was not printed in its place, if there is one."""
    pattern, printed = "^", _tidy(printed)
    for line in _tidy("\n".join(shown)).splitlines(keepends=True):
        pattern += r"(?:.*\n)*?" if line.strip() == CUT else _pattern(line, varying)
        if not re.search(pattern, printed, re.MULTILINE):
            return line.strip()
    return None


@dataclass
class Reader:
    """Someone at a terminal, whose variables and current folder last from command to command."""

    home: Path
    variables: dict
    # The temporary folders that take the place of system folders which a page names.
    stand_ins: dict[str, Path] = field(default_factory=dict)

    def type(self, command):
        for shown, real in self.stand_ins.items():
            command = re.sub(rf"(?<![\w/]){shown}/", f"{real}/", command)
        state = self.home / ".terminal"
        state.touch()
        kept = shlex.quote(str(state))
        keep = f"""keep() {{ {{ export -p; printf 'cd %q\\n' "$PWD"; }} >{kept}; }}"""
        script = f"exec 2>&1\n. {kept}\n{keep}\ntrap keep EXIT\nset -o pipefail\n{command}"
        variables = self.variables | {"HOME": self.home}
        done = run(need("bash"), "-c", script, env=variables, cwd=self.home, input="y\n" * 9)
        printed = done.stdout
        for shown, real in {**self.stand_ins, "/home/user": self.home}.items():
            printed = printed.replace(str(real), shown)
        return subprocess.CompletedProcess(command, done.returncode, printed)

    def must(self, command, place="", code=0):
        done = self.type(command)
        assert done.returncode == code, (
            f"{place}: `{command}` exited with {done.returncode}\n{done.stdout[-6000:]}"
        )
        return done.stdout

    def follow(self, blocks, *, slow=True):
        """Follow the blocks in order, and report all stale output together at the end."""
        chosen = [b for b in blocks if "not run" not in b.marks and (slow or "slow" not in b.marks)]
        stale = [complaint for block in chosen for complaint in self._follow(block)]
        assert not stale, "\n".join(stale)

    def _follow(self, block):
        marks = block.marks
        if "before" in marks:
            self.must(marks["before"], block.place)
        if name := marks.get("file") or marks.get("append"):
            arrow = ">" if "file" in marks else ">>"
            self.must(f"printf %s {shlex.quote(block.text)} {arrow}{name}", block.place)
        else:
            yield from self._run_commands(block)
        if "after" in marks:
            self.must(marks["after"], block.place)

    def _run_commands(self, block):
        commands = block.commands
        varying = [piece for piece in block.marks.get("varies", "").split(", ") if piece]
        codes = [0] * (len(commands) - 1) + [int(block.marks.get("exit", 0))]
        for (command, shown), code in zip(commands, codes, strict=True):
            printed = self.must(command, block.place, code)
            if (line := first_stale_line(shown, printed, varying)) is not None:
                yield f"{block.place}: `{command}` did not print\n  {line}\nbut:\n{printed[-6000:]}"
