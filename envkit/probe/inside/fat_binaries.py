"""Count the GPU kernels in a framework's libraries, from the headers of their fat binaries."""

from __future__ import annotations

import mmap
import os
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from .places import framework_part

# A pattern searches a gigabyte three times as fast as mmap's own `find`.
_MAGIC = re.compile(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)))
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ8xQ")
_PTX, _CUBIN = 1, 2
_COMPRESSED = 0x2000 | 0x8000


class Image(NamedTuple):
    kind: int
    capability: int
    size: int
    version: tuple[int, int]


def kernels(job: dict[str, Any]) -> dict[str, Any]:
    build = framework_part(job, "installed").build(job)
    paths = (build.get("binaries") or _libraries(build["package"])) if build else ()
    modules = [module for path in paths for module in _modules(path)]
    modules = _own(modules, {*(build or {}).get("compiled_for", ())}) or modules
    return {
        "modules": len(modules),
        "targets": {target: _support(modules, target) for target in job["capabilities"]},
        "cache": {
            name: os.environ.get(f"CUDA_CACHE_{name.upper()}") for name in ("maxsize", "disable")
        },
    }


def _own(modules: list[list[Image]], stated: set[int]) -> list[list[Image]]:
    """A build may have NVIDIA's libraries linked into it. Their modules are for other sets of GPUs,
    often one each, and say nothing of the framework's kernels."""
    compiled = ({i.capability for i in images if i.kind == _CUBIN} for images in modules)
    return [images for images, targets in zip(modules, compiled) if stated and targets == stated]


def _support(modules: list[list[Image]], capability: str) -> dict[str, Any]:
    wanted = int(capability.replace(".", ""))
    native, compiled, size, newest = 0, 0, 0, (0, 0)
    for images in modules:
        older = [image for image in images if image.capability <= wanted]
        ptx = [image for image in older if image.kind == _PTX]
        if any(i.kind == _CUBIN and i.capability // 10 == wanted // 10 for i in older):
            native += 1
        elif ptx:
            compiled += 1
            newest = max(newest, *(image.version for image in ptx))
            # What the driver makes is taken to be as large as the module's largest cubin.
            size += max([i.size for i in images if i.kind == _CUBIN] or [ptx[0].size])
    return {"native": native, "ptx": compiled, "cache_bytes": size, "ptx_version": newest}


def _libraries(package: str) -> set[str]:
    """Only the main libraries, which are large, hold the kernels of the common operations."""
    folders = [
        folder for folder in (package, os.path.join(package, "python")) if os.path.isdir(folder)
    ]
    paths = {os.path.realpath(os.path.join(f, name)) for f in folders for name in os.listdir(f)}
    return {path for path in paths if os.path.isfile(path) and os.path.getsize(path) > 100 << 20}


def _modules(path: str) -> Iterator[list[Image]]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = _MAGIC.search(data)
        while found:
            at = found.start()
            end = at + 16 + int.from_bytes(data[at + 8 : at + 16], "little")
            images, at = [], at + 16
            while at + _ENTRY.size <= end <= len(data):
                kind, head, size, minor, major, capability, flags, raw = _ENTRY.unpack_from(
                    data, at
                )
                if head < _ENTRY.size or at + head + size > end:
                    break
                images.append(
                    Image(kind, capability, raw if flags & _COMPRESSED else size, (major, minor))
                )
                at += head + size
            if images:
                yield images
            found = _MAGIC.search(data, at)
