from __future__ import annotations

from typing import Any

from envkit.faults.outcome import Outcome, failed, noted, passed, warned
from envkit.machine.model import numbers
from envkit.probe.facts import Facts
from envkit.stack.frameworks import framework_named
from envkit.stack.tables import same_major_at_least


def cuda_libraries(facts: Facts) -> Outcome:
    """Every CUDA library that the framework wants loads, in a version that suits its build."""
    found, title = facts.get("libraries")["found"], facts.framework.title
    if missing := [name for name, library in found.items() if "error" in library]:
        fault = "zlibwapi_missing" if "zlibwapi.dll" in missing else "cuda_library_missing"
        summary = f"{title} cannot load {', '.join(missing)}"
        return failed(fault, summary, evidence=[found[name]["error"] for name in missing])
    evidence = [
        f"{name}: {lib['version'] or 'loads'}, {lib['path']}" for name, lib in found.items()
    ]
    outside = [library["path"] for library in found.values() if not library["owned"]]
    if mismatch := _mismatch(found, facts.build, title):
        return mismatch
    if outside and facts.target.plan:
        summary = f"{title} loads {', '.join(outside)}, from outside the environment"
        return failed("cuda_library_missing", summary, evidence=evidence)
    if doubt := _doubt(found, facts.build, title):
        return doubt
    named = {"CUDA": version_of(found, "cudart"), "cuDNN": version_of(found, "cudnn")}
    versions = ", ".join(f"{name} {version}" for name, version in named.items() if version)
    if waiting := facts.get("libraries").get("need_the_driver"):
        versions += f"; not loaded, for want of a driver: {', '.join(waiting)}"
    if outside:
        summary = f"{len(outside)} of {len(found)} load from outside the environment; {versions}"
        return noted("system_cuda", summary, evidence)
    return passed(f"all {len(found)} load from the environment; {versions}", evidence)


def version_of(found: dict[str, Any], stem: str) -> str | None:
    return next((lib.get("version") for lib in found.values() if lib["stem"] == stem), None)


def built_cudnn(build: dict[str, Any]) -> str | None:
    """Before 2.15 a build does not state it, and the table knows PyPI's builds alone."""
    release = framework_named("tensorflow").release_of(build["version"])
    return build["cudnn"] or (release.cudnn if release and release.cuda == build["cuda"] else None)


def wrong_cudnn(
    version: str | None,
    build: dict[str, Any] | None,
    evidence: list[str],
    title: str = "TensorFlow",
) -> Outcome | None:
    needed = built_cudnn(build) if build else None
    if version and needed and not same_major_at_least(version, needed):
        summary = f"cuDNN is {version}, and {title} was built against {needed}"
        return failed("cudnn_version_mismatch", summary, evidence=evidence)
    return None


def _mismatch(found: dict[str, Any], build: dict[str, Any], title: str) -> Outcome | None:
    parts = [lib for lib in found.values() if lib["stem"].startswith("cudnn")]
    paths = [f"{lib['version'] or 'loaded'}: {lib['path']}" for lib in parts]
    if wrong := wrong_cudnn(version_of(found, "cudnn"), build, paths[:1], title):
        return wrong
    if any(lib.get("mixed") for lib in parts):
        summary = "cuDNN's parts come from different releases"
        return failed("cudnn_version_mismatch", summary, evidence=paths)
    for name, library in found.items():
        # Someone has linked another major version under this one's name.
        asked, version = numbers(name.replace("64_", "_"))[:1], numbers(library["version"] or "")
        if library["stem"] in ("cudart", "cublas", "cublasLt", "cudnn") and version:
            wanted = numbers(build["cuda"] or "")[:1] if library["stem"] == "cudart" else asked
            if wanted and version[:1] != wanted:
                summary = f"{name} is really version {library['version']}, not {wanted[0]}"
                return failed("cuda_version_mismatch", summary, evidence=[library["path"]])
    return None


def _doubt(found: dict[str, Any], build: dict[str, Any], title: str) -> Outcome | None:
    built, runtime = build["cuda"], version_of(found, "cudart")
    if built and runtime and numbers(runtime)[:2] < numbers(built):
        summary = f"the CUDA runtime is {runtime}, older than the {built} of {title}'s build"
        return warned("cuda_version_mismatch", summary)
    for library in found.values():
        if built and numbers(library.get("for_cuda", built))[0] != numbers(built)[0]:
            summary = f"cuDNN was built for CUDA {library['for_cuda']}, and {title} for {built}"
            return warned("cudnn_version_mismatch", summary, evidence=[library["path"]])
    return None
