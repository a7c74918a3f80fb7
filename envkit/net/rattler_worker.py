"""The child process that runs rattler: numbered jobs in, their results out."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import os
import re
import tempfile
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError
from rattler.package_cache import PackageCache
from rattler.package_streaming import PackageArchive, download_and_extract, download_to_path

from envkit.errors import without_credentials
from envkit.net.urls import local_path
from envkit.system import files
from envkit.system.process import without_python_variables

Job = dict[str, Any]
Record = rattler.RepoDataRecord
_DISTRIBUTION = re.compile(
    r"site-packages/(\w[\w.]*)-(\d[\w.+!]*?)(?:-py[\d.]+)?\.(?:dist|egg)-info", re.ASCII
)
_STAND_IN = "file:///pypi"


def main(**more_work: Callable[[Job], Awaitable[object]]) -> None:
    jobs, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for name in os.environ.keys() - without_python_variables(os.environ).keys():
        del os.environ[name]
    work: dict[str, Callable[[Job], Awaitable[object]]] = {
        "solve": lambda job: Channels(job).solve(),
        "describe": lambda job: Channels(job).describe(),
        "extend": lambda job: Channels(job).extend(),
        "fetch": lambda job: download_to_path(_client(job), job["url"], Path(job["to"])),
        "unpack": _unpack,
        "link": _link,
        "locate": _locate,
        **more_work,
    }

    async def answer(job: Job) -> None:
        try:
            result = {"value": await work[job["do"]](job)}
        except Exception as error:
            result = {"error": type(error).__name__, "text": str(error)}
        except BaseException:  # A panic in rattler, for which the parent would wait for ever.
            traceback.print_exc()
            os._exit(1)
        print(json.dumps({"id": job["id"], **result}), file=results, flush=True)

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    for line in jobs:
        asyncio.run_coroutine_threadsafe(answer(json.loads(line)), loop)
    os._exit(0)  # An orphan must not write to a prefix that the next command is putting back.


def _client(job: Job) -> rattler.Client:
    config = rattler.Config.from_toml("" if job["verify"] else "tls-no-verify = true")
    return rattler.Client.from_config(config)


@cache
def _local_client() -> rattler.Client:
    """For the jobs whose files are all in the cache."""
    return rattler.Client()


def _urls(job: Job) -> dict[str, str]:
    return {name: rattler.Channel(where).base_url for name, where in job["channels"].items()}


def _virtual(job: Job) -> list[rattler.GenericVirtualPackage]:
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in job["virtual"].items()
    ]


class Channels:
    """The jobs that read channels."""

    def __init__(self, job: Job) -> None:
        self._job, self._client, self._urls = job, _client(job), _urls(job)
        self._gateway = rattler.Gateway(Path(job["cache"], "repodata"), client=self._client)
        self._platforms: list[Any] = [job["platform"], "noarch"]
        # Where two names lead to one place, the first is the one that the recipe lists.
        self._names = {_bare(url): name for name, url in reversed(self._urls.items())}
        self._turns = asyncio.Semaphore(16)

    async def solve(self) -> list[dict[str, Any]]:
        """Each package's `record`, and what it `provides`."""
        job = self._job
        kept = await self._find(job.get("keep", []))
        update = set(job.get("update", ()))
        favoured = [r for r in kept.values() if r.name.normalized not in update]
        limits = job.get("constraints", [])
        if update and kept:
            # Left to itself, the solver would hold a package back sooner than move a favoured one.
            best = [r for r in await self._solve([], limits) if r.name.normalized in update]
            limits = [*limits, *(f"{r.name.normalized} >={r.version}" for r in best)]
        rows = [self._row(record) for record in await self._solve(favoured, limits)]
        provided = await asyncio.gather(*map(self._distributions, rows))
        return [{"record": r, "provides": p} for r, p in zip(rows, provided, strict=True)]

    async def describe(self) -> list[dict[str, Any]]:
        """Complete each file's record and hashes, from its channel's index or else from itself."""
        listed = await self._find(self._job["files"])

        async def one(file: dict[str, Any]) -> dict[str, Any]:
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
            return {"record": row, "provides": await self._distributions(row) if wanted else {}}

        wanted = self._job["provides"]
        return await asyncio.gather(*map(one, self._job["files"]))

    async def extend(self) -> list[dict[str, Any]]:
        """The packages that a prefix needs to meet more specs, and those named in `again`."""
        job = self._job
        records = map(
            rattler.PrefixRecord.from_path, Path(job["prefix"], "conda-meta").glob("*.json")
        )
        present = {record.name.normalized: record for record in records}
        solved = await rattler.solve(
            list(self._urls.values()),
            [*map(rattler.MatchSpec, job["specs"]), *present],
            gateway=self._gateway,
            platforms=self._platforms,
            locked_packages=list(present.values()),
            pinned_packages=[present["python"]],
            virtual_packages=_virtual(job),
            channel_priority=rattler.ChannelPriority.Disabled,
        )
        kept = {record.file_name for record in present.values()}
        changed = [
            r for r in solved if r.file_name not in kept or r.name.normalized in job["again"]
        ]
        rows = [self._row(record) for record in changed]
        for row in rows:
            if not row.get("sha256"):  # conda notes none for a package from an explicit list.
                row |= await self._measure(row["url"])
        return [{"record": row, "provides": {}} for row in rows]

    async def _solve(self, favoured: Sequence[Record], limits: Sequence[str]) -> list[Record]:
        async def attempt(priority: rattler.ChannelPriority) -> list[Record]:
            records = await rattler.solve(
                list(dict.fromkeys(self._urls.values())),
                [self._spec(text) for text in self._job["specs"]],
                gateway=self._gateway,
                platforms=self._platforms,
                virtual_packages=_virtual(self._job),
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
        # A prefix may hold packages from channels that the job does not name.
        channel = self._names.get(_bare(record.channel or "")) or record.url.rsplit("/", 2)[0]
        place = {"channel": channel, "fn": record.file_name, "url": record.url}
        return {**json.loads(record.to_json()), **place}

    async def _open(self, url: str) -> PackageArchive:
        if path := local_path(url):
            return await PackageArchive.from_path(path)
        return await PackageArchive.from_url(self._client, url)

    async def _measure(self, url: str) -> dict[str, Any]:
        async with self._turns:
            with tempfile.TemporaryDirectory(dir=self._job["scratch"]) as folder:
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


async def _locate(job: Job) -> dict[str, str]:
    return _urls(job)


async def _unpack(job: Job) -> str:
    # rattler's plain `extract` would hold up every other job.
    archive = Path(job["archive"]).as_uri()
    sha256, _ = await download_and_extract(_local_client(), archive, job["folder"])
    return sha256.hex()


async def _link(job: Job) -> dict[str, Any]:
    """Returns the packages whose post-link scripts failed, and when any scripts ran.

    With a folder under `stage`, the files go there, as they would lie in the prefix, and no script
    runs.
    """
    urls, stage = _urls(job), job["stage"]
    reporter = _Reporter()  # type: ignore[abstract]
    records = [_locked_record(f, without_credentials(urls[f["channel"]])) for f in job["files"]]
    lent = []
    if stage and all(file["name"] != "python" for file in job["files"]):
        # rattler places pure Python by the Python that it finds, for which a record will do.
        for record in Path(job["prefix"], "conda-meta").glob("python-*.json"):
            if record.name.rsplit("-", 2)[0] == "python":
                lent.append(Path(stage, "conda-meta", record.name))
                files.write_file(lent[-1], record.read_bytes())
    await rattler.install(
        [*records, *map(rattler.PrefixRecord.from_path, lent)],
        stage or job["prefix"],
        alternative_target_prefix=job["prefix"] if stage else None,
        package_cache=PackageCache.new_layered(job["layers"]),
        platform=rattler.Subdir(job["platform"]),
        execute_link_scripts=not stage,
        show_progress=False,
        client=_local_client(),
        reporter=reporter,
    )
    for record in lent:
        record.unlink()
    return {"failed": reporter.failed, "times": reporter.times}


def _locked_record(file: dict[str, Any], channel: str) -> rattler.RepoDataRecord:
    same = ("name", "version", "build_number", "subdir", "noarch", "depends", "constrains")
    package = rattler.PackageRecord(
        **{key: file[key] for key in (*same, "license", "python_site_packages_path")},
        size=file["size"] or None,
        build=rattler.BuildString(file["build"]),
        sha256=bytes.fromhex(file["sha256"]),
        md5=bytes.fromhex(file["md5"]) if file["md5"] else None,
    )
    url = f"{channel}{file['subdir']}/{file['filename']}"
    return rattler.RepoDataRecord(package, file["filename"], url, channel)


class _Reporter(rattler.InstallerReporter):
    """rattler raises nothing for a script that fails. It hands back the number from `start`."""

    def __init__(self) -> None:
        self._started: list[str] = []
        self.failed: list[str] = []
        self.times: list[int] = []

    def on_post_link_start(self, package_name: str, script_path: str) -> int:
        self.times.append(time.time_ns())
        self._started.append(package_name)
        return len(self._started) - 1

    def on_post_link_complete(self, index: int, success: bool) -> None:
        self.times.append(time.time_ns())
        if not success:
            self.failed.append(self._started[index])
