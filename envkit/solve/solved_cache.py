"""The last answer to each request, for a later run with no network."""

from __future__ import annotations

import contextlib
import hashlib
import json
from pathlib import Path

from envkit.errors import InputError
from envkit.solve.chosen import Chosen
from envkit.solve.direct import fingerprint
from envkit.solve.lock import Lock, lock_data, read_lock, write_lock
from envkit.system import folders


def cached_at(chosen: Chosen, *, kernel: bool) -> Path:
    request, base = chosen.request, chosen.lock or chosen.start
    asked = [request.digest, fingerprint(request.packages.direct), kernel, base and lock_data(base)]
    digest = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
    return folders.cache_dir() / "solved" / f"{digest[:32]}.{request.platform}.json"


def recall(path: Path) -> Lock | None:
    with contextlib.suppress(OSError, InputError):
        return read_lock(path)
    return None


def remember(lock: Lock, path: Path) -> None:
    with contextlib.suppress(OSError):  # A plan needs no cache.
        write_lock(lock, path)
