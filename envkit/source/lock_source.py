"""What `envkit lock` is to lock: a source's recipe and devices for each platform."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envkit.errors import InputError, NoStackError
from envkit.machine.model import PLATFORMS, parse_platform
from envkit.recipe.load import load_recipe
from envkit.recipe.model import Recipe
from envkit.solve.project_lock import ProjectLock
from envkit.solve.relock import devices_of
from envkit.source.lock_files import is_shipped, lock_beside, lock_named, read_any_lock
from envkit.source.read import is_environment_file, read_source
from envkit.system import limits


@dataclass(frozen=True)
class Target:
    recipe: Recipe
    devices: Sequence[str]


@dataclass(frozen=True)
class LockSource:
    path: Path
    platforms: Sequence[str]
    project: ProjectLock | None = None
    """Set when the source is itself a lock, to be updated or written in the other format."""

    @property
    def default_output(self) -> Path:
        if self.project:
            return self.path
        beside = lock_beside(self.path)
        return Path(beside.name) if is_shipped(self.path) else beside

    def lock_beside(self) -> ProjectLock | None:
        """A new file in another place or format starts from the lock that `create` uses."""
        path = lock_beside(self.path)
        return read_any_lock(path) if path.is_file() and path.stat().st_size else None

    def require_no_secret(self, text: str) -> None:
        """A token in the path of an address cannot be told from the rest, nor left out."""
        written = limits.read_text(self.path, limits.LOCK)
        for name in re.findall(r"(?i)\$\{?(\w*(?:token|pass|secret|key)\w*)", written):
            if len(value := os.environ.get(name, "")) >= 6 and value in text:
                raise InputError(
                    f"the value of {name} would be written in the lock",
                    fault="bad_recipe",
                    next="give it as the address's password, or keep the address in pip's or "
                    "conda's settings",
                )

    def targets(self, named: Sequence[str]) -> tuple[dict[str, Target], dict[str, str]]:
        """Also why each other platform has no stack. One that is named must have one."""
        found, refusals = {}, {}
        words = [word.strip() for text in named for word in text.split(",")]
        for platform in sorted({*map(parse_platform, words)} or self.platforms):
            try:
                recipe = self._recipe(platform)
                found[platform] = Target(recipe, devices_of(recipe, platform))
            except NoStackError as refusal:
                if named:
                    raise
                refusals[platform] = refusal
        if not found:
            raise next(iter(refusals.values()))
        return found, {platform: refusal.message for platform, refusal in refusals.items()}

    def _recipe(self, platform: str) -> Recipe:
        if not self.project:
            return read_source(self.path, platform)
        if platform not in self.project.platforms:
            advice = "give the file that it was made from"
            raise InputError(
                f"{self.path} has nothing for {platform}", fault="bad_usage", next=advice
            )
        return self.project.platforms[platform].recipe


def read_lock_source(source: str | os.PathLike[str]) -> LockSource:
    if path := lock_named(source):
        project = read_any_lock(path)
        if any(part.is_foreign for part in project.platforms.values()):
            raise InputError(
                f"{path} is a lock that does not say what was asked for",
                fault="bad_usage",
                next="give the recipe or the environment file that it was made from",
            )
        return LockSource(path, [*project.platforms], project)
    if not is_environment_file(source):
        recipe = load_recipe(source)
        return LockSource(recipe.path, recipe.platforms)

    from envkit.source.envfile.convert import named_platforms  # YAML is slow to import.

    path = Path(os.path.expanduser(source))
    return LockSource(path, named_platforms(path) or PLATFORMS)
