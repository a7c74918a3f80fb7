"""What is to be added to an environment: the words after `envkit install`, as a recipe."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from envkit.errors import bad_usage, without_credentials
from envkit.recipe.model import Packages, Recipe
from envkit.recipe.schema import validated
from envkit.solve.direct import from_option, parse_direct, require_present
from envkit.solve.lock_rules import ARCHIVES
from envkit.source import specs
from envkit.source.envfile.model import Line, Remarks
from envkit.source.listing import as_a_projects_fault

_A_PLACE = re.compile(r"-e |[.~/\\]|[A-Za-z]:[/\\]|[\w+]+://|git@")
_FROM_A_CHANNEL = re.compile(r"\S+::[\w.-]+($|[ <>=!~\[])")
# A name that ends like a file's is a package's if a version follows it, or if it is this one.
_NO_FILE = re.compile(r"(?i)(\S+::|[\w.-]+ *[<>=!~]|ruamel\.yaml\b)")


def requested(
    words: Sequence[str], platform: str, *, conda: bool = False, channels: Sequence[str] = ()
) -> Recipe:
    """A word is a package, a project's place, `-e FOLDER` or `-r FILE`. Its channels are those
    that were named."""
    from envkit.source.envfile.convert import recipe_of  # Slow to import.

    projects = [word for word in words if _is_a_project(word)]
    lines = tuple(map(from_option, projects))
    for line in lines:
        require_present(parse_direct(line))
    named = [_listed(word) for word in words if word not in projects]
    remarks = Remarks()
    with as_a_projects_fault():
        file = specs.listed_as(named, platform, remarks, conda=conda or bool(channels))
        file.channels[:0] = [Line(channel, specs.COMMAND_LINE, 0) for channel in channels]
        recipe = recipe_of(file, remarks)
        packages = recipe.packages_for(platform) + Packages(direct=lines)
        recipe = validated(replace(recipe, packages={"": packages}))
    return replace(recipe, channels=recipe.channels[: len(channels)])


def _is_a_project(word: str) -> bool:
    """A bare name is a package, whatever folders lie here."""
    bare = word.partition("[")[0]
    is_file = bare.lower().endswith(ARCHIVES) and " @ " not in word
    is_folder = os.sep in bare and os.path.isdir(bare)
    if word.startswith("-r ") or _FROM_A_CHANNEL.match(word):
        return False
    return bool(_A_PLACE.match(word) or is_file or is_folder)


def _listed(word: str) -> str:
    if word.startswith("-r "):
        return f'-r "{os.path.abspath(os.path.expanduser(word[3:]))}"'.replace("\\", "/")
    if not specs.is_spec(word.replace(".", "-") if _NO_FILE.match(word) else word):
        raise bad_usage(
            f"{without_credentials(word)!r} is not a package",
            "write it as pip or conda takes it, such as scipy, 'scipy<1.12' or ffmpeg=7"
            "\nor, for a file that lists packages, put -r before it",
        )
    return word
