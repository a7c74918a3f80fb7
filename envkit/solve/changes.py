"""What differs between two locks."""

from __future__ import annotations

from dataclasses import dataclass

from envkit.solve.lock import Lock


@dataclass(frozen=True)
class Change:
    name: str
    source: str
    """'conda', 'pypi' or 'direct'."""
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.name} {self.old} -> {self.new}"
        return f"{self.name} {self.old or self.new} {'added' if self.new else 'removed'}"


def changes(before: Lock, after: Lock) -> tuple[Change, ...]:
    old, new, found = _entries(before), _entries(after), []
    for key in sorted({*old, *new}):
        first, second = old.get(key), new.get(key)
        if first == second:
            continue
        labels = [entry[0] if entry else None for entry in (first, second)]
        if first and second and first[0] == second[0]:  # Then the first detail that differs.
            a, b = next(pair for pair in zip(first, second, strict=True) if pair[0] != pair[1])
            labels = [f"{first[0]} ({a})", f"{first[0]} ({b})"]
        found.append(Change(*key, *labels))
    return tuple(found)


def _entries(lock: Lock) -> dict[tuple[str, str], tuple[str, ...]]:
    found: dict[tuple[str, str], tuple[str, ...]] = {}
    found |= {(f.name, "conda"): (f.version, f.build, f.filename) for f in lock.conda}
    found |= {(f.name, "pypi"): (f.version, f.filename, f.sha256[:12]) for f in lock.pypi}
    for project in lock.direct:
        commit = project.url.rpartition("@")[2] if project.url.startswith("git+") else ""
        details = ((project.sha256 or commit)[:12], project.url)
        found[project.name, "direct"] = (project.version or "(folder)", *details)
    return found
