"""JAX's operations, for `compute`. XLA compiles every one of them."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from ...probe.inside import cases
from .installed import gpu_devices

CPU = "/CPU:0"


def gpus() -> list[str]:
    return [f"/GPU:{index}" for index in range(len(gpu_devices()))]


def execute(device: str, case: cases.Case) -> Any:
    kind, _, index = device[1:].partition(":")
    placed = jax.device_put(case.inputs, jax.devices(kind.lower())[int(index)])
    return jax.jit(case.function)(*placed)


def fetch(array: Any) -> tuple[Any, str]:
    [device] = array.devices()
    index = jax.devices(device.platform).index(device)
    return np.asarray(array), f"{device.platform.upper()}:{index}"


def wait_for(results: list[Any]) -> list[str]:
    """The devices of the arrays among them."""
    arrays = [result.block_until_ready() for result in results if isinstance(result, jax.Array)]
    return [f"{d.platform.upper()}:{d.id}" for array in arrays for d in array.devices()]


def uses_gpu(run: cases.Function) -> bool:
    """By whether it takes GPU memory. An allocator that does not count cannot tell."""

    def counts() -> list[int | None]:
        return [(device.memory_stats() or {}).get("num_allocs") for device in gpu_devices()]

    before = counts()
    run()
    return None in before or counts() != before


def compiled_cases(*, on_gpu: bool) -> list[cases.Case]:
    linked = cases.sin_plus_erf("sin and erf", lambda x: jax.numpy.sin(x) + jax.lax.erf(x))
    # JAX has no int64 unless the application asks for it.
    return [*cases.remainders(jax.numpy.mod, "int32"), linked]


def multiply(left: Any, right: Any) -> Any:
    """In complex numbers: on recent cards, XLA multiplies real ones by itself, without cuBLAS."""
    return (left.astype("complex64") @ right.astype("complex64")).real


def convolve(images: Any, kernel: Any, order: str = "NHWC") -> Any:
    return jax.lax.conv_general_dilated(
        images, kernel, (1, 1), "VALID", dimension_numbers=(order, "HWIO", order)
    )


def convolve_and_pool(images: Any, kernel: Any) -> Any:
    maps, window = convolve(images, kernel, "NCHW"), (1, 1, 2, 2)
    return jax.lax.reduce_window(maps, -np.inf, jax.lax.max, window, window, "VALID")
