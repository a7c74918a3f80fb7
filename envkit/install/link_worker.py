"""The child process that unpacks and links conda packages: numbered jobs in, their results out.

A child can be stopped for certain before a rollback, which rattler's threads cannot. It also keeps
post-link scripts off envkit's output.
"""

from __future__ import annotations

import asyncio
import json
import os
import threading
import time
from pathlib import Path
from typing import Any

import rattler
from rattler.package_cache import PackageCache
from rattler.package_streaming import download_and_extract

from envkit.errors import without_credentials
from envkit.system.process import without_python_variables


def main() -> None:
    jobs, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for name in os.environ.keys() - without_python_variables(os.environ).keys():
        del os.environ[name]
    loop, client = asyncio.new_event_loop(), rattler.Client()

    async def answer(job: dict[str, Any]) -> None:
        try:
            result = {"value": await {"unpack": _unpack, "link": _link}[job["do"]](job, client)}
        except Exception as error:
            result = {"error": str(error)}
        print(json.dumps({"id": job["id"], **result}), file=results, flush=True)

    threading.Thread(target=loop.run_forever, daemon=True).start()
    for line in jobs:
        asyncio.run_coroutine_threadsafe(answer(json.loads(line)), loop)
    os._exit(0)  # An orphan must not write to a prefix that the next command is putting back.


async def _unpack(job: dict[str, Any], client: rattler.Client) -> str:
    # rattler's plain `extract` would hold up every other job.
    sha256, _ = await download_and_extract(client, Path(job["archive"]).as_uri(), job["folder"])
    return sha256.hex()


async def _link(job: dict[str, Any], client: rattler.Client) -> dict[str, Any]:
    """Returns the packages whose post-link scripts failed, and when any scripts ran."""
    urls = {name: rattler.Channel(where).base_url for name, where in job["channels"].items()}
    reporter = _Reporter()  # type: ignore[abstract]
    await rattler.install(
        [_record(file, without_credentials(urls[file["channel"]])) for file in job["files"]],
        job["prefix"],
        package_cache=PackageCache.new_layered(job["layers"]),
        platform=rattler.Subdir(job["platform"]),
        execute_link_scripts=True,
        show_progress=False,
        client=client,
        reporter=reporter,
    )
    return {"failed": reporter.failed, "times": reporter.times}


def _record(file: dict[str, Any], channel: str) -> rattler.RepoDataRecord:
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
