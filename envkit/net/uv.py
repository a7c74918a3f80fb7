"""Run the uv that was installed with envkit."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from uv import find_uv_bin

from envkit.system import folders, process

# Other UV_ variables could point uv at another Python, or change what a lock means.
_KEPT = ("UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES", "UV_LINK_MODE", "UV_OFFLINE")


def run_uv(
    *arguments: str | Path, cwd: Path, env: Mapping[str, str], cache: Path | None = None
) -> process.Finished:
    """Run uv with no settings but those given."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("UV_") or k in _KEPT}
    cache = cache or folders.tool_cache() / "uv"
    options = ["--no-config", "--system-certs", "--cache-dir", str(cache)]
    return run_configured_uv(*options, *arguments, cwd=cwd, env={**inherited, **env})


def run_configured_uv(
    *arguments: str | Path, cwd: Path, env: Mapping[str, str]
) -> process.Finished:
    """Run uv with the user's own uv settings."""
    quiet = ["--color=never", "--no-progress", "--no-python-downloads"]
    env = process.without_python_variables(env)
    return process.run([find_uv_bin(), *quiet, *arguments], timeout=3600, env=env, cwd=cwd)
