"""Unpack and link the conda half, through a child process that runs rattler."""

from __future__ import annotations

import contextlib
import itertools
import json
import queue
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from envkit.environment.contents import record_output_of_scripts
from envkit.errors import WorkError
from envkit.install import cache
from envkit.net.condarc import read_conda_settings
from envkit.solve.lock import CondaFile, Lock
from envkit.system import files, process

DISK_FULL = re.compile("No space left|quota|not enough space", re.IGNORECASE)


class Linker:
    """Its methods may be called from several threads at once."""

    def __init__(self, child: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self._child, self._log = child, log
        self._numbers, self._turn = itertools.count(), threading.Lock()
        self._answers: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def unpack(self, archive: Path, folder: Path) -> str:
        job = {"do": "unpack", "archive": str(archive), "folder": str(folder)}
        return str(self._ask(job, f"cannot unpack {folder.name}"))

    def link(self, wanted: Sequence[CondaFile], platform: str, prefix: Path) -> None:
        """Bring the prefix up to these packages, which are whole in the cache."""
        settings = read_conda_settings()
        # rattler locks its first layer for the whole install, so that one is not shared.
        with files.scratch_folder() as own:
            job = {
                "do": "link",
                "prefix": str(prefix),
                "platform": platform,
                "files": [asdict(file) for file in wanted],
                "layers": [str(own), *(str(cache.entry(file)) for file in wanted)],
                "channels": {name: settings.locate(name) for name in {f.channel for f in wanted}},
            }
            scripts = self._ask(job, "cannot install")
        if times := scripts["times"]:
            record_output_of_scripts(prefix, min(times), max(times))
        if failed := scripts["failed"]:
            raise WorkError(
                f"the post-link script of {failed[0]} failed",
                fault="post_link_failed",
                next="ask for another version of it in the recipe, or tell its maintainers",
            )

    def _listen(self) -> None:
        assert self._child.stdout
        with contextlib.suppress(OSError, ValueError):  # Closed, at the end.
            for answer in map(json.loads, self._child.stdout):
                self._answers[answer["id"]].put(answer)

    def _ask(self, job: dict[str, Any], failure: str) -> Any:
        assert self._child.stdin
        with self._turn, contextlib.suppress(OSError, ValueError):
            number = next(self._numbers)
            answers = self._answers[number] = queue.SimpleQueue()
            self._child.stdin.write(json.dumps({"id": number, **job}).encode() + b"\n")
            self._child.stdin.flush()
        while self._listener.is_alive() or not answers.empty():
            with contextlib.suppress(queue.Empty):
                answer = answers.get(timeout=0.2)
                if "error" in answer:
                    raise _explain(failure, answer["error"])
                return answer["value"]
        printed = b"" if self._log.closed else process.tail(self._log, 2000)
        finished = process.Finished(self._child.wait(), b"", printed)
        raise WorkError(
            f"the conda installer {finished.ending}",
            fault="install_failed",
            cause=finished.errors,
            next="check that memory and disk are not full, then run the command again",
        )


@contextlib.contextmanager
def linker() -> Iterator[Linker]:
    module = "envkit.install.link_worker"
    with tempfile.TemporaryFile() as log, process.worker(module, log) as child:
        yield Linker(child, log)


def _explain(failure: str, text: str) -> WorkError:
    if DISK_FULL.search(text):
        advice = "free some space, or move envkit's folders with ENVKIT_HOME"
        return WorkError("the disk is full", fault="disk_full", cause=text, next=advice)
    advice = "check that the folder can be written, then run the command again"
    return WorkError(failure, fault="install_failed", cause=text, next=advice)


def finish_records(lock: Lock, prefix: Path) -> None:
    # rattler leaves the history empty, and conda would then drop packages as never asked for.
    lines = [
        f"==> {time.strftime('%Y-%m-%d %H:%M:%S')} <==",
        "# cmd: envkit create",
        *(f"+{f.channel}/{f.subdir}::{f.name}-{f.version}-{f.build}" for f in lock.conda),
        f"# update specs: {[file.name for file in lock.conda]}",
    ]
    files.write_file(prefix / "conda-meta" / "history", "\n".join(lines) + "\n")
    # The PyPI half is built for this Python, and conda does not know of it.
    files.write_file(prefix / "conda-meta" / "pinned", f"python {lock.series}.*\n")
