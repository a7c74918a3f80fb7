"""The YAML of an environment file: values as text, with their lines, less what is not selected."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from envkit.errors import InputError
from envkit.recipe.load import read_text
from envkit.source.envfile import selectors
from envkit.source.envfile.model import FAULT, Line
from envkit.system import limits

_BREAK = re.compile("[\n\x85\u2028\u2029]")
_NULLS = ("", "~", "null", "Null", "NULL")
_PYTHON_PIN = re.compile(r"""[-\[,][ '"]{0,9}(?:[\w-]{1,40}::)?python[ =]{1,9}(\d)\.(\d{1,2})\b""")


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
            advice = "start it with `dependencies:`; docs/environment-files.md has an example"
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
