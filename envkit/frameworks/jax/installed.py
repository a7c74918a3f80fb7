"""The installed JAX: its build, read without importing it, then its import and devices."""

from __future__ import annotations

import os
import re
from typing import Any

from ...probe.inside import places
from ...probe.inside.nvidia_wheels import asked_by
from ...probe.inside.places import beside, conda_build, owned, package_folder, text_of

_PLUGIN = "xla_cuda_plugin.so"
# XLA loads these by name, at their first use. By CUDA's major version, the end of each name:
_LOADED = ("cudart", "cublasLt", "cublas", "cufft", "cusparse", "cusolver")
_ENDINGS = {"11": "11.0 11 11 10 11 11", "12": "12 12 12 11 12 11", "13": "13 13 13 12 12 12"}


def build(job: dict[str, Any]) -> dict[str, Any] | None:
    """None where there is no JAX."""
    package, jaxlib = package_folder("jax"), package_folder("jaxlib")
    # TensorFlow 2.12 asks for `jax` alone, for its converter, and that is no JAX that could run.
    if not package or (not jaxlib and package_folder("tensorflow")):
        return None
    version = re.search(r'^_?_version_* = "(.+)"', text_of(package, "version.py"), re.M)
    found: dict[str, Any] = {
        "version": version[1] if version else "0",
        "package": package,
        "cuda_build": False,
        "cuda": None,
        "cudnn": None,
        "finds_wheels": True,
        "operations_from": "0.4.7",
    }
    gpu = _plugin(package) or (jaxlib and _built_in(jaxlib))
    if not gpu:
        return found
    conda = conda_build(jaxlib, "jaxlib") if jaxlib else {}
    if conda.get("cuda"):  # conda's CPU build can be given PyPI's plugin.
        gpu.update(conda, wheels=[])
    # With no driver, JAX never opens its plugin, so that is loaded with the rest.
    plugins = [path for path in gpu["binaries"] if os.path.basename(path) == _PLUGIN]
    gpu["folders"] = [*gpu.get("folders", ()), *map(os.path.dirname, plugins)]
    gpu["libraries"] = _libraries(str(gpu["cuda"]), gpu["cudnn"]) + [_PLUGIN] * bool(plugins)
    return {**found, **gpu, "cuda_build": True, "brings_cuda": True}


def _plugin(package: str) -> dict[str, Any] | None:
    """It states the oldest CUDA and cuDNN that it runs on, and nothing else of its build."""
    plugins = beside(package, "jax_plugins", "xla_cuda*", _PLUGIN)
    records = beside(package, "jax_cuda*_plugin-*.dist-info", "METADATA")
    if not plugins or not records:
        return None
    needs, major = text_of(records[0]), re.findall(r"jax_cuda(\d*)_plugin", records[0])[-1]
    cuda = re.search(r"nvidia-cuda-runtime\S*? ?>=(\d+\.\d+)", needs)
    cudnn = re.search(r"nvidia-cudnn.*?>=(\d+\.\d+)", needs)
    return {
        "cuda": cuda[1] if cuda else f"{major}.0",
        "cudnn": cudnn and cudnn[1],
        "binaries": [*filter(os.path.isfile, plugins)],
        "wheels": asked_by(os.path.dirname(records[0]), "with-cuda"),
    }


def _built_in(jaxlib: str) -> dict[str, Any] | None:
    """Before the plugin, CUDA was in jaxlib itself, with a label such as +cuda11.cudnn86."""
    if not beside(jaxlib, "jaxlib", "cuda", "*.so"):
        return None
    records = "".join(map(os.path.basename, beside(jaxlib, "jaxlib-*-info")))
    label = re.search(r"\+(cuda(\d\d)\d?(?:\.cudnn(\d)0?(\d))?)", records)
    return {
        "built_in": jaxlib,
        "origin": label[1] if label else "",
        "cuda": label and f"{label[2]}.0",  # The label gives no more than the major version.
        "cudnn": f"{label[3]}.{label[4]}" if label and label[3] else None,
        "binaries": beside(jaxlib, "jaxlib", "xla_extension.so"),
    }


def _libraries(cuda: str, cudnn: str | None) -> list[str]:
    endings = _ENDINGS.get(cuda.partition(".")[0], "").split()
    names = [f"lib{stem}.so.{ending}" for stem, ending in zip(_LOADED, endings)]
    return names + ([f"libcudnn.so.{cudnn.partition('.')[0]}"] if cudnn else [])


def start(job: dict[str, Any]) -> dict[str, Any]:
    # Otherwise the check would take most of a card that someone else may be using.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jaxlib.version

    jax.devices()  # This starts the plugins, which load their libraries.
    return {
        "version": jax.__version__,
        "file": jax.__file__,
        "owned": owned(jax.__file__, job),
        "cuda_build": (build(job) or {}).get("cuda_build"),
        "build": {"jaxlib": jaxlib.version.__version__},
        "kept_off_gpu_by": _kept_off_gpu_by(),
    }


def _kept_off_gpu_by() -> str:
    platforms = os.environ.get("JAX_PLATFORMS", "")
    return "JAX_PLATFORMS" if platforms and not re.search("cuda|gpu", platforms) else ""


def gpu_devices() -> list[Any]:
    import jax

    try:
        return list(jax.devices("gpu"))
    except RuntimeError:
        return []


def devices(job: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": device.device_kind, "capability": getattr(device, "compute_capability", "")}
        for device in gpu_devices()
    ]


def load_library(name: str) -> str:
    return places.load_library(name, build({}) or {})
