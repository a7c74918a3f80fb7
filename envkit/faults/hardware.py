"""Whether this TensorFlow and this machine's processors suit each other."""

from __future__ import annotations

from envkit.faults import cures
from envkit.faults.hooks import setting
from envkit.faults.outcome import Outcome, failed, noted, passed, skipped, warned
from envkit.faults.ranges import copies, tensorflow_is_condas
from envkit.machine.model import numbers
from envkit.probe.facts import Facts
from envkit.stack.frameworks import framework_named
from envkit.stack.tables import toolkits

_LITTLE_MB = 1024


def cpu(facts: Facts) -> Outcome | None:
    """The CPU has AVX, which every TensorFlow on PyPI needs."""
    machine = facts.machine
    if not facts.get("build") or tensorflow_is_condas(facts):
        return None
    if machine.avx is False and not facts.get("tensorflow"):
        return failed(
            "cpu_lacks_avx", f"{machine.cpu or 'this CPU'} has no AVX, and TensorFlow needs it"
        )
    return (
        skipped("the system does not say")
        if machine.avx is None
        else passed("TensorFlow can run on it")
    )


def build(facts: Facts) -> Outcome | None:
    """On a machine with a GPU, TensorFlow is a CUDA build that can serve that GPU."""
    found, cards = facts.get("build"), facts.machine.visible_gpus
    if not found:
        return None if facts.build else skipped("there is no TensorFlow here")
    name = f"TensorFlow {found['version']}"
    if found["cuda_build"] and "xla" not in facts.activated:
        fix = "nothing; to judge it for a GPU elsewhere, add --compute-capability"
        return noted(
            "no_cuda",
            f"{name} has no CUDA libraries and no GPU here, so it runs on the CPU",
            fix=fix,
        )
    if found["cuda_build"]:
        return _architecture(facts) or passed(f"{name}, built for CUDA {found['cuda']}")
    if not cards:
        return passed(f"{name}, a CPU build")
    if facts.target.windows and numbers(found["version"]) >= (2, 11):
        return warned(
            "windows_native_no_gpu",
            f"{name} cannot use a GPU under native Windows",
            evidence=map(str, cards),
        )
    summary = f"{name} is a CPU build, so it leaves the GPU unused"
    if facts.target.plan:
        return noted("cpu_only_build", summary, map(str, cards), "for the GPU, create a GPU recipe")
    return warned("cpu_only_build", summary, _cuda_build(facts), map(str, cards))


def _cuda_build(facts: Facts) -> str:
    version, found = facts.get("build")["version"], copies(facts, "tensorflow")
    if tensorflow_is_condas(facts):
        swap = cures.conda(facts, f"tensorflow={version}=cuda*")
    else:
        remove = cures.pip(
            facts, "uninstall", *[copy["name"] for copy in found] or ["tensorflow-cpu"]
        )
        swap = f"{remove} and {cures.pip(facts, 'install', f'tensorflow=={version}')}"
    return f"activate it and run {swap}, then {cures.repair_command(facts)}"


def _architecture(facts: Facts) -> Outcome | None:
    found = facts.get("build")
    release, major = (
        framework_named("tensorflow").release_of(found["version"]),
        numbers(found["cuda"] or "0")[0],
    )
    newest = max(
        (t.capabilities[1] for t in toolkits() if numbers(t.cuda)[0] == major),
        key=numbers,
        default="7.5" if major == 10 else "99",
    )
    for card in facts.machine.visible_gpus:
        if numbers(card.compute_capability) > numbers(newest):
            return failed("gpu_arch_unsupported", f"{card}: CUDA {major} covers {newest} and older")
        if (
            release
            and release.cuda == found["cuda"]
            and release.support(card.compute_capability) == "unsupported"
        ):
            return failed(
                "gpu_arch_unsupported",
                f"{card}: TensorFlow {release.series} needs {release.kernels[0]} or newer",
            )
    return None


def availability(facts: Facts) -> Outcome | None:
    """The GPUs are not hidden by CUDA_VISIBLE_DEVICES, and have memory to spare."""
    machine = facts.machine
    if machine.all_hidden or (machine.gpus and not machine.visible_gpus):
        summary = f"CUDA_VISIBLE_DEVICES={machine.visible_devices} hides every GPU"
        lines = setting(facts, "CUDA_VISIBLE_DEVICES")
        fix = (
            f"take it out of {lines[-1][0]}"
            if lines
            else f"run {cures.set_variable(facts, 'CUDA_VISIBLE_DEVICES', None)}"
        )
        if not machine.gpus:
            return noted("cuda_hidden", f"{summary}, though none was found here", fix=fix)
        return warned(
            "cuda_hidden", summary, f"unless that is meant, {fix}", map(str, machine.gpus)
        )
    known = [card for card in machine.visible_gpus if card.free_memory_mb is not None]
    evidence = [f"{card.name}: {card.free_memory_mb:,} MiB free" for card in known]
    if any(
        (card.free_memory_mb or 0) < min(_LITTLE_MB, (card.memory_mb or 0) / 4) for card in known
    ):
        fix = "end the other processes that nvidia-smi lists, such as a notebook that was left open"
        return warned("gpu_out_of_memory", "a GPU has almost no free memory", fix, evidence)
    return passed("visible, with memory to spare", evidence) if known else None
