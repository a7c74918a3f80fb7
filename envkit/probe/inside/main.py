"""Run the steps of a job, and write down each fact as soon as it is known.

Usage: python main.py JOB.json FACTS.jsonl
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import json
import math
import os
import sys
import time
import traceback
import types
from typing import Any, Iterator

_PACKAGE = "_envkit_probe"


def main(job_path: str, facts_path: str) -> None:
    # envkit's folder loads under a name of its own, so that it shadows nothing in the environment.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
    sys.modules[_PACKAGE].__path__ = roots = [os.path.dirname(os.path.dirname(here))]
    faulthandler.enable(all_threads=False)
    with open(job_path, encoding="utf-8") as file:
        job = json.load(file)
    job["envkit"], job["first_variables"] = roots[0], dict(os.environ)
    _use_free_gpus(job)
    # uv compiles no bytecode, so writing it spares the user a slow first start.
    sys.dont_write_bytecode = job.get("read_only", False)
    job["own_variables"] = {"CUDA_CACHE_PATH", "PYTHONDONTWRITEBYTECODE"} - {*job.get("given", ())}
    _keep_home_clean(job["scratch"])
    if job.get("read_only"):
        _keep_prefix_clean(job["prefix"], job["scratch"])
    own_writes = importlib.import_module(f"{_PACKAGE}.probe.inside.own_writes")
    own_writes.watch(job)

    def write(**fact: object) -> None:
        with open(facts_path, "a", encoding="utf-8") as file:
            file.write(json.dumps(fact) + "\n")

    failed: set[str] = set()
    for step in job["steps"]:
        if failed.intersection(step["needs"]):
            continue
        if step["name"] in job.get("waits", ()):
            _wait(step["timeout"] / 2, **job["waits"][step["name"]])
        write(step=step["name"])
        sys.stderr.write(f"\n[envkit step {step['name']}]\n")
        sys.stderr.flush()
        began, job["step"] = time.perf_counter(), step["name"]
        if step.get("timeout"):  # Just before the runner gives up, show where the step is stuck.
            faulthandler.dump_traceback_later(step["timeout"] * 0.9)
        module, function = step["function"].rsplit(".", 1)
        try:
            with _without_collecting() if step.get("loads") else contextlib.nullcontext():
                value = getattr(importlib.import_module(f"{_PACKAGE}.{module}"), function)(job)
            write(step=step["name"], value=value, seconds=time.perf_counter() - began)
        except BaseException as error:
            failed.add(step["name"])
            fact = getattr(error, "envkit_fact", {"error": traceback.format_exc()})
            write(step=step["name"], **fact, seconds=time.perf_counter() - began)
    own_writes.take_back(job)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Searching the new modules' objects for garbage takes a quarter of SLEAP's import."""
    usual = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        if not gc.get_threshold()[0]:
            gc.set_threshold(*usual)


def _use_free_gpus(job: dict[str, Any]) -> None:
    """Leave the busy cards alone, unless a hook has made a choice of its own."""
    before, free = job.get("free_gpus") or (None, None)
    if free and os.environ.get("CUDA_VISIBLE_DEVICES") == before:
        os.environ["CUDA_VISIBLE_DEVICES"] = free


def _wait(limit: float, until: str, seconds: float = math.inf, saying: str = "") -> None:
    """Processes that run side by side tell each other how far they are by making files."""
    if saying:
        open(saying, "a").close()
    end = time.monotonic() + min(limit, seconds)
    while not os.path.exists(until) and time.monotonic() < end:
        time.sleep(0.01)


def _keep_home_clean(scratch: str) -> None:
    """Applications save preferences as they load. A check must leave the user's own alone."""
    home = os.path.expanduser("~")
    os.environ.setdefault("XAUTHORITY", os.path.join(home, ".Xauthority"))
    # The driver's compiled PTX is worth keeping: it spares the user minutes at first start.
    if os.name == "posix":
        os.environ.setdefault("CUDA_CACHE_PATH", os.path.join(home, ".nv", "ComputeCache"))
        os.environ.setdefault("XDG_CACHE_HOME", os.path.join(home, ".cache"))
    # TensorFlow leaves the modules that it generates in the temporary folder.
    os.environ["HOME"] = os.environ["USERPROFILE"] = os.environ["TMPDIR"] = scratch


def _keep_prefix_clean(prefix: str, scratch: str) -> None:
    """Numba caches beside its modules, and conda's fontconfig in the prefix."""
    os.environ["NUMBA_CACHE_DIR"] = os.path.join(scratch, "numba")
    usual = [os.path.join(prefix, inner, "etc", "fonts", "fonts.conf") for inner in ("", "Library")]
    if any(map(os.path.isfile, usual)):
        from html import escape

        # fontconfig writes to the first folder that its settings name. Each copy of the library,
        # the system's or conda's, looks for a plain file name in its own folder.
        named = os.environ.get("FONTCONFIG_FILE", "fonts.conf")
        os.environ["FONTCONFIG_FILE"] = settings = os.path.join(scratch, "envkit-fonts.conf")
        with open(settings, "w", encoding="utf-8") as file:
            file.write(f"<fontconfig><cachedir>{escape(scratch)}/fonts</cachedir>")
            file.write(f"<include>{escape(named)}</include></fontconfig>")


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Qt and TensorFlow can both hang or crash while the interpreter shuts down.
