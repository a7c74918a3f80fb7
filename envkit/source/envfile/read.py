"""The keys of an environment file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import yaml

from envkit.errors import InputError
from envkit.source.envfile.conda_spec import LONGEST, parse_conda
from envkit.source.envfile.document import Document, is_null
from envkit.source.envfile.model import FAULT, EnvironmentFile, Line, Remarks
from envkit.source.envfile.pip_section import read_pip_section

_KEYS = ("name", "prefix", "channels", "dependencies", "variables", "platforms")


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

    conda, pip = [], []
    for for_pip, line in _dependencies(document, top.get("dependencies"), for_pip=False):
        found = None if for_pip else parse_conda(line)
        if found is None:
            pip.append(line)
        elif found.build == "pypi_0":  # How `conda list --export` writes what pip installed.
            pip.append(replace(line, text=found.name + found.version))
        else:
            conda.append(found)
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
    document: Document, node: yaml.Node | None, *, for_pip: bool
) -> Iterator[tuple[bool, Line]]:
    for item in document.items(node, "`pip:`" if for_pip else "`dependencies:`"):
        if not isinstance(item, yaml.MappingNode):
            if (line := document.text(item, "a package")).text.strip():
                yield for_pip, line
            continue
        for key, (_, value) in document.pairs(item).items():
            if key == "pip" and not for_pip:
                yield from _dependencies(document, value, for_pip=True)
            elif selector := re.fullmatch(r"sel\((.*)\)", key):
                if not isinstance(value, yaml.SequenceNode):
                    value = yaml.SequenceNode("", [value], value.start_mark, value.end_mark)
                if document.selects(selector[1], item):
                    yield from _dependencies(document, value, for_pip=for_pip)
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
