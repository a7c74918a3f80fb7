"""Ask rattler to solve or install, in a child process.

A child can be stopped for certain before a rollback, which rattler's threads cannot. It also
takes proxies from its own variables, and keeps post-link scripts off envkit's output.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any

from envkit.errors import EnvkitError, NoStackError, WorkError
from envkit.net.advice import network_advice
from envkit.net.condarc import read_conda_settings
from envkit.system import folders, process

DISK_FULL = re.compile("No space left|quota|not enough space", re.IGNORECASE)


class Rattler:
    """A running child, which may be asked from several threads at once."""

    def __init__(self, child: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self._child, self._log = child, log
        self._numbers, self._turn = itertools.count(), threading.Lock()
        self._answers: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def ask(self, job: dict[str, Any], explain: Callable[[str, str], EnvkitError]) -> Any:
        """`explain` makes the error to raise from the class and the text of rattler's own."""
        return self.begin(job, explain)()

    def begin(
        self, job: dict[str, Any], explain: Callable[[str, str], EnvkitError]
    ) -> Callable[[], Any]:
        """As `ask`, but what it returns waits for the answer."""
        assert self._child.stdin
        with self._turn, contextlib.suppress(OSError, ValueError):
            number = next(self._numbers)
            answers = self._answers[number] = queue.SimpleQueue()
            self._child.stdin.write(json.dumps({"id": number, **job}).encode() + b"\n")
            self._child.stdin.flush()
        return lambda: self._wait(answers, explain)

    def _wait(
        self, answers: queue.SimpleQueue[dict[str, Any]], explain: Callable[[str, str], EnvkitError]
    ) -> Any:
        while self._listener.is_alive() or not answers.empty():
            with contextlib.suppress(queue.Empty):
                answer = answers.get(timeout=0.2)
                if "error" in answer:
                    raise explain(answer["error"], answer["text"])
                return answer["value"]
        printed = b"" if self._log.closed else process.tail(self._log, 2000)
        finished = process.Finished(self._child.wait(), b"", printed)
        raise WorkError(
            f"the conda installer {finished.ending}",
            fault="install_failed",
            cause=finished.errors,
            next="check that memory and disk are not full, then run the command again",
        )

    def _listen(self) -> None:
        assert self._child.stdout
        with contextlib.suppress(OSError, ValueError):  # Closed, at the end.
            for answer in map(json.loads, self._child.stdout):
                self._answers[answer["id"]].put(answer)


@contextlib.contextmanager
def running_rattler(
    env: Mapping[str, str] | None = None, module: str = "envkit.net.rattler_worker"
) -> Iterator[Rattler]:
    with tempfile.TemporaryFile() as log, process.worker(module, log, env=env) as child:
        yield Rattler(child, log)


def ask_rattler(job: dict[str, Any], channels: Iterable[str]) -> Any:
    """Do one job that needs the network, with the user's conda settings."""
    settings = read_conda_settings()
    env = dict(os.environ)
    for scheme in ("http", "https"):
        if proxy := settings.proxies.get(scheme):
            env[f"{scheme}_proxy"] = env[f"{scheme.upper()}_PROXY"] = proxy
    if bundle := settings.certificates:
        env["SSL_CERT_DIR" if os.path.isdir(bundle) else "SSL_CERT_FILE"] = bundle
    elif os.path.isfile(bundle := env.get("REQUESTS_CA_BUNDLE", "")):
        env.setdefault("SSL_CERT_FILE", bundle)
    job = {
        **job,
        "channels": {channel: settings.locate(channel) for channel in channels},
        "verify": settings.verify,
        "cache": str(folders.tool_cache()),
    }
    with running_rattler(env) as rattler:
        return rattler.ask(job, lambda kind, text: _explain(kind, text, job["channels"]))


def install_error(failure: str, text: str) -> WorkError:
    if DISK_FULL.search(text):
        advice = "free some space, or move envkit's folders with ENVKIT_HOME"
        return WorkError("the disk is full", fault="disk_full", cause=text, next=advice)
    advice = "check that the folder can be written, then run the command again"
    return WorkError(failure, fault="install_failed", cause=text, next=advice)


def _explain(kind: str, text: str, channels: dict[str, str]) -> EnvkitError:
    if kind == "SolverError":
        return NoStackError(
            "the conda packages cannot be installed together",
            fault="unsolvable",
            cause=text,
            next="correct or loosen the package that is named, in the recipe",
        )
    if "MatchSpec" in kind or "Channel" in kind or "Url" in kind:
        advice = "correct it in the recipe or in .condarc"
        return NoStackError(
            "a conda package or channel is not well formed",
            fault="bad_recipe",
            cause=text,
            next=advice,
        )
    lower = text.lower()
    if "mismatch" in lower and ("hash" in lower or "sha256" in lower):
        advice = "the mirror or a proxy serves another file than the locked one: check them"
        return WorkError("a download has the wrong hash", fault="hash", cause=text, next=advice)
    if DISK_FULL.search(text) or (kind == "InstallerError" and "fetch" not in lower):
        return install_error("cannot install", text)
    return WorkError(
        f"cannot download from {', '.join(channels.values())}",
        fault="network",
        cause=text,
        next=network_advice(text, "channel_alias in .condarc"),
    )
