"""Ask rattler to solve or install, in a child process.

A child can be stopped for certain before a rollback, which rattler's threads cannot. It also
takes proxies from its own variables, and keeps post-link scripts off envkit's output.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Generator, Iterable
from typing import Any

from envkit.errors import EnvkitError, NoStackError, WorkError
from envkit.net.advice import network_advice
from envkit.net.condarc import read_conda_settings
from envkit.system import folders, process


def ask_rattler(job: dict[str, Any], channels: Iterable[str]) -> Generator[dict[str, Any]]:
    """Yield the child's messages. Closing the iterator ends the child."""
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
    with tempfile.TemporaryFile() as log:
        with process.worker("envkit.net.rattler_worker", log, env=env) as child:
            assert child.stdin and child.stdout
            child.stdin.write(json.dumps(job).encode() + b"\n")
            child.stdin.flush()
            for line in child.stdout:
                message = json.loads(line)
                if "error" in message:
                    raise _explain(message["error"], message["text"], job["channels"])
                if "finished" in message:
                    return
                yield message
            finished = process.Finished(child.wait(), b"", process.tail(log, 2000))
        raise WorkError(
            f"the conda installer {finished.ending}",
            fault="install_failed",
            cause=finished.errors,
            next="check that memory and disk are not full, then run the command again",
        )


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
    if "no space left" in lower or "quota" in lower:
        advice = "free some space, or move envkit's folders with ENVKIT_HOME"
        return WorkError("the disk is full", fault="disk_full", cause=text, next=advice)
    if kind == "InstallerError" and "fetch" not in lower:
        advice = "check that the folder can be written, then run the command again"
        return WorkError("cannot install", fault="install_failed", cause=text, next=advice)
    return WorkError(
        f"cannot download from {', '.join(channels.values())}",
        fault="network",
        cause=text,
        next=network_advice(text, "channel_alias in .condarc"),
    )
