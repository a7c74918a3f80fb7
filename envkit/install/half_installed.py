"""Know the installers' files in an environment whose install was stopped before it listed them."""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
from functools import cached_property
from pathlib import Path

from envkit.environment.additions import Origins
from envkit.environment.contents import among_packages
from envkit.environment.record import record_if_readable
from envkit.errors import InputError
from envkit.system.layout import Layout

# envkit's own, and what rattler and uv write beside the packages' files.
_ALWAYS = re.compile(
    r"etc/conda/(de)?activate\.d/envkit\.\w+|etc/envkit/relay\.sh|cuda/(nvvm|bin|lib)/.*"
    r"|conda-meta/.*|CACHEDIR\.TAG|\.messages\.txt|(.*/)?\.tmp\w{6}(/.*)?"
    r"|.*/site-packages/(_envkit_startup\.py|00-envkit\.pth|[^/]+\.(dist-info|data)/.*)"
)


def origins_of(prefix: Path) -> Origins:
    origins = Origins(prefix)
    if origins.contents.complete:
        return origins
    record = record_if_readable(prefix)
    return origins if record and record.state != "incomplete" else _HalfInstalled(prefix)


class _HalfInstalled(Origins):
    """The lock is written first, and the cache has the list of each locked package's files."""

    def can_be_put_back(self, inner: str, found: os.stat_result) -> bool:
        in_site = inner.rpartition("site-packages/")[2]
        return (
            bool(_ALWAYS.fullmatch(inner))
            or (stat.S_ISLNK(found.st_mode) and among_packages(inner))
            or (f"site-packages/{in_site}" if in_site != inner else inner) in self._expected
            or super().can_be_put_back(inner, found)
        )

    @cached_property
    def _expected(self) -> set[str]:
        from envkit.install import cache  # Every command imports this file, and few come here.
        from envkit.install.wheel_contents import members_of
        from envkit.solve.lock import CondaFile, read_lock

        paths: list[str] = []
        unreadable = contextlib.suppress(OSError, InputError, ValueError, KeyError, TypeError)
        with unreadable:
            for file in read_lock(Layout(self.prefix).own_files / "lock.json").downloads:
                with unreadable:
                    if isinstance(file, CondaFile):
                        listed = (cache.cached_path(file) / "info/paths.json").read_bytes()
                        paths += [entry["_path"] for entry in json.loads(listed)["paths"]]
                    else:
                        paths += [f"site-packages/{name}" for name in members_of(file)]
        return {re.sub(r".*/(?=site-packages/)", "", path) for path in paths}
