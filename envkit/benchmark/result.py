"""A stored benchmark result. docs/throughput.md describes its keys."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from envkit.benchmark.request import Request
from envkit.errors import bad_usage
from envkit.probe.inside.redaction import anonymous
from envkit.probe.inside.relevance import is_relevant
from envkit.system import files, limits, records

VERSION = 1
STAGES = ("read", "decode", "transfer", "inference", "postprocess")


@dataclass(frozen=True)
class Workload:
    name: str
    model: str
    weights: str
    input: str
    batch: int
    precision: str

    @property
    def identity(self) -> dict[str, Any]:
        """What must be equal for two runs to be compared. A file's name is no part of it."""
        return {key: value for key, value in asdict(self).items() if key != "name"}


@dataclass(frozen=True)
class Setting:
    """Everything but the workload that can change the speed."""

    device: str
    hardware: Mapping[str, str]
    variables: Mapping[str, str]
    packages: Mapping[str, str]


@dataclass(frozen=True)
class Run:
    """One mode at one batch size. Times are for a whole batch."""

    mode: str
    batch: int
    status: Literal["passed", "failed", "skipped"]
    reason: str = ""
    first_call_seconds: float | None = None
    compile_seconds: float | None = None
    frames_per_second: float | None = None
    inference_frames_per_second: float | None = None
    median_ms: float | None = None
    p95_ms: float | None = None
    spread: float | None = None
    """The interquartile range, as a share of the median."""
    stages_ms: Mapping[str, float] = field(default_factory=dict)
    batches: int = 0
    gpu_peak_mb: float | None = None
    rounds_ms: tuple[tuple[float, ...], ...] = ()
    """For each process, the median batch of each round."""


@dataclass(frozen=True)
class BenchResult:
    name: str
    prefix: str
    created: str
    request: Request
    workload: Workload
    environment: Setting
    startup_seconds: Mapping[str, float]
    peak_memory_mb: float | None
    checked_against: str
    runs: tuple[Run, ...]
    """The main run is the first."""
    notes: tuple[str, ...] = ()
    framework: str | None = None
    """The one that ran the workload. Older results do not say."""

    @property
    def passed(self) -> bool:
        return self.runs[0].status == "passed" and all(r.status != "failed" for r in self.runs)


def result_fields(result: BenchResult) -> dict[str, Any]:
    data = asdict(result)
    for part in (data, data["request"]):  # An older result is written back as it was.
        if not part["framework"]:
            del part["framework"]
    data["workload"]["fingerprint"] = _fingerprint(result.workload.identity)
    data["environment"]["fingerprint"] = _fingerprint(asdict(result.environment))
    status = "passed" if result.passed else "failed"
    return {"version": VERSION, "kind": "bench", "status": status, **data}


def shareable(result: BenchResult) -> BenchResult:
    """Redacted as a report is. Of a variable that may be private, only the name stays.

    A name that is not in capitals is no variable, but a setting that the framework has reported.
    """
    data, setting = asdict(result), result.environment
    data["environment"]["variables"] = {
        name: value if not name.isupper() or is_relevant(name, value) else "(set)"
        for name, value in setting.variables.items()
    }
    spared = {word for pair in setting.packages.items() for word in " ".join(pair).split()}
    spared |= {word for run in result.runs for word in (run.mode, run.status)}
    return records.build(BenchResult, anonymous(data, spared | {result.request.workload}))


def write_result(result: BenchResult, path: Path) -> None:
    files.write_output(path, json.dumps(result_fields(result), indent=1) + "\n")


def read_result(path: Path) -> BenchResult:
    advice = "give a file that `envkit bench` wrote"
    data = limits.read_versioned(path, limits.RESULT, VERSION, advice=advice)
    if data.get("kind") != "bench":
        raise bad_usage(f"{path} is not a benchmark result", advice)
    with files.checking(path, advice):
        result = records.build(BenchResult, data)
        main = result.runs[0]
        times = [ms for rounds in main.rounds_ms for ms in rounds or (0,)] or [0]
        if main.status == "passed" and not all(0 < ms < math.inf for ms in times):
            raise ValueError("a time is missing, or is not above zero")
    return result


def _fingerprint(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
