"""Answer `envkit bench`'s commands, a line of JSON each, so that it can interleave its runs."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import traceback
from time import perf_counter
from typing import Any

from . import inventory, tf_setup
from .interpreter import peak_memory, usable_cores

MARK = "\x1eenvkit "


def serve(job: dict[str, Any]) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the model prints must not fill the pipe.
    bench = _Bench(job)
    for line in sys.stdin:
        command = json.loads(line)
        try:
            answer = {"value": getattr(bench, command.pop("do"))(**command)}
        except Exception as error:
            said = [str(argument) for argument in error.args] or [str(error)]
            answer = {"error": type(error).__name__, "said": said, "trace": traceback.format_exc()}
        answers.write(f"\n{MARK}{json.dumps(answer)}\n")
        answers.flush()


class _Bench:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._networks: dict[str, Any] = {}

    def greet(self) -> None:
        """The time to this answer is Python's own start, with the hooks."""

    def start(
        self, workload: str, model: str | None, shapes: list[list[int]], device: str
    ) -> dict[str, Any]:
        began = perf_counter()
        tf_setup.tensorflow(self._job)
        import tensorflow as tf

        from . import bench_files, bench_models, bench_pipeline, tf_onednn, tf_ops

        imported = perf_counter()
        gpus = tf_setup.devices(self._job)
        if device == "gpu" and not gpus:
            raise LookupError("TensorFlow sees no GPU")
        self._device = "/GPU:0" if gpus and device != "cpu" else tf_ops.CPU
        with tf.device(self._device):
            loaded = bench_files.load(model, shapes) if model else getattr(bench_models, workload)()
        ready = perf_counter()
        self._workload = loaded
        self._pipeline = bench_pipeline.Pipeline(loaded, self._device, self._job["scratch"])
        return {
            "startup": {"import": imported - began, "model": ready - imported},
            "workload": loaded.fingerprint(),
            "batch": loaded.batch,
            "has_eager": loaded.has_eager,
            "device": self._device[1:],
            "gpu": gpus[0]["name"] if self._device != tf_ops.CPU else None,
            "cores": usable_cores(),
            "settings": {"oneDNN": str(tf_onednn.in_use(self._job)), **_settings()},
            "packages": {"python": sys.version.split()[0], **inventory.versions(self._job)},
        }

    def prepare(self, mode: str, batch: int) -> float:
        """The first call's seconds, in which TensorFlow traces, compiles and tunes."""
        import tensorflow as tf

        from .tf_ops import compiled

        if mode not in self._networks:
            plain = self._workload.network
            made = {"eager": plain, "graph": tf.function(plain, autograph=False)}
            self._networks[mode] = made.get(mode) or compiled(plain)
        first: list[float] = self._pipeline.run(self._networks[mode], batch)
        self.measure(mode, batch, 0.2)
        return first[3]

    def measure(self, mode: str, batch: int, seconds: float) -> dict[str, Any]:
        import tensorflow as tf

        memory, gpu_peak = tf.config.experimental, None
        with contextlib.suppress(AttributeError, ValueError):  # Not on a CPU, nor before 2.6.
            memory.reset_memory_stats(self._device[1:])
        batches: list[list[float]] = []
        end = perf_counter() + seconds
        while not batches or perf_counter() < end:
            batches.append(self._pipeline.run(self._networks[mode], batch))
        if "GPU" in self._device:
            with contextlib.suppress(AttributeError, ValueError):
                gpu_peak = memory.get_memory_info(self._device[1:])["peak"]
        return {
            "batches": batches,
            "gpu_peak": gpu_peak,
            "host_peak": peak_memory(),
            "checked_against": self._pipeline.checked_against,
        }


def _settings() -> dict[str, str]:
    """The variables that steer speed. Those that envkit's probe sets for itself are left out."""
    steering = re.compile(
        r"(TF|XLA|OMP|MKL|KMP|ONEDNN|DNNL|CUDA|CUDNN|CUBLAS|NVIDIA_TF32)_|LD_PRELOAD"
    )
    found = {k: v for k, v in os.environ.items() if steering.match(k) and k != "CUDA_CACHE_PATH"}
    return {
        k: v.replace(sys.prefix, "{prefix}")
        for k, v in sorted(found.items())
        if not inventory.is_secret(k)
    }
