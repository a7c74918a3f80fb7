"""Run the probe, and outlive its crashes."""

from __future__ import annotations

import contextlib
import errno
import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Dict, List, Sequence, Tuple

from envkit.errors import EnvkitError
from envkit.probe.facts import SWITCHED_OFF, Fact
from envkit.probe.steps import Step, Steps
from envkit.progress import Progress
from envkit.system import files, limits, process, records

SCRIPT = Path(__file__).parent / "inside" / "main.py"
Launch = Callable[[Sequence[str]], Tuple[List[str], Dict[str, str]]]
# These say nothing of the environment.
_OUT_OF_MEANS = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
_USUAL_SECONDS = 1800


class Stopped(Exception):
    pass


def step_timeout(usual: int = _USUAL_SECONDS) -> int:
    return limits.seconds_in("ENVKIT_STEP_TIMEOUT", usual)


def step_data(step: Step[Any], framework: str | None) -> dict[str, Any]:
    """As inside/main.py takes it."""
    function = step.function.replace("framework.", f"frameworks.{framework}.", 1)
    function = function if function.startswith("frameworks.") else f"probe.inside.{function}"
    return {"name": step.name, "function": function, "needs": step.needs, "loads": step.loads}


def _failed(facts: dict[str, Fact]) -> set[str]:
    return {name for name, fact in facts.items() if not fact.known}


def run_steps(
    steps: Steps,
    job: dict[str, Any],
    launch: Launch,
    progress: Progress,
    off: Collection[str],
    known: Mapping[str, Fact] | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Fact]:
    """A fact for every step, from as many processes as its crashes make necessary.

    `stop` lets another thread end it, with `Stopped`.
    """
    stop = stop or threading.Event()
    facts = {step.name: Fact(skipped=SWITCHED_OFF) for step in steps if step.section in off}
    facts.update(known or {})
    while True:
        for step in steps:
            cause = next((need for need in step.needs if need in _failed(facts)), None)
            if cause and step.name not in facts:
                reason = f"the {'gpu' if cause == 'devices' else cause} check failed"
                facts[step.name] = Fact(skipped=facts[cause].skipped or reason)
        if all(step.name in facts for step in steps):
            return {step.name: replace(facts[step.name], section=step.section) for step in steps}
        todo = [s for s in steps if s.name not in facts or (s.setup and facts[s.name].known)]
        with files.scratch_folder() as scratch:
            learned = _one_process(todo, {**job, "scratch": str(scratch)}, launch, progress, stop)
        facts.update({k: v for k, v in learned.items() if k not in facts or v.error is not None})


def _one_process(
    steps: Steps,
    job: dict[str, Any],
    launch: Launch,
    progress: Progress,
    stop: threading.Event,
) -> dict[str, Fact]:
    """Every run settles at least one step, if only as the one that it died in."""
    scratch = Path(job["scratch"])
    # In a diagnosis a hang is likely, and someone is waiting.
    longest = job.get("longest_step", _USUAL_SECONDS)
    limits = {
        s.name: step_timeout(120 if job.get("read_only") and not s.slow else longest) for s in steps
    }
    timeout = limits[steps[0].name]
    job_path, facts_path = scratch / "job.json", scratch / "facts.jsonl"
    listed = [dict(step_data(step, job["framework"]), timeout=limits[step.name]) for step in steps]
    job_path.write_text(json.dumps({**job, "steps": listed}))
    facts_path.touch()
    try:
        command, env = launch([job["python"], str(SCRIPT), str(job_path), str(facts_path)])
    except EnvkitError as error:
        return {steps[0].name: Fact(error=str(error), ending="could not start")}
    env.pop("PYTHONOPTIMIZE", None)  # It would take the assertions out of a recipe's script.
    named = {step.name: step for step in steps}
    facts: dict[str, Fact] = {}
    began = time.monotonic()
    with tempfile.TemporaryFile() as log, facts_path.open("rb") as lines:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with contextlib.ExitStack() as stack:
            try:
                child = stack.enter_context(
                    process.started(command, env=env, cwd=scratch, **streams)
                )
            except OSError as error:
                if error.errno in _OUT_OF_MEANS:
                    raise
                return {steps[0].name: Fact(error=str(error), ending="could not start")}
            pending = b""
            while True:
                code = child.poll()
                *whole, pending = (pending + lines.read()).split(b"\n")
                for entry in map(json.loads, whole):
                    name, began = entry.pop("step"), time.monotonic()
                    timeout = limits[name]
                    if entry:
                        facts[name] = _fact(named[name], entry)
                    elif named[name].doing:
                        progress.step(named[name].doing)
                if code is not None or time.monotonic() - began > timeout:
                    break
                if stop.wait(0.01):
                    raise Stopped
        finished = process.Finished(code, b"", process.tail(log, 200_000))
    for name, fact in facts.items():
        if fact.error is not None:  # An extension often prints its cause, and raises a vague error.
            facts[name] = replace(fact, error=f"{_printed(finished, name)}\n{fact.error}".strip())
    failed = _failed(facts)
    for step in steps:
        if step.name not in facts and not failed.intersection(step.needs):
            output = _printed(finished, step.name)
            crash = Fact(None, output, finished.ending, time.monotonic() - began)
            facts[step.name] = replace(crash, timed_out=True) if code is None else crash
            break
    return facts


def _fact(step: Step[Any], entry: dict[str, Any]) -> Fact:
    fact = records.build(Fact, entry)
    try:
        fact.typed(step)
    except ValueError as error:  # A package may say anything of itself.
        return replace(fact, value=None, error=f"ValueError: its answer cannot be read: {error}")
    return fact


def _printed(finished: process.Finished, step: str) -> str:
    text = (
        finished.errors.rpartition(f"[envkit step {step}]")[2].partition("[envkit step ")[0].strip()
    )
    return text if len(text) < 8000 else f"{text[:3000]}\n[...]\n{text[-5000:]}"
