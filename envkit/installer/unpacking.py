"""Bring packages into the cache unpacked, each as soon as it has arrived."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from envkit.errors import InputError, WorkError
from envkit.installer import cache
from envkit.installer.cache import File
from envkit.installer.escapes import conda_paths, refuse_escapes
from envkit.installer.fetch import LARGE, Fetcher, has_hash, keep_archive, obtain, taking_turns
from envkit.installer.relay import relayed
from envkit.installer.supply import Report, Supply
from envkit.installer.unpacked import Unpacked, read_manifest, whole
from envkit.net.conda import Rattler, install_error
from envkit.progress import Progress
from envkit.solve.lock import CondaFile, PypiFile

KEPT = 2_000_000
"""Bytes. A smaller wheel stays beside its files, so that damage to those needs no download."""


class Unpacker(Fetcher):
    """A source archive stays as it is. With `read_all`, no wheel's file is trusted by its time."""

    def __init__(
        self,
        wanted: Sequence[File],
        supply: Supply,
        progress: Progress,
        rattler: Rattler,
        *,
        read_all: bool = False,
    ) -> None:
        super().__init__(wanted, supply, progress)
        self._rattler, self._read_all = rattler, read_all
        self._wheels: dict[PypiFile, Unpacked] = {}

    def wheels(self) -> dict[PypiFile, Unpacked]:
        """In the order in which they were asked for, which decides whose copy of a file stays."""
        wheels = [f for f in self._wanted if isinstance(f, PypiFile) and cache.is_wheel(f)]
        self.wait(wheels)
        return {file: self._wheels[file] for file in wheels}

    def _seems_here(self, file: File) -> bool:
        return cache.probably_cached(file)

    def _provide(self, file: File, report: Report, arrived: Callable[[], None]) -> None:
        if isinstance(file, CondaFile):
            self._provide_conda(file, report, arrived)
        elif cache.is_wheel(file):
            self._wheels[file] = self._provide_wheel(file, report, arrived)
        else:
            super()._provide(file, report, arrived)

    def _provide_wheel(
        self, file: PypiFile, report: Report, arrived: Callable[[], None]
    ) -> Unpacked:
        folder = cache.unpacked_path(file)

        def unpack(archive: Path) -> Unpacked:
            job = {"archive": str(archive), "name": file.filename, "sha256": file.sha256}
            if refusal := self._begin("unpack_wheel", job, folder, file)():
                raise InputError(**refusal)
            if not (manifest := read_manifest(folder)):
                raise install_error(f"cannot unpack {file.filename}", f"{folder} cannot be read")
            return Unpacked(folder, manifest)

        if found := whole(folder, file.sha256, read_all=self._read_all):
            return found
        with taking_turns(file, self._going_on):
            # Another envkit may have unpacked it meanwhile.
            if found := whole(folder, file.sha256, read_all=self._read_all):
                return found
            if cache.is_whole(file):
                return unpack(cache.cached_path(file))
            self._download(file, report, arrived)
            found = unpack(part := cache.part_path(file))
            # A machine that installs from a pack may have no way to get the wheel again.
            if self._supply.offline or part.stat().st_size < KEPT:
                keep_archive(file)
            part.unlink(missing_ok=True)
            return found

    def _provide_conda(self, file: CondaFile, report: Report, arrived: Callable[[], None]) -> None:
        if not cache.is_whole(file):
            with taking_turns(file, self._going_on):
                if not cache.is_whole(file):
                    cache.drop(file)
                    try:
                        self._obtain_conda(file, report, arrived)
                        refuse_escapes(file.filename, conda_paths(cache.cached_path(file)))
                    except Exception:
                        cache.drop(file)
                        raise
                    cache.seal(file)
                    cache.part_path(file).unlink(missing_ok=True)

    def _obtain_conda(self, file: CondaFile, report: Report, arrived: Callable[[], None]) -> None:
        """rattler hashes an archive as it unpacks it, and takes a large one as it arrives."""
        folder, hashes, follows = cache.cached_path(file), list[str](), file.size >= LARGE

        def unpack(archive: Path) -> Callable[[], str]:
            return self._begin("unpack", {"archive": str(archive)}, folder, file)

        def catch_up(finished: threading.Event, answer: Callable[[], str]) -> None:
            finished.set()
            with contextlib.suppress(WorkError):  # The finished archive gets a try of its own.
                hashes.append(answer())

        def growing(done: int) -> None:
            nonlocal follows
            report(done)
            if follows:
                cache.drop(file)  # An archive with the wrong hash may have been unpacked there.
                follows, finished = False, threading.Event()
                with contextlib.suppress(OSError):
                    pipe = following.enter_context(relayed(cache.part_path(file), finished))
                    following.callback(catch_up, finished, unpack(pipe))

        def accept(part: Path) -> bool:
            arrived()
            following.close()
            if file.sha256 in hashes:
                return True
            cache.drop(file)
            try:
                return unpack(part)() == file.sha256
            except WorkError:
                if self._stop.is_set() or has_hash(file, part):
                    raise
                return False

        with contextlib.ExitStack() as following:
            obtain(file, self._supply, growing, accept)

    def _begin(self, do: str, job: dict[str, str], folder: Path, file: File) -> Callable[[], Any]:
        return self._rattler.begin(
            {"do": do, "folder": str(folder), **job},
            lambda _, text: install_error(f"cannot unpack {file.filename}", text),
        )
