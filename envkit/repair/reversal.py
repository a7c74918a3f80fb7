"""Say what taking a repair back changes, going by the files that its journal lists."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from envkit.environment.journal import Change, Journal
from envkit.progress import condensed

_RECORD = re.compile(
    r"conda-meta/([^/]+)-([^/-]+)-[^/-]+\.json"
    r"|.*site-packages/([^/-]+)-(\d[^/-]*)\.dist-info/(?:RECORD|METADATA)"
    r"|.*site-packages/([^/-]+)-(\d[^/-]*?)(?:-py[\d.]+)?\.egg-info(?:/PKG-INFO)?"
)
_HOOK = re.compile(r"etc/conda/(de)?activate\.d/.*|(.*/)?[^/]*envkit[^/]*|etc/envkit/.*")
_OF_NO_PACKAGE = re.compile(r"cuda/.*|(bin|Scripts)/(de)?activate(\.\w+)?", re.I)


def describe_reversal(journal: Journal, *, done: bool) -> tuple[str, list[str]]:
    """A summary, and a line for each file that belongs to no package."""
    remove, restore = ("removed", "restored") if done else ("remove", "restore")
    changes = journal.changes
    going = _packages(change for change in changes if change.after)
    returning = _packages(change for change in changes if change.before)
    hooks = [change for change in changes if _HOOK.fullmatch(change.path)]
    files = [change for change in changes if not _HOOK.fullmatch(change.path)]
    if going or returning:
        files = [change for change in files if _OF_NO_PACKAGE.fullmatch(change.path)]
    removed = [package for package in going if package not in returning]
    removed += _few([change.path for change in files if not change.before])
    earlier = [f"the earlier files of {each}" if each in going else each for each in returning]
    restored = _few([change.path for change in files if change.before])
    if any(change.before for change in hooks):
        restored.append("the earlier activation hooks")
    elif hooks:
        removed.append("envkit's activation scripts")
    actions = {remove: removed, "put back": earlier, restore: restored}
    summary = "; ".join(f"{verb} {', '.join(what)}" for verb, what in actions.items() if what)
    listed = [*hooks, *files] if hooks or len(files) > 3 else []
    lines = [f"{remove} {path}" for path in condensed([c.path for c in listed if not c.before])]
    lines += [f"{restore} {path}" for path in condensed([c.path for c in listed if c.before])]
    return summary or "no file", lines


def _packages(changes: Iterable[Change]) -> list[str]:
    """A conda package that also has a record for pip is named once."""
    records = filter(None, (_RECORD.fullmatch(change.path) for change in changes))
    found = ([*filter(None, record.groups())] for record in records)
    return sorted({f"{name.lower().replace('_', '-')} {version}" for name, version in found})


def _few(paths: Sequence[str]) -> list[str]:
    return [*paths] if len(paths) <= 3 else [f"{len(paths)} files"]
