"""The keys of an environment file, and the YAML under them.

Values are read as text, with their lines, less what is not selected.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import yaml

from envkit.errors import InputError
from envkit.recipe.load import read_text
from envkit.source.envfile import selectors
from envkit.source.envfile.conda_spec import LONGEST, sort_out
from envkit.source.envfile.model import FAULT, EnvironmentFile, Line, Remarks
from envkit.source.envfile.pip_section import read_pip_section
from envkit.system import limits

_KEYS = ("name", "prefix", "channels", "dependencies", "variables", "platforms")
_BREAK = re.compile("[\n\x85\u2028\u2029]")
_NULLS = ("", "~", "null", "Null", "NULL")
_PYTHON_PIN = re.compile(r"""[-\[,][ '"]{0,9}(?:[\w-]{1,40}::)?python[ =]{1,9}(\d)\.(\d{1,2})\b""")


def read_environment_file(path: Path, platform: str, remarks: Remarks) -> EnvironmentFile:
    document = Document(path, platform)
    pairs = document.pairs(document.root)
    _check_keys(path, {key: line for key, (line, _) in pairs.items()}, remarks)
    top = {key: node for key, (_, node) in pairs.items() if not is_null(node)}

    def text(key: str) -> Line | None:
        found = document.text(top[key], key) if key in top else None
        if found and len(found.text) > LONGEST:
            raise found.error(f"the {key} is too long", f"keep it under {LONGEST} characters")
        return replace(found, text=found.text.strip()) if found and found.text.strip() else None

    conda, pip = sort_out(_dependencies(document, top.get("dependencies"), remarks, for_pip=False))
    return EnvironmentFile(
        path,
        platform,
        name=text("name"),
        prefix=text("prefix"),
        channels=_texts(document, "channels"),
        platforms=_texts(document, "platforms"),
        conda=conda,
        pip=read_pip_section(pip, path, remarks),
        variables=_variables(document, top.get("variables")),
    )


def read_platforms(path: Path, platform: str) -> list[Line]:
    return _texts(Document(path, platform), "platforms")


def _texts(document: Document, key: str) -> list[Line]:
    _, node = document.pairs(document.root).get(key, (None, None))
    lines = (document.text(item, "an entry") for item in document.items(node, f"`{key}:`"))
    return [replace(line, text=line.text.strip()) for line in lines if line.text.strip()]


def _check_keys(path: Path, keys: dict[str, Line], remarks: Remarks) -> None:
    for key, line in keys.items():
        if key == "pip":
            raise line.error("`pip:` belongs among the dependencies", "write it there as `- pip:`")
        if key not in _KEYS:
            near = get_close_matches(key.lower()[:40], [k for k in _KEYS if k not in keys], 1, 0.75)
            if near:
                raise line.error(f"`{key}` is not a known key", f"did you mean `{near[0]}`?")
            remarks.warnings.append(f"{line} is ignored, as conda ignores it")
    if "dependencies" not in keys:
        raise InputError(
            f"{path} is not an environment file",
            fault=FAULT,
            cause="it has no `dependencies`",
            next="check that this is the file that you meant",
        )


def _dependencies(
    document: Document, node: yaml.Node | None, remarks: Remarks, *, for_pip: bool
) -> Iterator[tuple[bool, Line]]:
    items = document.items(node, "`pip:`" if for_pip else "`dependencies:`")
    for item in items:
        if not isinstance(item, yaml.MappingNode):
            if (line := document.text(item, "a package")).text.strip():
                yield for_pip, line
            continue
        for key, (_, value) in document.pairs(item).items():
            if key == "pip" and not for_pip:
                if is_null(value) and item is not items[-1]:
                    remarks.warnings.append(
                        f"`pip:` is empty ({document.path.name}, line {document.line(item).number})"
                        ", and the lines after it are conda packages: indent those that are for pip"
                    )
                yield from _dependencies(document, value, remarks, for_pip=True)
            elif selector := re.fullmatch(r"sel\((.*)\)", key):
                if not isinstance(value, yaml.SequenceNode):
                    value = yaml.SequenceNode("", [value], value.start_mark, value.end_mark)
                if document.selects(selector[1], item):
                    yield from _dependencies(document, value, remarks, for_pip=for_pip)
            else:
                advice = "write NAME==VERSION, or put the entry in quotes; only `pip:` opens a list"
                raise document.line(item).error("the colon makes this a table", advice)


def _variables(document: Document, node: yaml.Node | None) -> dict[str, Line]:
    """conda takes a table. People also write a list, as for Docker."""
    found = {}
    items = [node] if isinstance(node, yaml.MappingNode) else document.items(node, "`variables:`")
    for item in items:
        if isinstance(item, yaml.MappingNode):
            for name, (key, value) in document.pairs(item).items():
                found[name] = replace(key, text=document.text(value, f"{name}'s value").text)
        else:
            line = document.text(item, "a variable")
            name, _, text = line.text.partition("=")
            found[name] = replace(line, text=text)
    return found


class Document:
    def __init__(self, path: Path, platform: str) -> None:
        self.path, self._platform = path, platform
        text = read_text(path, limits.ENVIRONMENT_FILE)
        mixed = re.search(r"(?m)^ *\t", text) and re.search(r"(?m)^ ", text)
        self._indent_advice = "indent with spaces alone: the file also has tabs" if mixed else ""
        text = _tidied(text)
        self._lines = _BREAK.split(text)
        self.root = self._compose(text)
        self._value_ends: dict[int, int] = {}
        for scalar in _scalars(self.root):
            row, column = scalar.end_mark.line, scalar.end_mark.column
            self._value_ends[row] = max(column, self._value_ends.get(row, 0))
        self._selected: dict[int, bool] = {}
        pins = (_PYTHON_PIN.search(line.partition("#")[0]) for line in self._lines)
        pythons = {(int(pin[1]), int(pin[2])) for pin in pins if pin}
        self._python = pythons.pop() if len(pythons) == 1 else None

    def line(self, node: yaml.Node) -> Line:
        """The whole line on which the node starts."""
        row = min(node.start_mark.line, len(self._lines) - 1)
        return Line(self._lines[row].strip()[:200], self.path, row + 1)

    def text(self, node: yaml.Node, what: str) -> Line:
        if not isinstance(node, yaml.ScalarNode):
            advice = self._indent_advice or "correct the indentation, or put the value in quotes"
            raise self.line(node).error(f"{what} must be one piece of text", advice)
        found = Line("" if is_null(node) else node.value, self.path, node.start_mark.line + 1)
        if re.search("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]", found.text):
            advice = "put text with backslashes in 'single quotes'"
            raise self.line(node).error(f"{what} holds a control character", advice)
        return found

    def items(self, node: yaml.Node | None, what: str) -> list[yaml.Node]:
        if node is None or is_null(node):
            return []
        if not isinstance(node, yaml.SequenceNode):
            advice = "put each entry on a line of its own, after a dash and a space"
            raise self.line(node).error(f"{what} must be a list", advice)
        return [item for item in node.value if self._is_selected(item) and not is_null(item)]

    def pairs(self, node: yaml.MappingNode) -> dict[str, tuple[Line, yaml.Node]]:
        found: dict[str, tuple[Line, yaml.Node]] = {}
        for key_node, value in node.value:
            if not self._is_selected(key_node):
                continue
            key = self.text(key_node, "a key")
            if key.text in found:
                problem = f"`{key.text}` is also on line {found[key.text][0].number}"
                raise key.error(problem, "join the two into one, or remove one")
            found[key.text] = key, value
        return found

    def selects(self, selector: str, node: yaml.Node) -> bool:
        try:
            return selectors.selects(selector, self._platform, self._python)
        except ValueError as error:
            raise self.line(node).error("cannot read the selector", str(error)) from None

    def _is_selected(self, node: yaml.Node) -> bool:
        row = node.start_mark.line
        if row not in self._selected and row < len(self._lines):
            after_values = self._lines[row][self._value_ends.get(row, 0) :]
            selector = selectors.in_comment("".join(after_values.partition("#")[1:]))
            self._selected[row] = selector is None or self.selects(selector, node)
        return self._selected.get(row, True)

    def _compose(self, text: str) -> yaml.MappingNode:
        try:
            limits.load_yaml(text, self.path, limits.ENVIRONMENT_FILE)
            root = yaml.compose(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        except yaml.YAMLError as error:
            raise self._not_yaml(error) from None
        if not isinstance(root, yaml.MappingNode):
            problem = "is empty" if root is None else "is not an environment file"
            advice = "start it with `dependencies:`; docs/project-files.md has an example"
            raise InputError(f"{self.path} {problem}", fault=FAULT, next=advice)
        return root

    def _not_yaml(self, error: yaml.YAMLError) -> InputError:
        cause = getattr(error, "problem", None) or str(getattr(error, "reason", ""))
        if "nesting" in cause:  # libyaml looks ahead, and may reach its own limit first.
            return limits.ENVIRONMENT_FILE.too_deep(self.path)
        if not (mark := getattr(error, "problem_mark", None)):
            advice = "save it again as plain text"
            return InputError(f"{self.path} is not YAML", fault=FAULT, cause=cause, next=advice)
        row = min(mark.line, len(self._lines) - 1)
        line = Line(self._lines[row].strip(), self.path, row + 1)
        advice = self._indent_advice or _syntax_advice(line.text, self._lines)
        return line.error(f"not valid YAML: {cause}", advice)


def is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULLS


def _tidied(text: str) -> str:
    """YAML refuses the tabs and non-breaking spaces that editors and web pages indent with, and
    a value that starts with %NAME%."""
    lines = []
    for line in text.split("\n"):
        rest = line.lstrip(" \t\xa0-")
        start = line[: len(line) - len(rest)].replace("\xa0", " ").expandtabs(4)
        rest = re.sub("^([\\w()]+:)\xa0+", r"\1 ", rest.rstrip(" \t\xa0"))
        if bare := re.match(r"(\w+: +)(%\w+%.*?)( #.*)?$", rest):
            rest = "{}'{}'{}".format(bare[1], bare[2].rstrip().replace("'", "''"), bare[3] or "")
        lines.append(start + rest)
    return "\n".join(lines)


def _scalars(node: yaml.Node) -> Iterator[yaml.ScalarNode]:
    if isinstance(node, yaml.ScalarNode):
        yield node
        return
    for item in node.value:
        for child in item if isinstance(item, tuple) else (item,):
            yield from _scalars(child)


def _syntax_advice(line: str, lines: list[str]) -> str:
    if any(other.startswith("<<<<<<<") for other in lines):
        return "finish the merge: the file still holds git's conflict markers"
    if any(other.startswith("```") for other in lines):
        return "remove the ``` lines, which belong to the page that this was copied from"
    if re.search(r"\{[{%]", line):
        return "this is a template: render it with its own tool first"
    if line.lower().startswith(("<!doctype", "<html")) or lines[0].lower().startswith("<!doctype"):
        return "this is a web page: download the raw file instead"
    if re.search(r": [%@`*&!]", line) or "\\" in line:
        return "put the value in 'single quotes'"
    return "line the entries of each list up under one another, each after a dash and a space"
