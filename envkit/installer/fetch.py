"""Bring files into the cache, in the background."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from envkit.errors import WorkError
from envkit.installer import cache
from envkit.installer.cache import File
from envkit.installer.network import Network
from envkit.installer.supply import Report, Supply
from envkit.progress import Progress
from envkit.solve.lock import CondaFile, PypiFile
from envkit.system import files, locking

LARGE = 40_000_000
F = TypeVar("F", bound="Fetcher")


class _Stopped(Exception):
    pass


class Fetcher:
    """Brings archives, from entering the block until leaving it.

    A PyPI file is then at its `cached_path`, and a conda package at its `part_path`.
    """

    def __init__(self, wanted: Sequence[File], supply: Supply, progress: Progress) -> None:
        self._wanted, self._supply, self._progress = wanted, supply, progress
        self._bytes = dict.fromkeys((file.sha256 for file in wanted), 0)
        self.missing = [file for file in wanted if not self._seems_here(file)]
        self._has_transferred = False
        self._ready: set[str] = set()
        self._failures: list[Exception] = []
        self._changed = threading.Condition()
        self._stop = threading.Event()

    def __enter__(self: F) -> F:
        here, large, small = deque[File](), deque[File](), deque[File]()
        missing = {file.sha256 for file in self.missing}
        # The large conda packages come last: they are CUDA, without which much can be done.
        for file in sorted(self._wanted, key=lambda f: (isinstance(f, CondaFile), -f.size)):
            if file.sha256 not in missing:
                here.appendleft(file)  # conda's first, so that rattler can begin.
            else:
                (large if file.size >= LARGE else small).append(file)
        # Two large transfers at a time: each is done soon, and is unpacked while the next arrives.
        # Files that are here need only a look, and more threads would only take turns at that.
        for queue, workers, transfers in ((large, 4, 2), (small, 4, 4), (here, 1, 1)):
            slots = threading.Semaphore(transfers)
            for _ in range(min(len(queue), workers)):
                # Daemons, so that a stalled connection cannot hold up Ctrl-C, as in a pool.
                threading.Thread(target=self._work, args=(queue, slots), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()

    def wait(self, wanted: Iterable[File] | None = None) -> None:
        """Until these files are whole in the cache. The first failure of any file is raised."""
        hashes = set(self._bytes) if wanted is None else {file.sha256 for file in wanted}
        with self._changed:
            while not (self._failures or hashes <= self._ready):
                self._going_on()
                self._changed.wait(0.2)  # Windows delivers Ctrl-C only between waits.
        if self._failures:
            raise self._failures[0]

    def is_busy(self) -> bool:
        return len(self._ready) < len(self._bytes)

    def _work(self, queue: deque[File], slots: threading.Semaphore) -> None:
        while not self._failures:
            with contextlib.ExitStack() as slot:
                slot.enter_context(slots)
                try:
                    file = queue.popleft()
                except IndexError:
                    return
                try:
                    self._provide(file, partial(self._report, file), arrived=slot.close)
                    with self._changed:  # So that no waiter goes on before the last report.
                        self._ready.add(file.sha256)
                        self._bytes[file.sha256] = file.size or self._bytes[file.sha256]
                        if self.missing or self._has_transferred:
                            self._report(file, self._bytes[file.sha256])
                except Exception as error:
                    self._failures.append(error)
            with self._changed:
                self._changed.notify_all()

    def _going_on(self) -> None:
        if self._stop.is_set():
            raise _Stopped

    def _report(self, file: File, done: int) -> None:
        self._going_on()
        self._bytes[file.sha256], self._has_transferred = done, True
        half = [other for other in self._wanted if type(other) is type(file)]
        arrived = sum(self._bytes[other.sha256] for other in half)
        name = "conda" if isinstance(file, CondaFile) else "PyPI"
        # A file of unknown size has at least one more byte to come, until it is ready.
        unknown = [other for other in half if not other.size and other.sha256 not in self._ready]
        total = sum(other.size or self._bytes[other.sha256] for other in half) + len(unknown)
        self._progress.transfer(name, arrived, max(arrived, total))

    def _seems_here(self, file: File) -> bool:
        return isinstance(file, PypiFile) and cache.cached_path(file).exists()

    def _provide(self, file: File, report: Report, arrived: Callable[[], None]) -> None:
        """`arrived` lets the next transfer begin."""
        if isinstance(file, CondaFile):
            with taking_turns(file, self._going_on):
                obtain(file, self._supply, report, partial(has_hash, file))
            return
        if not cache.is_whole(file):
            with taking_turns(file, self._going_on):
                if not cache.is_whole(file):  # Another envkit may have fetched it meanwhile.
                    self._download(file, report, arrived)
                    keep_archive(file)
        self._bytes[file.sha256] = cache.cached_path(file).stat().st_size

    def _download(self, file: PypiFile, report: Report, arrived: Callable[[], None]) -> None:
        """Leaves the file at its `part_path`."""

        def accept(part: Path) -> bool:
            arrived()
            report(part.stat().st_size)
            return has_hash(file, part)

        cache.drop(file)
        obtain(file, self._supply, report, accept)


def keep_archive(file: PypiFile) -> None:
    cache.part_path(file).replace(cache.cached_path(file))
    cache.seal(file)


def fetch_wheels(wanted: Sequence[PypiFile], progress: Progress) -> list[Path]:
    with contextlib.closing(Network()) as supply, Fetcher(wanted, supply, progress) as fetcher:
        fetcher.wait()
    return [cache.cached_path(file) for file in wanted]


def has_hash(file: File, path: Path) -> bool:
    return files.sha256_of(path) == file.sha256


@contextlib.contextmanager
def taking_turns(file: File, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold a file's entry against other processes. `waiting` can end the wait by raising."""
    cache.entry(file).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        while True:
            waiting()
            with contextlib.suppress(TimeoutError):
                stack.enter_context(locking.held(cache.entry(file) / "lock", 0.5))
                break
        yield


def obtain(
    file: File,
    supply: Supply,
    report: Callable[[int], None],
    accept: Callable[[Path], bool],
) -> None:
    """Offer copies of the file to `accept`, which checks the hash, until it takes one."""
    part, offered, failure = cache.part_path(file), False, None
    if part.exists() and part.stat().st_size == file.size:
        if accept(part):
            return
        part.unlink()
    for copy in supply.copies(file):
        # What an earlier run left is tried first, and then a fresh copy.
        for _ in range(2 if part.exists() else 1):
            try:
                copy(part, report)
            except WorkError as error:
                failure = failure or error
                break
            if accept(part):
                return
            offered = True
            part.unlink()
    raise failure or (supply.wrong_hash(file) if offered else supply.lacks(file))
