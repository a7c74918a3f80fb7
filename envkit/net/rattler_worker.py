"""The child process that runs rattler: one job on stdin, messages on stdout."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rattler
from rattler.package_streaming import download_to_path

from envkit.net.rattler_solve import Channels

Send = Callable[..., None]


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    messages = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    turn = threading.Lock()

    def send(**message: object) -> None:
        with turn:
            print(json.dumps(message), file=messages, flush=True)

    _end_with_parent()
    try:
        jobs = {"solve": _solve, "describe": _describe, "fetch": _fetch, "stage": _stage}
        asyncio.run(jobs[job["do"]](job, send))
        send(finished=True)
    except Exception as error:
        send(error=type(error).__name__, text=str(error))
    os._exit(0)


def _end_with_parent() -> None:
    """An orphan must not go on writing to a prefix that the next command is putting back."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _client(job: dict[str, Any]) -> rattler.Client:
    config = rattler.Config.from_toml("" if job["verify"] else "tls-no-verify = true")
    return rattler.Client.from_config(config)


def _urls(job: dict[str, Any]) -> dict[str, str]:
    return {name: rattler.Channel(where).base_url for name, where in job["channels"].items()}


def _virtual(job: dict[str, Any]) -> list[rattler.GenericVirtualPackage]:
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in job["virtual"].items()
    ]


async def _solve(job: dict[str, Any], send: Send) -> None:
    await Channels(job, _client(job), _urls(job)).solve(_virtual(job), send)


async def _describe(job: dict[str, Any], send: Send) -> None:
    await Channels(job, _client(job), _urls(job)).describe(send)


async def _fetch(job: dict[str, Any], send: Send) -> None:
    await download_to_path(_client(job), job["url"], Path(job["to"]))


async def _stage(job: dict[str, Any], send: Send) -> None:
    """Link, in another folder, the packages that a prefix needs to meet one more spec."""
    client, spec = _client(job), rattler.MatchSpec(job["spec"])
    records = map(rattler.PrefixRecord.from_path, Path(job["prefix"], "conda-meta").glob("*.json"))
    present = {record.name.normalized: record for record in records}
    solved = await rattler.solve(
        list(_urls(job).values()),
        [spec, *present],
        gateway=rattler.Gateway(Path(job["cache"], "repodata"), client=client),
        platforms=[job["platform"], "noarch"],
        locked_packages=list(present.values()),
        pinned_packages=[present["python"]],
        virtual_packages=_virtual(job),
        channel_priority=rattler.ChannelPriority.Disabled,
    )
    kept = {record.file_name for record in present.values()}
    changed = [r for r in solved if r.file_name not in kept or r.name.normalized in job["again"]]
    # rattler places a package of pure Python by the Python that it is given.
    python = [
        r for r in solved if r.name.normalized == "python" and any(c.noarch.python for c in changed)
    ]
    await rattler.install(
        changed + python,
        job["stage"],
        alternative_target_prefix=job["prefix"],
        cache_dir=Path(job["cache"], "conda"),
        platform=rattler.Subdir(job["platform"]),
        execute_link_scripts=False,
        show_progress=False,
        client=client,
    )
    send(changed=[record.name.normalized for record in changed])
