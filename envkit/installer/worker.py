"""The installer's child process: rattler's jobs, and the unpacking of wheels.

In envkit's own process, that would take turns with the downloads at every block of either.
"""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envkit.errors import InputError
from envkit.net import rattler_worker
from envkit.net.rattler_worker import Job
from envkit.system.memory import use_one_heap

_one_at_a_time = ThreadPoolExecutor(1)


def main() -> None:
    use_one_heap()
    rattler_worker.main(
        unpack_wheel=lambda job: asyncio.wrap_future(_one_at_a_time.submit(_unpack_wheel, job))
    )


def _unpack_wheel(job: Job) -> dict[str, str] | None:
    """Returns the parts of the error, if the wheel is refused."""
    from envkit.installer.unpacked import unpack_wheel

    try:
        unpack_wheel(Path(job["archive"]), job["name"], Path(job["folder"]), job["sha256"])
    except InputError as error:
        return {"message": error.message, "fault": error.fault, **error.details}
    return None
