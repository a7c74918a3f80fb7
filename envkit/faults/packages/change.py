"""Find the smallest change after which every package accepts the versions of a few.

Each of those few comes from the lock, from conda if conda installed it, or else from a solve. A
package that cannot agree gets another release, or failing that is removed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.utils import canonicalize_name

from envkit.errors import NoStackError
from envkit.faults.packages import ranges
from envkit.faults.packages.ranges import copies, joined
from envkit.faults.packages.unmet import conda_maker, is_allowed, unmet
from envkit.machine.model import numbers
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.inside.modules import QT_BINDINGS
from envkit.progress import Progress
from envkit.repair.fetching import CondaChange, solve_in_conda
from envkit.repair.locked import back_to_lock
from envkit.repair.requirements import Need, drifted, family, kin, locked_versions, preferred
from envkit.repair.stage import Stage
from envkit.repair.wheels import Swap, own_wheels, solve_swap, swap_for


@dataclass(frozen=True)
class Change:
    swap: Swap
    conda: CondaChange | None = None
    locked: Collection[str] = ()
    """The packages that go back to their locked versions."""

    @property
    def description(self) -> str:
        said = [self.swap.description, self.conda.description if self.conda else ""]
        to_lock = self.swap.new and all(file.name in self.locked for file in self.swap.new)
        return "go back to the lock: " * bool(to_lock) + ", ".join(filter(None, said))

    def stage(self, stage: Stage, progress: Progress) -> None:
        self.swap.stage(stage, progress)
        if self.conda:
            self.conda.stage(stage, progress)


def smallest_change(facts: Facts, names: Sequence[str]) -> Change:
    """`names` are families. It changes nothing, and raises NoStackError if nothing fits."""
    search = _Search(facts, names)
    if "opencv" not in names and "opencv" in map(family, search.opponents):
        search = _Search(facts, [*names, "opencv"])  # Its several names take care.
    if any(family(need.name) in search.names for need in preferred(facts)):
        with contextlib.suppress(NoStackError):
            return replace(search, preferences=preferred(facts)).run()
    return search.run()


@dataclass(frozen=True)
class _Search:
    facts: Facts
    names: Sequence[str]
    preferences: Sequence[Need] = ()

    def run(self) -> Change:
        if stuck := [(a, n) for a, ns in self.sides.values() for n in ns if n.asker in self.fixed]:
            raise NoStackError(
                ranges.disagreement(*stuck[0]),
                fault="unsolvable",
                next=f"install a release of {stuck[0][1].asker} that fits, or keep the two apart",
            )
        conda = self._from_conda()
        given = {kin(name): version for name, version in conda.versions.items()} if conda else {}
        given = {name: given[name] for name in self.names if name in given}
        return Change(self._wheels(given), conda, locked_versions(self.facts))

    @cached_property
    def needs(self) -> list[Need]:
        """Without those of the packages that are about to change."""
        facts = self.facts
        needs = [*ranges.lock_limits(facts), *ranges.needs_in(facts)]
        numpy = next(iter(copies(facts, "numpy")), None)
        in_range = numpy and all(each.check != "numpy" for each in unmet(facts))
        if self.names == ["numpy"] and numpy and in_range and numbers(numpy.version) >= (2,):
            old = "a package that was built for NumPy 1"
            needs.append(Need(old, "", "numpy", "<2", fatal=True, declared=False))
        needs += [need for need in self.preferences if family(need.name) in self.names]
        holds = [need for name in self.names for need in ranges.holds(facts, name)]
        moving = {*self.names} - {family(n.name) for n in holds if n.asker != ranges.LOCK}
        return [
            need for need in dict.fromkeys([*needs, *holds]) if family(need.asker) not in moving
        ]

    @cached_property
    def sides(self) -> dict[str, tuple[list[Need], list[Need]]]:
        return {
            name: ranges.take_sides(self.facts, self._on(name), self._arrival)
            for name in self.names
        }

    @cached_property
    def opponents(self) -> list[str]:
        return sorted({need.asker for _, opposed in self.sides.values() for need in opposed})

    @cached_property
    def fixed(self) -> set[str]:
        """The askers that stay as they are, whatever it costs."""
        facts = self.facts
        staying = {*ranges.pillars(facts), *locked_versions(facts)} - drifted(facts).keys()
        loose = {package.name for package in own_wheels(facts)} - staying
        return {*facts.installed.names, *(need.asker for need in self.needs)} - loose

    @cached_property
    def movable(self) -> set[str]:
        """A package that came from a file or a URL may be another than the index's of that name."""
        return {p.name for p in own_wheels(self.facts) if not p.local} - self.fixed

    def _on(self, name: str) -> list[Need]:
        return [need for need in self.needs if family(need.name) == name]

    def _arrival(self, name: str) -> float:
        site = self.facts.target.layout.site_packages(self.facts[steps.PYTHON].series)
        records = (
            r for r in site.glob("*-info") if canonicalize_name(r.name.split("-")[0]) == name
        )
        return max((record.stat().st_mtime for record in records), default=0)

    def _stays(self, name: str, limits: Sequence[Need]) -> bool:
        """It is sound, and only those that give way were against it."""
        found = copies(self.facts, name)
        if (
            len(found) != 1
            or name not in self._disputed
            or name in map(family, drifted(self.facts))
        ):
            return False
        own = (need for need in limits if family(need.name) == name)
        return all(is_allowed(self.facts.installed, need, found[0]) for need in own)

    @cached_property
    def _disputed(self) -> set[str]:
        return {family(entry.need.name) for entry in unmet(self.facts)}

    def _from_conda(self) -> CondaChange | None:
        moving = [name for name in self.names if not self._stays(name, self.sides[name][0])]
        makers = {name: maker for name in moving if (maker := conda_maker(self.facts, name))}
        ranged = {maker: joined(self.sides[name][0]) for name, maker in makers.items()}
        again = [*ranged, *["libopencv"] * ("opencv" in makers)]
        return solve_in_conda(self.facts, ranged, again) if ranged else None

    def _wheels(self, given: dict[str, str]) -> Swap:
        """The first of these that works: move the wanted packages alone, move those in their way
        too, or remove those."""
        opponents = self.opponents
        if not opponents:
            try:
                return self._attempt(given, (), ())
            except NoStackError:  # The range holds no wheel, so whoever narrows it is in the way.
                opponents = self._narrowing()
                if not opponents:
                    raise
        if self.movable.issuperset(opponents):
            with contextlib.suppress(NoStackError):
                return self._attempt(given, opponents, ())
        moved: list[str] = []
        for name in self.movable.intersection(opponents) if len(opponents) > 1 else ():
            with contextlib.suppress(NoStackError):
                self._attempt(given, [*moved, name], {*opponents} - {*moved, name})
                moved.append(name)
        return self._attempt(given, moved, self._with_dependants({*opponents} - {*moved}))

    def _narrowing(self) -> list[str]:
        """Those that the present versions do not satisfy; or else the last to arrive."""
        entries = [e for e in unmet(self.facts) if family(e.need.name) in self.names]
        others = {need.asker for name in self.names for need in self._on(name) if need.versions}
        unhappy = {entry.need.asker for entry in entries} - self.fixed
        return sorted(unhappy) or sorted(others - self.fixed, key=self._arrival)[-1:]

    def _with_dependants(self, names: set[str]) -> list[str]:
        going, needed = sorted(names), ranges.essentials(self.facts)
        for name in going:
            if name in needed or name in self.fixed:
                raise NoStackError(
                    f"no release of {name} fits {', '.join(self.names)} as the others need it, "
                    f"and {self.facts.subject} cannot do without {name}",
                    fault="unsolvable",
                )
            going += sorted({need.asker for need in self.needs if need.name == name} - {*going})
        return going

    def _attempt(
        self, given: dict[str, str], moved: Collection[str], removed: Collection[str]
    ) -> Swap:
        facts = self.facts
        limits = [need for need in self.needs if need.asker not in (*moved, *removed)]
        names = [name for name in self.names if not self._stays(name, limits)]
        from_conda = [name for name in names if conda_maker(facts, name)]
        back = back_to_lock(facts, {*names} - {*from_conda})
        locked = {family(file.name): file for file in back.new}
        asked = {family(need.name) for need in limits}
        rest = [name for name in names if name not in (*from_conda, *locked)]
        rest = [name for name in rest if name in asked or copies(facts, name)]
        chosen = {name: self._wheel_for(name) for name in rest}
        # Other copies of these share their files, so the one that stays is installed again.
        spare = [p.name for p in own_wheels(facts) if family(p.name) in (*from_conda, "opencv")]
        spare = [name for name in spare if family(name) in names and name not in chosen.values()]
        going = {*removed, *spare, *(package.name for package in back.old)}
        others_moved = back.new and drifted(facts).keys() - {file.name for file in back.new}
        if not (moved or rest or others_moved):
            return swap_for(facts, back.new, going)
        wheels = [file for file in back.new if file.filename.endswith(".whl")]
        lines = [self._line(name, limits) for name in (*moved, *chosen.values())]
        lines += [f"{file.name}=={file.version}" for file in wheels]
        given = given | {file.name: file.version for file in back.new if file not in wheels}
        solved = solve_swap(
            facts,
            lines,
            remove=going,
            movable=self.movable,
            again=chosen.values(),
            limits=limits,
            given=given,
        )
        new = [file for file in solved.new if family(file.name) not in locked]
        return swap_for(facts, [*back.new, *new], going)

    def _line(self, name: str, limits: Sequence[Need]) -> str:
        package = self.facts.installed.in_use.get(name)
        extras = {extra for need in limits if need.name == name for extra in need.extras}
        extras.update(package.extras if package else ())
        return f"{name}[{','.join(sorted(extras))}]" if extras else name

    def _wheel_for(self, name: str) -> str:
        """Of OpenCV, the one that does all that the others did, short of a Qt that would clash."""
        facts = self.facts
        names = [copy.name for copy in copies(facts, name)] or [n.name for n in self._on(name)]
        if name != "opencv":
            return names[0]
        has_qt = not facts.target.windows and any(copies(facts, qt.lower()) for qt in QT_BINDINGS)
        headless = has_qt or all("headless" in each for each in names)
        contrib = any("contrib" in each for each in names)
        return f"opencv{'-contrib' * contrib}-python{'-headless' * headless}"
