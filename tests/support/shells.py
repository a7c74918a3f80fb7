"""Drive each real shell through a list of steps, and collect its variables after each."""

import ast
import random
import re
from dataclasses import dataclass, field

from envkit.activation.hooks import write_hooks
from envkit.activation.shells import CMD, CSH, FISH, POWERSHELL, SH, SHELLS
from envkit.probe.inside import xla_flags
from envkit.system.layout import Layout
from tests.support.tools import need, run

UNIX = ("bash", "dash", "zsh", "fish", "tcsh", "pwsh")
TEXT = "a  b 'c' \"d & e\" $HOME `id` $(id) %OS% 100% !x! \\n * ; ^ <|> é日 \u2019 @PREFIX@"
DATA_DIR = "--xla_gpu_cuda_data_dir="
_STRICT = {
    SH: "set -eu",
    POWERSHELL: "Set-StrictMode -Version Latest; $ErrorActionPreference='Stop'",
}
_OPTIONS = {"zsh": ["-f"], "fish": ["--no-config"], "tcsh": ["-f"], "pwsh": ["-NoProfile", "-File"]}
_APPEND = {
    SH: 'export {name}="${{{name}:+${name}{gap}}}"{value}',
    FISH: 'set -gx {name} (string join -n -- "{gap}" "${name}" {value})',
    CSH: 'if (! $?{name}) setenv {name}\nif ("${name}" != "") setenv {name} "${{{name}}}{gap}"\n'
    'setenv {name} "${name}"{value}',
    POWERSHELL: '$env:{name} = (@($env:{name}, {value}) | ? {{ $_ }}) -join "{gap}"',
}
# Shells keep these for themselves.
_OWN = re.compile(r"_|SHLVL|PWD|OLDPWD|PROMPT|=.*")


def hooked_prefix(prefix, *, cuda=True):
    """A prefix with envkit's hooks, and nothing else."""
    layout = Layout(prefix)
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "conda-meta/history").touch()
    if cuda:
        layout.cuda_libraries.mkdir(parents=True)
    write_hooks(layout, {"TEXT": TEXT, "WHERE": "{prefix}"}, cuda=cuda)
    return str(prefix)


class UnixShell:
    separator, library_path = ":", True

    def __init__(self, name, folder):
        self.name, self.folder, self.syntax = name, folder, SHELLS[name]
        self.command = [need(name), *_OPTIONS.get(name, [])]
        self.scripts = 0

    def hook(self, action, prefix):
        return self.syntax.read(f"{prefix}/etc/conda/{action}.d/envkit.{self.syntax.suffix}")

    def append(self, name, gap, value):
        return _APPEND[self.syntax].format(name=name, gap=gap, value=self.syntax.quote(value))

    def show(self):
        return f'/bin/sh -c \'/usr/bin/env -0 >> "$0"; printf "\\0" >> "$0"\' {self.folder}/seen'

    def child(self, lines):
        return " ".join([*self.command, str(self._write(lines))])

    def run(self, lines, env):
        seen = self.folder / "seen"
        seen.write_text("")
        done = run(
            *self.command, self._write(lines), env=env | {"LANG": "C.UTF-8"}, cwd=self.folder
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        # Each PowerShell puts its own folder on PATH.
        text = re.sub(r"(?<=[=:])/[^:\0]*/powershell[^:\0]*:", "", seen.read_text())
        return [variables(dump.split("\0")) for dump in text.split("\0\0")[:-1]]

    def _write(self, lines):
        self.scripts += 1
        path = self.folder / f"script{self.scripts}.{self.syntax.suffix}"
        path.write_text("\n".join([_STRICT.get(self.syntax, ""), *lines]) + "\n")
        return path


class WineCmd:
    separator, library_path, syntax = ";", False, CMD

    def __init__(self, wine):
        self.wine, self.scripts, self.prefixes = wine, 0, {}

    def hook(self, action, prefix):
        name = self.prefixes.setdefault(prefix, f"PREFIX{len(self.prefixes)}")
        return f'call "%{name}%\\etc\\conda\\{action}.d\\envkit.bat"'

    def append(self, name, gap, value):
        return f'call C:\\append.bat {name} "{gap}" {value}'

    def show(self):
        return "C:\\py\\python.exe -I -S C:\\show.py"

    def child(self, lines):
        self.scripts += 1
        text = "\r\n".join(["@echo off", *lines, ""])
        (self.wine.drive / f"script{self.scripts}.bat").write_bytes(text.encode("ascii"))
        return f"cmd /c C:\\script{self.scripts}.bat"

    def run(self, lines, env):
        show = "import os; print(ascii([f'{k}={v}' for k, v in os.environ.items()]))"
        (self.wine.drive / "show.py").write_text(show)
        append = [
            'set "t="',
            'if defined %1 call set "t=%%%1%%%~2"',
            'set "%1=%t%%3"',
            'set "t="',
            "",
        ]
        (self.wine.drive / "append.bat").write_bytes("\r\n".join(append).encode())
        given = {k: v for k, v in env.items() if v} | {v: k for k, v in self.prefixes.items()}
        done = self.wine.run(*self.child(lines).split(), env=given)
        assert all(line.startswith("[") for line in done.output.splitlines()), done.output[-2000:]
        return [variables(ast.literal_eval(line)) for line in done.output.splitlines()]


def variables(entries):
    pairs = (entry.partition("=")[::2] for entry in entries)
    return {name: value for name, value in pairs if name and not _OWN.fullmatch(name)}


def flags(env):
    return xla_flags.parse(env.get("XLA_FLAGS", ""))[0]


@dataclass
class Story:
    """Random steps, with what the user should find after each."""

    shell: object
    prefixes: list
    lines: list = field(default_factory=list)
    expected: list = field(default_factory=list)

    def tell(self, seed, length):
        rng, stack, added, text, overridden = random.Random(seed), [], [], None, False
        self._step([], stack, added, text, overridden)
        for number in range(length):
            prefix = rng.choice(self.prefixes)
            kind = rng.choice(["activate"] * 3 + ["deactivate"] * 3 + ["append", "set", "child"])
            others = [other for other in stack if other != prefix]
            if kind == "activate":
                stack, overridden = [prefix, *others], False
                line = self.shell.hook(kind, prefix)
            elif kind == "deactivate":
                stack, overridden = others, overridden and stack[:1] != [prefix]
                line = self.shell.hook(kind, prefix)
            elif kind == "append":
                name = rng.choice(["XLA_FLAGS", "PATH", "LD_LIBRARY_PATH"])
                gap, value = (
                    (" ", f"--f{number}")
                    if "XLA" in name
                    else (self.shell.separator, f"/d{number}")
                )
                added = [*added, (name, gap, value)]
                line = self.shell.append(name, gap, value)
            elif kind == "set":
                text, overridden = f"mine{number}", True
                line = self.shell.syntax.set_variable("TEXT", text)
            else:
                line = self.shell.child([self.shell.hook("activate", prefix), self.shell.show()])
                self.expected.append(([prefix, *others], added, text, False))
            self._step([line], stack, added, text, overridden)
        self._step([self.shell.hook("deactivate", p) for p in stack], [], added, text, False)

    def _step(self, lines, *state):
        self.lines += [*lines, self.shell.show()]
        self.expected.append(state)

    def check(self, env):
        seen = self.shell.run(self.lines, env)
        assert len(seen) == len(self.expected)
        for found, (stack, added, text, overridden) in zip(seen, self.expected, strict=True):
            users = seen[0] | ({"TEXT": text} if text else {})
            for name, gap, value in added:
                users[name] = f"{users[name]}{gap}{value}" if users.get(name) else value
            if stack:
                self._check_active(found, users, stack[0], overridden)
            elif any(name == "XLA_FLAGS" for name, _, _ in added):  # Their order may have changed.
                assert sorted(flags(found)) == sorted(flags(users))
                assert found | {"XLA_FLAGS": ""} == users | {"XLA_FLAGS": ""}
            else:
                assert found == users

    def _check_active(self, found, users, prefix, overridden):
        slash = "/" if self.shell.library_path else "\\"
        theirs = [flag for flag in flags(users) if not flag.startswith(DATA_DIR)]
        assert flags(found) == [f"{DATA_DIR}{prefix}{slash}cuda", *theirs]
        assert found["TEXT"] == (users["TEXT"] if overridden else TEXT)
        assert found["WHERE"] == prefix
        ptxas = f"{prefix}{slash}cuda{slash}bin"
        assert found["PATH"].replace(f"{ptxas}{self.shell.separator}", "", 1) == users["PATH"]
        assert ptxas in found["PATH"]
        if self.shell.library_path:
            folders = filter(None, [f"{prefix}/cuda/lib", users.get("LD_LIBRARY_PATH")])
            assert found["LD_LIBRARY_PATH"] == ":".join(folders)


ADDITIONS = {
    "PATH+": "{prefix}/tools\n/a & b",
    "LD_LIBRARY_PATH+": "{prefix}/lib",
    "PLUGIN_PATH+": "/one\n/é $x",
    "XLA_FLAGS+": "--one=1\n--two='a  b & $c'",
}


def check_additions(shell, prefix, start, cuda):
    """For hooks that were written with ADDITIONS."""
    on, off = (shell.hook(action, prefix) for action in ("activate", "deactivate"))
    gap = shell.separator
    mine = [shell.append("XLA_FLAGS", " ", "--mine"), shell.append("PLUGIN_PATH", gap, "/mine")]
    steps = [[], [on, on], [off], [on, *mine, off]]
    lines = [line for step in steps for line in (*step, shell.show())]
    before, active, after, changed = shell.run(lines, start)
    theirs = [flag for flag in flags(before) if not flag.startswith(DATA_DIR)]
    assert flags(active)[cuda:] == ["--one=1", "--two=a  b & $c", *theirs]
    assert active["PLUGIN_PATH"] == f"/one{gap}/é $x"
    assert active["PATH"].endswith(gap.join([f"{prefix}/tools", "/a & b", before["PATH"]]))
    if shell.library_path:
        folders = [f"{prefix}/cuda/lib" * cuda, f"{prefix}/lib", before.get("LD_LIBRARY_PATH")]
        assert active["LD_LIBRARY_PATH"] == ":".join(filter(None, folders))
    assert after == before
    assert sorted(flags(changed)) == sorted([*flags(before), "--mine"])
    assert changed | {"XLA_FLAGS": ""} == before | {"XLA_FLAGS": "", "PLUGIN_PATH": "/mine"}


STARTS = [
    {"XLA_FLAGS": None, "LD_LIBRARY_PATH": None},
    {"XLA_FLAGS": "", "LD_LIBRARY_PATH": "", "TEXT": ""},
    {
        "XLA_FLAGS": f"--a='x  y'  {DATA_DIR}'/old cuda' --b=2",
        "LD_LIBRARY_PATH": "/a b",
        "TEXT": "it's",
    },
    {"XLA_FLAGS": f"{DATA_DIR}/old", "PYTHONNOUSERSITE": "yes"},
]
