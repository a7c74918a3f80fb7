from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from envkit.faults.model import check
from envkit.faults.outcome import Outcome, failed, passed, skipped, warned
from envkit.faults.symptoms import fault_in
from envkit.faults.xla.checks import needed_from
from envkit.probe import steps
from envkit.probe.facts import Fact, Facts
from envkit.probe.records import Libdevice, Ptxas, RehearsedOperation

# Only a compiler's own error is the environment's fault. Any other may be the stand-in's.
_COMPILER = re.compile(
    r"JIT compilation failed|libdevice|bitcode|ptxas|nvlink|nvJitLink|NVRTC|LLVM (Fatal )?ERROR"
    r"|PTX compilation",
    re.IGNORECASE,
)
_FATAL_LINE = re.compile(r"^(?:LLVM ERROR|.*LLVM Fatal Error|F\d{4} |\S+ \S+ F ).*", re.MULTILINE)
_PREAMBLE = re.compile(r"\{\{function_node .*?\}\} |^\w+Error: |^.*?\.cc:\d+\] ")
_NO_GPU_KERNEL = re.compile(r"Could not (satisfy device|find device)|No (registered|OpKernel)")
_IN_A_SHELL = re.compile(r"`ptxas` failed with error code (2|127)\b")
_SHELL_SIGNS = re.compile(r"""[\s&;()<>|$`'"]""")
_PARTS = {"mod": "FloorMod", "xla": "An XLA function", "script": "The smoke script"}
_FAULTS = "libdevice_missing ptxas_missing ptxas_too_old gpu_arch_unsupported jit_failed"


@dataclass(frozen=True)
class _Tried:
    operation: RehearsedOperation
    capability: str
    from_script: bool

    @property
    def is_compilers_error(self) -> bool:
        return bool(_COMPILER.search(self.operation.error or ""))

    def __str__(self) -> str:
        return f"{self.operation.name} for {self.capability}: {self.operation.error}"


def _not_run(facts: Facts) -> Outcome:
    loaded = facts.get(steps.LIBRARIES)
    missing = loaded and any(each.error for each in loaded.found.values())
    if not facts.imported or missing or facts.failed(steps.LIBRARIES):
        return skipped("an earlier check failed")
    fact = facts.activated[steps.REHEARSAL.name]
    lines = (fact.error or "").strip().splitlines()
    why = f"Python {fact.ending}" if fact.ending else "".join(lines[-1:])[:200]
    return _unproved(
        f"this test could not start, which does not mean that the environment is faulty: {why}",
        lines,
    )


@check(
    355,
    steps.REHEARSAL,
    faults=f"{_FAULTS} cuda_library_missing temp_folder_misread",
    on_error=_not_run,
)
def rehearsal(facts: Facts) -> Outcome:
    """Where there is no GPU to run on, the framework's own compiler builds for each target."""
    parts = {name: fact for name, fact in facts.activated.items() if name.startswith("rehearse ")}
    tried = [each for name, fact in parts.items() for each in _tried(name, fact)]
    seconds = sum(fact.seconds for fact in (facts.activated[steps.REHEARSAL.name], *parts.values()))
    outcome = _failure(facts, tried) or _borrowed(facts, parts) or _verdict(facts, tried)
    return replace(outcome, seconds=seconds)


def _tried(name: str, fact: Fact) -> Iterator[_Tried]:
    _, part, capability = name.split()
    found = fact.typed(steps.rehearsal_of(part))
    operations = found.operations if found else ()
    if fact.error is not None:
        # What a process printed before it crashed may be a harmless warning.
        last = "".join(fact.error.strip().splitlines()[-1:])
        fatal = _FATAL_LINE.findall(fact.error)[:1] or [f"Python {fact.ending}"]
        operations = (
            RehearsedOperation(_PARTS.get(part, part), (fatal[0] if fact.ending else last)[-600:]),
        )
    return (_Tried(each, capability, part == "script") for each in operations)


def _failure(facts: Facts, tried: Sequence[_Tried]) -> Outcome | None:
    xla = facts.get(steps.XLA)
    if errors := [each for each in tried if each.is_compilers_error]:
        if misread := _misread_prefix(facts, errors):
            return misread
        first, text = errors[0], str(errors[0].operation.error)
        said = _PREAMBLE.sub("", text)[:240]
        summary = (
            f"{first.operation.name} does not compile for compute capability "
            f"{first.capability}: {said}"
        )
        fault, lines = _fault_of(text), [*map(str, errors)]
    elif raw := [each for each in tried if "ptx" in each.operation.modules]:
        summary = (
            f"ptxas built no code for compute capability {raw[0].capability}, and left the work "
            "to the driver"
        )
        refused = xla and any(xla.ptxas.errors.values())
        fault = "ptxas_too_old" if refused else "ptxas_missing"
        lines = [f"{each.operation.name} for {each.capability} came as PTX" for each in raw]
    else:
        return None
    needs_it = "2.11" if fault.startswith("ptxas") else "2.9"
    if fault == "ptxas_missing" and xla and xla.misread_temp:
        fault = "temp_folder_misread"
    return needed_from(needs_it, facts, _as_symptom(failed(fault, summary), lines))


def _misread_prefix(facts: Facts, errors: Sequence[_Tried]) -> Outcome | None:
    """Triton 3.1 gives a shell the path of ptxas with no quotes. The rest of PyTorch works."""
    prefix = str(facts.target.prefix)
    if not _SHELL_SIGNS.search(prefix) or not all(_IN_A_SHELL.search(str(e)) for e in errors):
        return None
    summary = "torch.compile will fail on a GPU, because this Triton misreads the folder's path"
    fix = "if you use it, create the environment in a folder with no spaces or symbols in its path"
    return warned("jit_failed", summary, fix, map(str, errors))


def _fault_of(error: str) -> str:
    if "does not support target" in error:
        return "gpu_arch_unsupported"
    if (known := fault_in(error)) in _FAULTS.split():
        return str(known)
    return "libdevice_missing" if "libdevice" in error else "jit_failed"


def _borrowed(facts: Facts, parts: dict[str, Fact]) -> Outcome | None:
    """An environment that envkit made owns its CUDA."""
    if not facts.target.plan:
        return None
    results = filter(None, (fact.typed(steps.rehearsal_of("")) for fact in parts.values()))
    outside = {path: "cuda_library_missing" for result in results for path in result.outside}
    if xla := facts.get(steps.XLA):
        tools: dict[str, Libdevice | Ptxas]
        tools = {"libdevice_missing": xla.libdevice, "ptxas_missing": xla.ptxas}
        outside |= {t.path: fault for fault, t in tools.items() if t.path and not t.owned}
    for path, fault in outside.items():
        summary = f"it would compile with {path}, from outside the environment"
        return _as_symptom(failed(fault, summary), [*outside])
    return None


def _verdict(facts: Facts, tried: Sequence[_Tried]) -> Outcome:
    left = [each for each in tried if each.operation.error is not None]
    left = [each for each in left if not _NO_GPU_KERNEL.search(str(each.operation.error))]
    lines = [f"not rehearsed: {each}"[:300] for each in left]
    done = [each for each in tried if each.operation.error is None]
    own = _names([each for each in done if not each.from_script])
    if not own or any(not each.from_script for each in left):
        why = next((str(each)[:200] for each in left if not each.from_script), "nothing compiled")
        return _unproved(
            f"this test stopped early, which does not mean that the environment is faulty: {why}",
            lines,
        )
    cards = [*dict.fromkeys(each.capability for each in done)]
    by_card = [
        {e.operation.name for e in done if e.from_script and e.capability == c} for c in cards
    ]
    count, what = len(set.intersection(*by_card)), ", ".join(own)
    if count:
        owner = facts.target.title or (facts.target.name if facts.target.plan else "A test model")
        what = f"{owner}'s {count} GPU operation{'s' * (count > 1)}"
    verb = "was" if (count or len(own)) == 1 else "were"
    summary = f"{what} {verb} compiled for compute capability {' and '.join(cards)}, but not run"
    lost = any(each.operation.name == _PARTS["script"] for each in left)
    if left and not lost:
        summary += f"; {len(_names(left))} more could not be tried"
    evidence = [f"envkit's own: {', '.join(own)}"]
    if count:
        script = [each for each in done if each.from_script]
        evidence.append(f"the smoke script's: {', '.join(_names(script))}")
    if fresh := _names([each for each in done if "cubin" in each.operation.modules]):
        evidence.append(f"ptxas ran for {', '.join(fresh)}; the rest come ready with {facts.title}")
    outcome = passed(summary, [*evidence, *lines])
    if lost:
        return replace(outcome, not_proved="that the smoke script's operations compile for a GPU.")
    return outcome


def _names(tried: Sequence[_Tried]) -> list[str]:
    return [*dict.fromkeys(each.operation.name for each in tried)]


def _as_symptom(outcome: Outcome, evidence: Sequence[str]) -> Outcome:
    return replace(outcome, evidence=tuple(evidence[:20]), symptom=True)


def _unproved(reason: str, evidence: Sequence[str]) -> Outcome:
    return replace(skipped(reason), evidence=tuple(line[:500] for line in evidence[-20:]))
