from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from envkit.faults import cures
from envkit.faults.cuda.wheels import (
    asked_wheels,
    fault_for,
    faulty_wheels,
    holds_the_compiler,
    is_optional,
    is_too_old,
    restored,
    stops_the_start,
)
from envkit.faults.framework.builds import affected, by_subject, conda_record, pypi_row
from envkit.faults.framework.changes import cure_by, to_fitting_build
from envkit.faults.model import check, cure
from envkit.faults.outcome import RECREATE, Outcome, failed, noted, passed, skipped, warned
from envkit.faults.packages.ranges import is_condas
from envkit.faults.symptoms import step_failure
from envkit.machine.model import numbers, same_major_at_least
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Libraries, NvidiaWheel


@check(
    76,
    steps.PACKAGES,
    faults="cuda_library_missing cuda_version_mismatch cudnn_version_mismatch",
    each_framework=True,
)
def nvidia_wheels(facts: Facts) -> Outcome | None:
    """NVIDIA's wheels that PyTorch or JAX asks for are there, in range, and not overwritten."""
    if not (faulty := faulty_wheels(facts)):
        there = [wheel for wheel in asked_wheels(facts) if wheel.version]
        return (
            passed(f"all {len(there)} of NVIDIA's packages are complete, in versions that fit")
            if there
            else None
        )
    worst = _worst(facts, faulty)
    fatal, fault = _is_fatal(facts, worst), fault_for(worst)
    what = "not start" if stops_the_start(facts, worst) else "fail on a GPU"
    summary = f"{affected(facts)} {'will' if fatal else 'may'} {what}, because {_cause(worst)}"
    evidence = [f"{facts.title} needs {w.name}{w.wanted}: {_found(w)}" for w in faulty]
    return (failed if fatal else warned)(fault, summary, evidence=evidence)


def _worst(facts: Facts, faulty: Sequence[NvidiaWheel]) -> NvidiaWheel:
    return max(faulty, key=lambda w: (stops_the_start(facts, w), _is_fatal(facts, w)))


def _is_fatal(facts: Facts, wheel: NvidiaWheel) -> bool:
    """A copy from elsewhere may serve in its place, which only loading shows."""
    if stops_the_start(facts, wheel):
        return True
    if is_optional(facts, wheel) or (wheel.version and not wheel.lost and not is_too_old(wheel)):
        return False
    loaded = facts.get(steps.LIBRARIES)
    if not loaded or any(library.error is not None for library in loaded.found.values()):
        return True
    return bool(
        wheel.overwritten_by or _mismatch(facts, loaded, facts.build.cuda if facts.build else None)
    )


def _cause(wheel: NvidiaWheel) -> str:
    if wheel.overwritten_by:
        return f"{wheel.overwritten_by} has overwritten the files of {wheel.name}"
    if wheel.lost:
        return f"files of {wheel.name} are missing or damaged"
    if not wheel.version:
        return f"{wheel.name} is not installed"
    floor = min(map(numbers, wheel.wanted.split(",")))
    age = "old" if numbers(wheel.version) < floor else "new"
    return f"{wheel.name} {wheel.version} is too {age} for it"


def _found(wheel: NvidiaWheel) -> str:
    if not wheel.version:
        return "it is not installed"
    more = f" and {len(wheel.lost) - 1} more" if wheel.lost[1:] else ""
    lost = f", without its own {wheel.lost[0]}{more}" if wheel.lost else ""
    return f"{wheel.version} is installed{lost}"


def _on_the_cpu(facts: Facts, cause: str) -> str:
    """XLA's frameworks go on without the GPU, where others raise an error."""
    is_xla = facts.framework and facts.framework.xla
    what = "run without your GPU" if is_xla else "fail on a GPU"
    return f"{affected(facts)} will {what}, because {cause}"


def _on_a_gpu(facts: Facts, cause: str, verb: str = "will") -> str:
    return f"{affected(facts)} {verb} fail on a GPU, because {cause}"


def _missing(facts: Facts, names: Sequence[str], how: str) -> str:
    if all("cudnn" in name for name in names):
        return _on_the_cpu(facts, f"cuDNN {how}")
    return _on_the_cpu(facts, f"{names[0] if len(names) == 1 else 'CUDA'} {how}")


def _not_loaded(facts: Facts) -> Outcome:
    fact = facts.activated[steps.LIBRARIES.name]
    outcome = step_failure(fact, "cuda_libraries_failed", "loading the CUDA libraries")
    cause = (
        "the last library above is damaged, or its build is faulty. Install it again, and if that "
        f"does not help, pin another release of {facts.title}"
    )
    return replace(outcome, likely_cause=cause) if fact.ending else outcome


@check(
    270,
    steps.LIBRARIES,
    faults="cuda_library_missing cuda_version_mismatch cudnn_version_mismatch zlibwapi_missing "
    "system_cuda",
    on_error=_not_loaded,
)
def cuda_libraries(facts: Facts) -> Outcome:
    """Every CUDA library that the framework wants loads, in a version that suits its build."""
    loaded, title = facts[steps.LIBRARIES], facts.title
    found, built = loaded.found, facts.build.cuda if facts.build else None
    if not found:
        return skipped(f"this build of {title} names no CUDA library that it loads")
    if missing := [name for name, library in found.items() if library.error is not None]:
        fault = "zlibwapi_missing" if "zlibwapi.dll" in missing else "cuda_library_missing"
        evidence = [f"{title} cannot load {', '.join(missing)}"]
        errors = {name: str(found[name].error) for name in reversed(missing)}
        # Many libraries that are simply absent would each say the same.
        evidence += sorted({e.removeprefix(name): e for name, e in errors.items()}.values())
        files = facts.get(steps.LIBRARY_FILES) or {}
        absent = all(
            name in files and not (files[name].found or files[name].inside) for name in missing
        )
        summary = _missing(facts, missing, "is not installed" if absent else "cannot be loaded")
        return _after_wheels(facts, failed(fault, summary, evidence=evidence))
    evidence = [f"{name}: {lib.version or 'loads'}, {lib.path}" for name, lib in found.items()]
    outside = [library.path for library in found.values() if not library.owned]
    if mismatch := _mismatch(facts, loaded, built):
        return _after_wheels(facts, mismatch)
    if outside and facts.target.plan:
        summary = (
            f"{affected(facts)} will not find the GPU on a machine without its own CUDA, "
            "because it loads "
            f"{', '.join(outside)}, from outside the environment"
        )
        return _after_wheels(facts, failed("cuda_library_missing", summary, evidence=evidence))
    if doubt := _doubt(facts, loaded, built):
        return _after_wheels(facts, doubt)
    named = {"CUDA": loaded.version_of("cudart"), "cuDNN": loaded.version_of("cudnn")}
    versions = ", ".join(f"{name} {version}" for name, version in named.items() if version)
    more = f"; {versions}" if versions else ""
    if waiting := loaded.need_the_driver:
        more += f"; not loaded, because there is no driver: {', '.join(waiting)}"
    if outside:
        summary = (
            f"{len(outside)} of {len(found)} GPU libraries load from outside the environment{more}"
        )
        return noted("system_cuda", summary, evidence)
    return passed(f"all {len(found)} GPU libraries load from the environment{more}", evidence)


@check(
    280,
    steps.LIBRARY_FILES,
    faults="cuda_library_missing cudnn_version_mismatch",
    doing="looking for the CUDA libraries",
)
def cuda_files(facts: Facts) -> Outcome | None:
    """Where they have not been loaded, the CUDA libraries are there, with a fitting cuDNN."""
    found = facts[steps.LIBRARY_FILES]
    if facts.get(steps.LIBRARIES) or not found:
        return None
    if missing := [name for name, at in found.items() if not at.found and not at.inside]:
        summary = _missing(facts, missing, "is not installed")
        needs = f"{facts.title} {facts.version} needs {', '.join(missing)}, and finds none"
        return _after_wheels(facts, failed("cuda_library_missing", summary, evidence=[needs]))
    for at in found.values():
        if wrong := wrong_cudnn(facts, at.version, [str(at.found or at.inside)]):
            return _after_wheels(facts, wrong)
    # cuDNN finds its own parts, and conda's builds have the environment's lib folder built in.
    hidden = [str(at.inside) for name, at in found.items() if not at.found and "cudnn_" not in name]
    if hidden and not is_condas(facts, facts.framework):
        summary = (
            f"{affected(facts)} may run without your GPU, because {len(hidden)} CUDA libraries are "
            "in the environment, but not on the library path"
        )
        return warned("cuda_library_missing", summary, evidence=hidden)
    return passed(
        f"all {len(found)} GPU libraries are there, but loading them was not tried",
        [str(at.found or at.inside) for at in found.values()],
    )


def _after_wheels(facts: Facts, outcome: Outcome) -> Outcome:
    """The check of NVIDIA's wheels may have named the cause already."""
    if not (faulty := faulty_wheels(facts)):
        return outcome
    worst = _worst(facts, faulty)
    fault = fault_for(worst) if _is_fatal(facts, worst) else outcome.fault
    return replace(outcome, fault=fault, symptom=True)


@cure("libdevice_missing ptxas_missing ptxas_too_old ptxas_too_new")
def for_its_compiler(facts: Facts) -> str | None:
    """None leaves it to the repair that gives an environment envkit's own."""
    if (change := restored(facts)) and holds_the_compiler(change):
        return cure_by(facts, change)
    return _before_cuda_11(facts)


@cure("cuda_library_missing cudnn_version_mismatch cuda_version_mismatch cudnn_failed")
def for_its_libraries(facts: Facts) -> str | None:
    """A framework that brings its libraries gets none from envkit."""
    framework = facts.framework
    if not framework or framework.cuda_repair:
        return _before_cuda_11(facts)
    if change := restored(facts):
        return cure_by(facts, change)
    if facts.target.plan_from_tables:
        return RECREATE
    if folder := _shadowing(facts):
        variable = "PATH" if facts.target.windows else "LD_LIBRARY_PATH"
        return f"take {folder} off {variable}, so that {framework.title} loads its own libraries"
    if record := conda_record(facts, framework.holder):
        again = cures.conda(facts, f"{record.name}={record.version}={record.build}")
        return f"to get back the libraries that it depends on, run {again}"
    if change := to_fitting_build(facts):
        return cure_by(facts, replace(change, automatic=False))
    return f"install {framework.title}'s GPU build again"


def _before_cuda_11(facts: Facts) -> str | None:
    """NVIDIA has no wheels of these, so `--fix` has nothing to give."""
    cuda = facts.build and facts.build.cuda
    if not cuda or numbers(cuda)[0] >= 11 or not (facts.framework and facts.framework.xla):
        return None
    whole = f"install NVIDIA's whole CUDA {cuda} toolkit"
    if not cures.has_conda(facts):
        return f"{whole}, and cuDNN 7"
    return f"run {cures.conda(facts, f'cudatoolkit={cuda}', 'cudnn=7')}; for XLA, {whole}"


def _shadowing(facts: Facts) -> str:
    """A folder outside the environment from which a library is taken that the environment has."""
    files = (facts.get(steps.LIBRARY_FILES) or {}).items()
    loaded = libraries.found if (libraries := facts.get(steps.LIBRARIES)) else {}
    taken = [loaded[name].path if name in loaded else at.found for name, at in files if at.inside]
    outside = [p for p in taken if p and not p.startswith(str(facts.target.prefix))]
    return re.sub(r"[/\\][^/\\]*$", "", outside[0]) if outside else ""


def built_cudnn(facts: Facts) -> str | None:
    """Not every build states it, and the table knows PyPI's builds alone."""
    if facts.build and facts.build.cudnn:
        return facts.build.cudnn
    return release.cudnn if (release := pypi_row(facts)) else None


def wrong_cudnn(facts: Facts, version: str | None, evidence: Sequence[str] = ()) -> Outcome | None:
    needed = built_cudnn(facts)
    if version and needed and not same_major_at_least(version, needed):
        who = by_subject(facts, "it", facts.title)
        summary = _on_a_gpu(facts, f"{who} was built against cuDNN {needed}, and finds {version}")
        return failed("cudnn_version_mismatch", summary, evidence=evidence)
    return None


def _mismatch(facts: Facts, loaded: Libraries, built: str | None) -> Outcome | None:
    found = loaded.found
    parts = [lib for lib in found.values() if lib.stem.startswith("cudnn")]
    paths = [f"{lib.version or 'loaded'}: {lib.path}" for lib in parts]
    if wrong := wrong_cudnn(facts, loaded.version_of("cudnn"), paths[:1]):
        return wrong
    if any(lib.mixed for lib in parts):
        summary = _on_a_gpu(facts, "cuDNN's parts come from different releases")
        return failed("cudnn_version_mismatch", summary, evidence=paths)
    for name, library in found.items():
        # Someone has linked another major version under this one's name.
        asked = numbers(re.split(r"64_|\.so", name)[-1])[:1]
        version = numbers(library.version or "")
        if library.stem in ("cudart", "cublas", "cublasLt", "cudnn") and version:
            wanted = numbers(built or "")[:1] if library.stem == "cudart" else asked
            if wanted and version[:1] != wanted:
                summary = _on_a_gpu(
                    facts, f"{name} is really version {library.version}, not {wanted[0]}"
                )
                return failed("cuda_version_mismatch", summary, evidence=[library.path])
    return None


def _doubt(facts: Facts, loaded: Libraries, built: str | None) -> Outcome | None:
    runtime = loaded.version_of("cudart")
    which = by_subject(facts, "this build", f"this build of {facts.title}")
    if built and runtime and numbers(runtime)[:2] < numbers(built):
        cause = f"the CUDA runtime is {runtime}, older than the {built} of {which}"
        return warned("cuda_version_mismatch", _on_a_gpu(facts, cause, "may"))
    for library in loaded.found.values():
        if built and numbers(library.for_cuda or built)[0] != numbers(built)[0]:
            cause = f"cuDNN was built for CUDA {library.for_cuda}, and {which} for {built}"
            summary = _on_a_gpu(facts, cause, "may")
            return warned("cudnn_version_mismatch", summary, evidence=[library.path])
    return None
