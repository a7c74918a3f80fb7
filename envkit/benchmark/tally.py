"""Turn the timed batches of one run into its figures."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal

from envkit.benchmark.result import STAGES, Run
from envkit.benchmark.stats import percentile

_INFERENCE = STAGES.index("inference")


@dataclass
class Tally:
    mode: str
    batch: int
    status: Literal["passed", "failed", "skipped"] = "passed"
    reason: str = ""
    first_call: float = 0.0
    gpu_peak: int = 0
    batches: list[list[float]] = field(default_factory=list)
    rounds: list[list[float]] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(map(sum, self.batches))

    def begin_process(self, first_call: float) -> None:
        self.first_call = self.first_call or first_call
        self.rounds.append([])

    def add(self, answer: dict[str, Any]) -> None:
        self.batches += answer["batches"]
        self.rounds[-1].append(_ms(median(map(sum, answer["batches"]))))
        self.gpu_peak = max(self.gpu_peak, answer["gpu_peak"] or 0)

    def run(self) -> Run:
        if self.status != "passed":  # The speed of a wrong result is no figure.
            return Run(self.mode, self.batch, self.status, self.reason)
        totals, stages = [*map(sum, self.batches)], [*zip(*self.batches, strict=True)]
        frames = self.batch * len(totals)
        return Run(
            self.mode,
            self.batch,
            "passed",
            first_call_seconds=round(self.first_call, 4),
            compile_seconds=round(max(0, self.first_call - median(stages[_INFERENCE])), 4),
            frames_per_second=round(frames / sum(totals), 4),
            inference_frames_per_second=round(frames / sum(stages[_INFERENCE]), 4),
            median_ms=_ms(median(totals)),
            p95_ms=_ms(percentile(totals, 0.95)),
            spread=round((percentile(totals, 0.75) - percentile(totals, 0.25)) / median(totals), 4),
            stages_ms={
                name: _ms(median(times)) for name, times in zip(STAGES, stages, strict=True)
            },
            batches=len(totals),
            gpu_peak_mb=self.gpu_peak / 2**20 or None,
            rounds_ms=tuple(tuple(rounds) for rounds in self.rounds if rounds),
        )


def _ms(seconds: float) -> float:
    return round(1000 * seconds, 4)
