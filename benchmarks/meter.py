"""Run commands, and measure what they cost. Linux only, and on a machine that does nothing else."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    memory: int = 0
    """The peak of all processes' resident memory together, sampled five times a second."""
    downloaded: int = 0
    output: str = ""
    began: float = 0
    said: dict[bytes, float] = field(default_factory=dict)
    """The seconds after which each line of stderr first came."""


def measure(
    commands: Sequence[Command], env: Mapping[str, str], until: bytes = b"", *, settle: bool = True
) -> Cost:
    """CPU and memory are counted only up to the line of stderr that holds `until`."""
    if settle:  # What an earlier run left to write is not this one's cost.
        subprocess.run(["sync"], check=True)
    received, began = _received(), time.perf_counter()
    cost = Cost(began=began)
    for command in commands:
        before, partial = _children_cpu(), None
        with tempfile.TemporaryFile() as out:
            words, pipe = [*map(str, command)], subprocess.PIPE
            with psutil.Popen(words, env=env, stdout=out, stderr=pipe) as child:
                errors = []
                with _sampling(child, cost) as enough:
                    for line in child.stderr:
                        errors.append(line)
                        cost.said.setdefault(line.strip(), time.perf_counter() - began)
                        if until and until in line and partial is None:
                            enough.set()
                            partial = _cpu_so_far(child)
            out.seek(0)
            cost.output = out.read().decode(errors="replace")
        if child.returncode:
            printed = cost.output + b"".join(errors).decode(errors="replace")
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{printed[-3000:]}")
        cost.cpu += _children_cpu() - before if partial is None else partial
    cost.seconds, cost.downloaded = time.perf_counter() - began, _received() - received
    return cost


def disk_used(folder: Path) -> int:
    """A file with several hard links counts once."""
    return int(subprocess.check_output(["du", "-s", "--block-size=1", folder]).split()[0])


@contextlib.contextmanager
def _sampling(root: psutil.Process, cost: Cost) -> Iterator[threading.Event]:
    enough = threading.Event()

    def sample() -> None:
        while not enough.wait(0.2):
            with contextlib.suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
                cost.memory = max(cost.memory, sum(each.memory_info().rss for each in tree))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield enough
    finally:
        enough.set()


def _cpu_so_far(root: psutil.Process) -> float:
    """With that of its descendants, both those that have ended and those that still run."""
    total = 0.0
    for each in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += sum(each.cpu_times()[:4])
    return total


def _children_cpu() -> float:
    return sum(os.times()[2:4])


def _received() -> int:
    cards = psutil.net_io_counters(pernic=True)
    return sum(card.bytes_recv for name, card in cards.items() if name != "lo")
