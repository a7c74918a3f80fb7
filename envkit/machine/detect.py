"""Build the record of this machine, or of one that the user describes."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from envkit.machine.host import host_platform, host_system, nvidia_cards
from envkit.machine.model import Gpu, Machine, parse_capabilities, parse_driver
from envkit.machine.platforms import parse_platform
from envkit.system import files, process

_VISIBLE, _ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"


def detect_machine() -> Machine:
    """Read this machine."""
    return detect_while(lambda: None)


def detect_while(meanwhile: Callable[[], object]) -> Machine:
    """`meanwhile` is called while the driver is asked, which takes a process of its own."""
    answer = _ask_nvml(meanwhile)
    indexes = [gpu.pop("index") for gpu in answer["gpus"]]
    cards = {index: Gpu(**files.frozen(gpu)) for index, gpu in zip(indexes, answer["gpus"])}
    fault, problem = _driver_fault(answer)
    machine = replace(
        host_system(),
        driver=answer.get("driver"),
        driver_cuda=answer.get("cuda"),
        driver_fault=fault,
        driver_problem=problem,
    )
    return _with_cards(machine, os.environ, cards, answer.get("count", 0))


def seen_through(machine: Machine, variables: Mapping[str, str]) -> Machine:
    """The machine as a process sees it whose choice of cards a hook may have changed."""
    before = {_VISIBLE: machine.visible_devices, _ORDER: os.environ.get(_ORDER)}
    if machine.described or all(variables.get(name) == before[name] for name in before):
        return machine
    return _with_cards(machine, variables, dict(enumerate(machine.gpus)), len(machine.gpus))


def _with_cards(
    machine: Machine, variables: Mapping[str, str], cards: dict[int, Gpu], count: int
) -> Machine:
    """NVML numbers the cards by bus, and CUDA the fastest first, so CUDA is asked about numbers."""
    setting, offered = variables.get(_VISIBLE), {}
    if count > 1 and any(word.isdecimal() for word in _selected(setting or "")):
        offered = _ask_cuda(setting, variables.get(_ORDER))
    shown = {index for index, gpu in cards.items() if gpu.uuid in offered}
    shown = shown or visible_indexes(setting, cards, count)
    return replace(
        machine,
        gpus=tuple(replace(gpu, hidden=index not in shown) for index, gpu in cards.items()),
        all_hidden=setting is not None and not _selected(setting),
        visible_devices=setting,
    )


def with_load(machine: Machine) -> Machine:
    """The machine with its busy cards marked. An install is long enough for that to change."""
    if machine.described or not machine.visible_gpus:
        return machine
    free = {gpu["uuid"]: gpu["free_memory_mb"] for gpu in _ask_nvml()["gpus"]}
    refusals = _ask_cuda(machine.visible_devices, os.environ.get(_ORDER), "open")

    def marked(gpu: Gpu) -> Gpu:
        gpu = replace(gpu, free_memory_mb=free.get(gpu.uuid, gpu.free_memory_mb))
        full = gpu.is_full and not gpu.mig  # What other slices hold says nothing of this one.
        little = f"only {gpu.free_memory_mb:,} MiB of its memory is free" if full else ""
        return replace(gpu, busy=little or refusals.get(gpu.uuid, ""))

    return replace(machine, gpus=tuple(gpu if gpu.hidden else marked(gpu) for gpu in machine.gpus))


def only_free_gpus(machine: Machine) -> str | None:
    """The value of CUDA_VISIBLE_DEVICES that hides the busy cards too. None if none is busy."""
    if machine.free_gpus == machine.visible_gpus:
        return None
    chosen = _selected(machine.visible_devices or "")

    def word(gpu: Gpu) -> str:
        slices = gpu.mig or ()
        asked = (each for each in slices if each.startswith(tuple(chosen)))
        return next(asked, slices[0] if slices else gpu.uuid)

    return ",".join(map(word, machine.free_gpus)) or "-1"


def describe_machine(
    platform: str | None = None,
    driver: str | None = None,
    compute_capabilities: Iterable[str] = (),
) -> Machine:
    """Describe another machine. This one's driver and GPUs are never mixed in."""
    platform = parse_platform(platform) if platform else host_platform()
    base = host_system() if platform == host_platform() else Machine(platform)
    texts = list(compute_capabilities)
    capabilities = parse_capabilities(texts) if texts else ()
    return replace(
        base,
        driver=None if driver is None else parse_driver(driver),
        gpus=tuple(Gpu("the described GPU", capability) for capability in capabilities),
        described=True,
    )


def visible_indexes(setting: str | None, cards: Mapping[int, Gpu], count: int) -> set[int]:
    """What CUDA_VISIBLE_DEVICES lets through, with its numbers read in NVML's order.

    `count` includes cards that are closed to us.
    """
    if setting is None:
        return set(cards)
    shown = set()
    for word in _selected(setting):
        if word.isdecimal():
            named = [int(word)] if int(word) < count else []
        else:
            card = word.replace("MIG-", "").partition("/")[0]  # As in MIG-GPU-8932f937/1/0.
            named = [
                index
                for index, gpu in cards.items()
                if gpu.uuid.startswith(card) or any(s.startswith(word) for s in gpu.mig or ())
            ]
        if not named:
            break
        shown.update(named)
    return shown


def _selected(setting: str) -> list[str]:
    """The cards that CUDA_VISIBLE_DEVICES names, read as the driver reads them.

    The first entry decides between numbers and UUIDs, and reading stops at one of another kind.
    What follows a number is ignored, so `0;1` is card 0. A card that is named twice hides them all.
    """
    words = [word.strip() for word in setting.split(",")]
    if words[0].startswith(("GPU-", "MIG-")):
        named = takewhile(lambda word: word.startswith(("GPU-", "MIG-")), words)
        cards = [word.lower().replace("gpu-", "GPU-").replace("mig-", "MIG-") for word in named]
    else:
        starts = takewhile(bool, (re.match(r"\+?[0-9]+", word) for word in words))
        cards = [str(int(start[0])) for start in starts if start]
    return cards if len({*cards}) == len(cards) else []


def _ask_nvml(meanwhile: Callable[[], object] = lambda: None) -> dict[str, Any]:
    command = process.own_module("envkit.machine.nvml")
    finished = process.run(command, timeout=30, meanwhile=meanwhile)
    try:
        return dict(json.loads(finished.output.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        return {"gpus": [], "problem": "broken", "message": f"the query {finished.ending}"}


def _ask_cuda(setting: str | None, order: str | None, *arguments: str) -> dict[str, str]:
    """Empty if CUDA does not answer."""
    given = {**os.environ, _VISIBLE: setting, _ORDER: order}
    env = {name: value for name, value in given.items() if value is not None}
    command = [*process.own_module("envkit.machine.cuda"), *arguments]
    try:
        return dict(json.loads(process.run(command, timeout=60, env=env).output.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        return {}


def _driver_fault(answer: dict[str, Any]) -> tuple[str | None, str]:
    problem = answer.get("problem")
    if problem == "mismatch":
        return "driver_library_mismatch", "the NVIDIA driver's library and kernel module differ"
    if problem == "broken":
        return "driver_broken", f"the NVIDIA driver does not answer ({answer['message']})"
    # A driver that answers and shows no card is keeping the cards for other jobs.
    if problem == "absent" and nvidia_cards():
        return "driver_missing", "there is an NVIDIA card, but no working driver for it"
    return None, ""
