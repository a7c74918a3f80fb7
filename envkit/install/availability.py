"""Ask the user's mirrors whether they still serve a lock's files."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor

from envkit.install.network import Network
from envkit.progress import Progress
from envkit.solve.lock import Lock


def missing_files(lock: Lock, progress: Progress) -> list[str]:
    """The names of those that are gone. A server that cannot be asked is an error."""
    wanted = lock.downloads
    progress.step(f"Looking for {len(wanted)} locked files")
    pool = ThreadPoolExecutor(8)
    with contextlib.closing(Network(lock.pip_options)) as network:
        try:
            offered = list(pool.map(network.offers, wanted))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return [file.filename for file, there in zip(wanted, offered, strict=True) if not there]
