"""The rattler child's jobs that read channels: solve, and describe files that are known by name."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError
from rattler.package_streaming import PackageArchive, download_to_path

from envkit.errors import without_credentials
from envkit.net.urls import local_path
from envkit.system import files

Record = rattler.RepoDataRecord
_DISTRIBUTION = re.compile(
    r"site-packages/(\w[\w.]*)-(\d[\w.+!]*?)(?:-py[\d.]+)?\.(?:dist|egg)-info", re.ASCII
)
_STAND_IN = "file:///pypi"


class Channels:
    def __init__(self, job: dict[str, Any], client: rattler.Client, urls: dict[str, str]) -> None:
        self._job, self._client, self._urls = job, client, urls
        self._gateway = rattler.Gateway(Path(job["cache"], "repodata"), client=client)
        self._platforms: list[Any] = [job["platform"], "noarch"]
        # Where two names lead to one place, the first is the one that the recipe lists.
        self._names = {_bare(url): name for name, url in reversed(urls.items())}
        self._turns = asyncio.Semaphore(16)

    async def solve(
        self, virtual: Sequence[rattler.GenericVirtualPackage], send: Callable[..., None]
    ) -> None:
        job = self._job
        kept = await self._find(job.get("keep", []))
        update = set(job.get("update", ()))
        favoured = [r for r in kept.values() if r.name.normalized not in update]
        limits = job.get("constraints", [])
        if update and kept:
            # Left to itself, the solver would hold a package back sooner than move a favoured one.
            best = [
                r for r in await self._solve(virtual, [], limits) if r.name.normalized in update
            ]
            limits = [*limits, *(f"{r.name.normalized} >={r.version}" for r in best)]
        records = await self._solve(virtual, favoured, limits)
        rows = [self._row(record) for record in records]
        provided = await asyncio.gather(*map(self._distributions, rows))
        for row, distributions in zip(rows, provided, strict=True):
            send(record=row, provides=distributions)

    async def describe(self, send: Callable[..., None]) -> None:
        """Complete each file's record and hashes, from its channel's index or else from itself."""
        listed = await self._find(self._job["files"])

        async def one(file: dict[str, Any]) -> None:
            row = self._row(listed[file["name"]]) if file["name"] in listed else {}
            if row.get("fn") != file["filename"]:  # The same build, in the other archive format.
                row = {k: v for k, v in row.items() if k not in ("sha256", "md5", "size")}
            url = f"{self._urls[file['channel']]}{file['subdir']}/{file['filename']}"
            if not row:
                async with self._turns:
                    row = json.loads((await (await self._open(url)).index_json()).to_json())
            row |= {"url": url, "fn": file["filename"]}
            row |= {key: file[key] for key in ("channel", "subdir")}
            # An MD5 alone vouches for the index's SHA-256 only if the index lists both.
            if not any(each.get("sha256") and each.get("md5") for each in (row, file)):
                row |= await self._measure(url)
            send(record=row, provides=await self._distributions(row) if wanted else {})

        wanted = self._job["provides"]
        await asyncio.gather(*map(one, self._job["files"]))

    async def _solve(
        self,
        virtual: Sequence[rattler.GenericVirtualPackage],
        favoured: Sequence[Record],
        limits: Sequence[str],
    ) -> list[Record]:
        async def attempt(priority: rattler.ChannelPriority) -> list[Record]:
            records = await rattler.solve(
                list(dict.fromkeys(self._urls.values())),
                [self._spec(text) for text in self._job["specs"]],
                gateway=self._gateway,
                platforms=self._platforms,
                virtual_packages=virtual,
                locked_packages=favoured,
                pinned_packages=[_stand_in(*p) for p in self._job.get("stand_ins", {}).items()],
                constraints=[rattler.MatchSpec(text) for text in limits],
                channel_priority=priority,
            )
            return [record for record in records if not record.url.startswith(_STAND_IN)]

        if len(self._names) > 1:  # As conda does, a later channel serves what the first cannot.
            with contextlib.suppress(SolverError):
                return await attempt(rattler.ChannelPriority.Strict)
        return await attempt(rattler.ChannelPriority.Disabled)

    def _spec(self, text: str) -> rattler.MatchSpec:
        channel, _, rest = text.rpartition("::")
        return rattler.MatchSpec(f"{self._urls[channel].rstrip('/')}::{rest}" if channel else rest)

    async def _find(self, wanted: Iterable[dict[str, Any]]) -> dict[str, Record]:
        """The records, by name, of those builds that their channels still list."""
        builds = {(f["name"], f["version"], f["build"], f["channel"]) for f in wanted}
        if not builds:
            return {}
        names = sorted({build[0] for build in builds})
        sources = list(dict.fromkeys(self._urls.values()))
        found = {}
        for records in await self._gateway.query(sources, self._platforms, names, recursive=False):
            channel = self._names[_bare(records[0].channel or "")] if records else ""
            for record in records:
                name = record.name.normalized
                stem = record.file_name.removesuffix(".conda").removesuffix(".tar.bz2")
                if (name, *stem.rsplit("-", 2)[1:], channel) in builds:
                    found[name] = record
        return found

    def _row(self, record: Record) -> dict[str, Any]:
        channel = self._names[_bare(record.channel or "")]
        place = {"channel": channel, "fn": record.file_name, "url": record.url}
        return {**json.loads(record.to_json()), **place}

    async def _open(self, url: str) -> PackageArchive:
        if path := local_path(url):
            return await PackageArchive.from_path(path)
        return await PackageArchive.from_url(self._client, url)

    async def _measure(self, url: str) -> dict[str, Any]:
        async with self._turns:
            with tempfile.TemporaryDirectory() as folder:
                if not (path := local_path(url)):
                    await download_to_path(self._client, url, path := Path(folder, "package"))
                digests = [hashlib.sha256(), hashlib.md5(usedforsecurity=False)]
                with path.open("rb") as file:
                    while block := file.read(1 << 20):
                        for digest in digests:
                            digest.update(block)
                return {"size": path.stat().st_size} | {d.name: d.hexdigest() for d in digests}

    async def _distributions(self, row: dict[str, Any]) -> dict[str, str]:
        """The PyPI names of what a package installs, from its file list: names often differ."""
        if not any(re.match(r"python\b(?![-.])", need) for need in row.get("depends", ())):
            return {}
        noted = Path(self._job["cache"], "repodata", "provides", f"{row.get('sha256')}.json")
        with contextlib.suppress(OSError, ValueError, TypeError):
            return dict(json.loads(noted.read_bytes()))
        async with self._turns:
            listed = await (await self._open(row["url"])).paths_json()
        names = (entry.relative_path.as_posix() for entry in listed.paths)
        found = {match[1]: match[2] for name in names if (match := _DISTRIBUTION.search(name))}
        if row.get("sha256"):  # Reading the list of a .tar.bz2 takes the whole download.
            with contextlib.suppress(OSError):
                files.write_file(noted, json.dumps(found))
        return found


def _bare(url: str) -> str:
    return without_credentials(url).rstrip("/")


def _stand_in(name: str, version: str) -> Record:
    """Answer for a package that PyPI installs, so that conda brings no second copy."""
    package = rattler.PackageRecord(name, version, rattler.BuildString("pypi"), 0, "noarch")
    filename = f"{name}-{version}-pypi.conda"
    return Record(package, filename, f"{_STAND_IN}/noarch/{filename}", f"{_STAND_IN}/")
