"""A framework that comes as a front end, a library and a plugin for the GPU, as JAX does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from envkit.faults.framework.builds import conda_record, is_part, public
from envkit.faults.framework.changes import FORGE, Change
from envkit.frameworks.model import Framework
from envkit.machine.model import numbers
from envkit.probe.facts import Facts
from envkit.repair.requirements import declared


@dataclass(frozen=True)
class Parts:
    facts: Facts
    framework: Framework

    @property
    def front(self) -> str:
        return self.framework.name

    @property
    def library(self) -> str:
        return self.framework.holder

    @property
    def versions(self) -> dict[str, str]:
        """Of the parts that are installed, by name."""
        found = {name: each.version for name, each in self.facts.installed.in_use.items()}
        return {name: public(found[name]) for name in sorted(found) if self.framework.owns(name)}

    @property
    def plugins(self) -> dict[str, list[str]]:
        """The names of their wheels, by what these start with. The oldest CUDA comes first."""
        found: dict[str, list[str]] = {}
        for name in filter(self.framework.is_gpu_plugin, self.versions):
            found.setdefault(name.rpartition("-")[0], []).append(name)
        return found

    def oldest_library(self, front: str) -> str:
        """The table stands in where the package's own requirement is not at hand."""
        asked = (n for n in declared(self.facts) if (n.asker, n.name) == (self.front, self.library))
        floors = [b[2:] for need in asked for b in need.versions.split(",") if b.startswith(">=")]
        if floors and front == self.versions.get(self.front):
            return floors[0]
        known = sorted(self.framework.oldest_part, key=numbers)
        covered = known and numbers(front) >= numbers(known[0])
        return self.framework.oldest_part.get(front, front if covered else "0")

    def takes(self, front: str, library: str) -> bool:
        return numbers(self.oldest_library(front)) <= numbers(library) <= numbers(front)

    def why_no_start(self) -> str:
        """Empty if the front end takes this library."""
        front, library = map(self.versions.get, (self.front, self.library))
        if front and not library and not self.facts.target.pasted:
            return f"{self.library} is not installed"
        if not front or not library or self.takes(front, library):
            return ""
        age = "new" if numbers(library) > numbers(front) else "old"
        return f"{self.library} {library} is too {age} for {self.front} {front}"

    def why_no_gpu(self) -> str:
        versions, plugins = self.versions, self.plugins
        if len(plugins) > 1:
            return f"there are plugins for two versions of CUDA, {' and '.join(plugins)}"
        library = versions.get(self.library)
        names = [name for names in plugins.values() for name in names]
        other = self.framework.other_plugin.get(library or "")
        paired = all(versions[name] == other for name in names)
        for name in names:
            if library and versions[name] != library and not paired:
                return f"{name} is {versions[name]}, and {self.library} is {library}"
        absent = [name for name in self._wheels() if name not in versions]
        return f"{absent[0]} is not installed" if absent and not self.facts.target.pasted else ""

    def _wheels(self) -> list[str]:
        """Those of the plugin that stays: the oldest CUDA runs on the most drivers and cards."""
        if conda_record(self.facts, self.library):
            return [name for names in [*self.plugins.values()][:1] for name in names]
        return [f"{stem}-{end}" for stem in [*self.plugins][:1] for end in ("plugin", "pjrt")]

    def in_step(self) -> Change | None:
        """Changes as few as it can, and of equals the ones that are behind."""
        if not self.why_no_start() and not self.why_no_gpu():
            return None
        versions = self.versions
        pins = min(
            self._choices(),
            key=lambda pins: sum(versions.get(name) != pin for name, pin in pins.items()),
            default=None,
        )
        if not pins:
            return None
        moving = {name: pin for name, pin in pins.items() if versions.get(name) != pin}
        records = {name: found for name in moving if (found := conda_record(self.facts, name))}
        return Change(
            f"bring all of {self.framework.title}'s packages to version {pins[self.library]}",
            tuple(f"{name}=={pin}" for name, pin in moving.items() if name not in records),
            tuple(name for name in versions if name not in pins),
            conda=tuple(f"{record.name}={moving[name]}" for name, record in records.items()),
            automatic=all(record.channel == FORGE for record in records.values()),
        )

    def _choices(self) -> Iterator[dict[str, str]]:
        versions, wheels = self.versions, self._wheels()
        front = versions[self.front]
        alone = front in self.framework.without_part
        libraries = [self.oldest_library(front) if alone else front]
        libraries += [versions[name] for name in (self.library, *wheels) if name in versions]
        if conda_record(self.facts, self.library):  # Its plugin is part of the same package.
            libraries = [versions[self.library]]
        others = [need for need in declared(self.facts) if not is_part(self.framework, need.asker)]
        for library in sorted({*libraries}, key=numbers, reverse=True):
            pins = dict.fromkeys([self.front, self.library, *wheels], library)
            pins[self.front] = front if self.takes(front, library) else library
            if all(need.allows(pins[need.name]) for need in others if need.name in pins):
                yield pins


def parts_in_step(facts: Facts) -> Change | None:
    framework = facts.framework
    has_parts = framework and framework.gpu_plugin and framework.name in facts.installed.in_use
    return Parts(facts, framework).in_step() if framework and has_parts else None
