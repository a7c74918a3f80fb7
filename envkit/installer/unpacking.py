"""Bring packages into the cache unpacked, each as soon as it has arrived."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from envkit.errors import WorkError
from envkit.installer import cache
from envkit.installer.cache import File
from envkit.installer.escapes import conda_paths, refuse_escapes
from envkit.installer.fetch import Fetcher, has_hash, keep_archive, obtain, taking_turns
from envkit.installer.supply import Report, Supply
from envkit.installer.unpacked import Unpacked, unpack_wheel, whole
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
        rattler: Rattler | None,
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
            return unpack_wheel(archive, file.filename, folder, file.sha256, self._going_on)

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
        def accept(part: Path) -> bool:
            arrived()
            return self._unpack_conda(file, part)

        if not cache.is_whole(file):
            with taking_turns(file, self._going_on):
                if not cache.is_whole(file):
                    cache.drop(file)
                    obtain(file, self._supply, report, accept)
                    cache.seal(file)
                    cache.part_path(file).unlink(missing_ok=True)

    def _unpack_conda(self, file: CondaFile, archive: Path) -> bool:
        """Returns whether the archive has the right hash, which rattler takes as it unpacks."""
        assert self._rattler
        folder, right = cache.cached_path(file), False
        job = {"do": "unpack", "archive": str(archive), "folder": str(folder)}
        try:
            sha256 = self._rattler.ask(
                job, lambda _, text: install_error(f"cannot unpack {folder.name}", text)
            )
            if sha256 == file.sha256:
                refuse_escapes(file.filename, conda_paths(folder))
                right = True
        except WorkError:
            if self._stop.is_set() or has_hash(file, archive):
                raise
        finally:
            if not (right or self._stop.is_set()):
                cache.drop(file)
        return right
