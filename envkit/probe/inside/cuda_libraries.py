"""Load each CUDA library as the framework does, and ask it for its version."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import sys
from typing import Any

from .places import framework_part, owned

_BY_PROPERTY = ("cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse", "cudnn")
_VERSION_MISMATCH = (14, 1002)  # In cuDNN 8, and in 9.
_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"


def libraries(job: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, dict[str, Any]] = {}
    for name in job["libraries"]:
        print(f"loading {name}", file=sys.stderr, flush=True)  # After a crash, this says which.
        beside = [f["path"] for n, f in found.items() if _stem(n) == "cudnn" and "path" in f]
        found[name] = _describe(name, beside, job)
    if "zlibwapi.dll" not in found and any(map(_names_zlibwapi, found.values())):
        found["zlibwapi.dll"] = _describe("zlibwapi.dll", [], job)
    # A part of the newest cuDNN links the driver itself, so it cannot load where there is none.
    waiting = [name for name in found if found[name].get("error", "").startswith(f"{_DRIVER}: ")]
    driver = _describe(_DRIVER, [], job)
    return {
        "found": {name: library for name, library in found.items() if name not in waiting},
        "need_the_driver": waiting,
        "driver": driver,
        "driver_refusal": _refusal(loaded(driver["path"])[0]) if "path" in driver else "",
    }


def _refusal(driver: ctypes.CDLL) -> str:
    """A framework only says that it sees no GPU. The driver says why."""
    code = driver.cuInit(0) if hasattr(driver, "cuInit") else 0
    if not code:
        return ""
    words = ctypes.c_char_p()
    driver.cuGetErrorString(code, ctypes.byref(words))
    return f"cuInit returned {code}" + (f": {words.value.decode()}" if words.value else "")


def _names_zlibwapi(library: dict[str, Any]) -> bool:
    """Some releases of cuDNN 8 for Windows load it at the first convolution, and none ships it."""
    if os.name != "nt" or library["stem"] != "cudnn_cnn_infer" or "path" not in library:
        return False
    with open(library["path"], "rb") as file, mmap.mmap(
        file.fileno(), 0, access=mmap.ACCESS_READ
    ) as data:
        return data.find(b"zlibwapi.dll") >= 0


def _stem(name: str) -> str:
    """A wheel's own copy of a library has a hash in its name."""
    return re.sub(r"^lib|(64_[\d_]+|-[0-9a-f]{8})?\.(so|dll).*", "", name)


def _describe(name: str, cudnn: list[str], job: dict[str, Any]) -> dict[str, Any]:
    stem = _stem(name)
    # On Linux, cuDNN also finds its own parts beside itself.
    near = [os.path.join(os.path.dirname(path), name) for path in cudnn]
    near = [path for path in near if stem.startswith("cudnn_") and os.name == "posix"]
    errors = []
    for candidate in (name, *near):
        try:
            known_as = framework_part(job, "installed").load_library(candidate)
        except Exception as error:
            errors.append(str(error))
            continue
        library, path = loaded(known_as)
        facts = {"path": path, "owned": owned(path, job), "stem": stem}
        return {**facts, "version": _version(stem, library, path), **_cudnn_facts(stem, library)}
    return {"error": errors[0], "stem": stem}


def loaded(name: str) -> tuple[ctypes.CDLL, str]:
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.GetModuleHandleW.restype = ctypes.c_void_p
        handle = kernel.GetModuleHandleW(name)
        path = ctypes.create_unicode_buffer(32768)
        kernel.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
        return ctypes.CDLL(name, handle=handle), path.value
    else:
        library = ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
        # The handle is glibc's link_map, whose second field is the file's path.
        link_map = ctypes.cast(library._handle, ctypes.POINTER(ctypes.c_char_p))
        return library, os.path.normpath(os.fsdecode(link_map[1]))


def _ask(library: ctypes.CDLL, function: str, *arguments: int, count: int = 1) -> list[int]:
    """The numbers that a function writes out; none if it is absent or fails."""
    answers = [ctypes.c_int() for _ in range(count)]
    call = getattr(library, function, None)
    if call is None or call(*arguments, *map(ctypes.byref, answers)) != 0:
        return []
    return [answer.value for answer in answers]


def _cuda_number(number: int) -> list[int]:
    return [number // 1000, number % 1000 // 10]


def _version(stem: str, library: ctypes.CDLL, path: str) -> str | None:
    parts: list[int] = []
    if stem == "cudnn":
        number = library.cudnnGetVersion()
        major, rest = divmod(number, 10000 if number >= 90000 else 1000)
        parts = [major, *divmod(rest, 100)]
    elif stem in _BY_PROPERTY:
        parts = [n for part in range(3) for n in _ask(library, f"{stem}GetProperty", part)]
    elif stem == "nvJitLink":
        parts = _ask(library, "nvJitLinkVersion", count=2)
    elif stem in ("cudart", "cuda", "nvcuda"):
        function = "cudaRuntimeGetVersion" if stem == "cudart" else "cuDriverGetVersion"
        parts = [n for number in _ask(library, function) for n in _cuda_number(number)]
    if parts:
        return ".".join(map(str, parts))
    # CUDA 11's runtime does not answer without a driver, and cuDNN's parts have no such call.
    in_name = re.search(r"\.so\.(\d+\.\d+\.[\d.]+)$", os.path.realpath(path))
    return in_name[1] if in_name and stem not in ("cuda", "nvcuda") else None


def _cudnn_facts(stem: str, library: ctypes.CDLL) -> dict[str, Any]:
    if not stem.startswith("cudnn"):
        return {}
    if stem == "cudnn":
        return {"for_cuda": "{}.{}".format(*_cuda_number(library.cudnnGetCudartVersion()))}
    # Each part compares its version with those of the parts that it needs.
    check = getattr(library, f"cudnn{stem[6:].title().replace('_', '')}VersionCheck", None)
    return {"mixed": check is not None and check() in _VERSION_MISMATCH}
