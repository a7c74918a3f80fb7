"""Supply a lock's files from the user's channels and indexes."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from envkit.errors import WorkError, without_credentials
from envkit.installer.cache import File
from envkit.installer.supply import Copy, Report, Supply, copy_stream
from envkit.net.conda import ask_rattler
from envkit.net.condarc import read_conda_settings
from envkit.net.indexes import Indexes, read_indexes
from envkit.net.urls import local_path
from envkit.progress import Progress
from envkit.solve.lock import CondaFile, Lock

if TYPE_CHECKING:
    from envkit.net.http import Http

# HTTP is imported where it is used: with a warm cache, it is not needed.
CONDA_MIRROR = "channel_alias in .condarc"


class Network(Supply):
    offline = False

    def __init__(self, pip_options: Sequence[str] = ()) -> None:
        self._pip_options = pip_options
        self._opened: dict[str | None, tuple[Indexes, Http]] = {}
        self._turn = threading.Lock()

    def copies(self, file: File) -> Iterator[Copy]:
        for url in self._urls(file):
            yield partial(self._copy, file, url)

    def offers(self, file: File) -> bool:
        from envkit.net.http import exists

        return any(local_path(url) or exists(*self._way(file, url)) for url in self._urls(file))

    def lacks(self, file: File) -> WorkError:
        indexes = self._open(file)[0]
        conda = isinstance(file, CondaFile)
        setting = CONDA_MIRROR if conda else "index-url in pip's or uv's settings"
        return WorkError(
            f"no {'channel' if conda else 'index'} offers {file.filename}",
            fault="network",
            tried=", ".join(filter(None, [indexes.main, *indexes.extra, *indexes.find_links])),
            next=f"check {setting}, and that the mirror is complete",
        )

    def close(self) -> None:
        for _, http in list(self._opened.values()):
            http.close()

    def _urls(self, file: File) -> Iterator[str]:
        listed = self._listed(file)
        return (url for url in listed if not (path := local_path(url)) or os.path.isfile(path))

    def _listed(self, file: File) -> Iterator[str]:
        from envkit.net.simple_index import locations

        indexes, http = self._open(file)
        if isinstance(file, CondaFile):
            yield f"{indexes.main}{file.subdir}/{file.filename}"
            return
        try:
            yield from locations(http, indexes, file.name, file.filename)
        except WorkError:
            if not file.url:
                raise
        if file.url:
            yield file.url

    def _way(self, file: File, url: str) -> tuple[Http, str, str]:
        from envkit.net.http import PIP_MIRROR

        return self._open(file)[1], url, CONDA_MIRROR if isinstance(file, CondaFile) else PIP_MIRROR

    def _copy(self, file: File, url: str, part: Path, report: Report) -> None:
        from envkit.net.http import Refused, download

        if path := local_path(url):
            with path.open("rb") as source:
                return copy_stream(source, part, report)
        http, _, setting = self._way(file, url)
        try:
            if url.startswith(("http:", "https:")) or not isinstance(file, CondaFile):
                return download(http, url, part, file.size, report, setting)
        except Refused as refusal:
            if isinstance(file, CondaFile):
                refusal.details = {"channel": _shown(url, file), **refusal.details}
            if not isinstance(file, CondaFile) or refusal.status not in (401, 403):
                raise
        # rattler also knows S3 and OCI, and the logins that pixi and micromamba have stored.
        ask_rattler({"do": "fetch", "url": url, "to": str(part)}, [file.channel])

    def _open(self, file: File) -> tuple[Indexes, Http]:
        from envkit.net.http import Http

        channel = file.channel if isinstance(file, CondaFile) else None
        with self._turn:
            if channel not in self._opened:
                indexes = _as_index(channel) if channel else read_indexes(self._pip_options)
                self._opened[channel] = indexes, Http(indexes)
            return self._opened[channel]


def _shown(url: str, file: CondaFile) -> str:
    return without_credentials(url.removesuffix(f"/{file.subdir}/{file.filename}"))


def _as_index(channel: str) -> Indexes:
    settings = read_conda_settings()
    url = settings.locate(channel)
    if "://" not in url:  # rattler knows where the public channels are.
        url = ask_rattler({"do": "locate"}, [channel])[channel]
    bundle = os.environ.get("REQUESTS_CA_BUNDLE", "")
    return Indexes(
        main=url.rstrip("/") + "/",
        proxy=settings.proxies.get(url.partition(":")[0]),
        certificates=settings.certificates or (bundle if os.path.isfile(bundle) else None),
        insecure_hosts=() if settings.verify else ("*",),
    )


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
