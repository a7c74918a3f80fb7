from __future__ import annotations

from dataclasses import replace

from envkit.faults import cures
from envkit.faults.framework.builds import affected
from envkit.faults.model import check
from envkit.faults.outcome import RECREATE, Outcome, failed, noted, passed, warned
from envkit.machine.model import numbers
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.records import Ptxas

_FORM = "start every flag with --, and put values with spaces in single quotes"


@check(
    210,
    steps.XLA,
    faults="xla_flags_malformed libdevice_missing hooks_missing",
    doing="reading XLA_FLAGS",
)
def xla_flags(facts: Facts) -> Outcome:
    """XLA can read XLA_FLAGS; where envkit gave it a toolkit, its data directory is that one."""
    xla = facts[steps.XLA]
    flags, data_dir, who = xla.flags, xla.data_dir, affected(facts)
    evidence = [f"XLA_FLAGS={flags.value}"]
    if flags.fatal:
        summary = f"{who} will abort, because XLA_FLAGS is neither flags nor a file of flags"
        return failed("xla_flags_malformed", summary, _FORM, evidence)
    if unknown := [f for f in flags.read if not f.startswith(("--xla_", "--legacy_"))]:
        fix = "correct it or take it out; those that start with --tf_xla belong in TF_XLA_FLAGS"
        summary = f"{who} will abort, because XLA_FLAGS holds {unknown[0]}, which XLA does not know"
        return failed("xla_flags_malformed", summary, fix, evidence)
    plan = facts.target.plan
    if plan and plan.ptxas and not xla.data_dir_owned:
        source = xla.data_dir_from
        summary, fix = f"{source} does not tell XLA where libdevice is", ""
        if data_dir is not None:
            summary = f"{source} points XLA at {data_dir}, outside the environment"
            fix = "remove the activation script that sets it"
        if not xla.libdevice.owned:
            return failed("libdevice_missing", _fails(facts, summary), fix, evidence)
        summary = f"{who} may fail on a GPU if the machine has its own CUDA, because {summary}"
        return warned("hooks_missing", summary, fix, evidence)
    if flags.ignored:
        summary = f"{who} may fail, because XLA ignores the end of XLA_FLAGS: {flags.ignored}"
        # A data directory that is cut off at a space is the cause of a missing libdevice.
        outcome = warned if xla.libdevice.path else failed
        return outcome("xla_flags_malformed", summary, _FORM, evidence)
    if xla.data_dir_owned:
        return passed(
            "the GPU compiler (XLA) is set to use the environment's own CUDA files", evidence
        )
    return passed("XLA_FLAGS is valid" if flags.value else "XLA_FLAGS is not set", evidence)


@check(220, steps.XLA, faults="libdevice_missing system_cuda", doing="looking for libdevice")
def libdevice(facts: Facts) -> Outcome:
    """XLA finds a whole libdevice, which it links into the GPU kernels that it compiles."""
    found = facts[steps.XLA].libdevice
    path = found.path
    if not path:
        problem = "its compiler (XLA) cannot find NVIDIA's maths library, libdevice"
    elif facts.target.plan and not found.owned:
        problem = f"its compiler (XLA) finds no libdevice in the environment, and would use {path}"
    elif found.defect:
        problem = f"{path} {found.defect}"
    elif not found.owned:
        return noted(
            "system_cuda", f"the GPU compiler uses {path}, from outside the environment", [path]
        )
    else:
        return passed("the GPU compiler finds its maths library, and the file is complete", [path])
    evidence = [f"XLA looks in {folder}" for folder in found.searched]
    evidence += [f"XLA never looks at {copy}" for copy in found.unseen]
    if facts.framework and (not path or found.defect):
        evidence.insert(0, f'on a GPU, this ends in "{facts.framework.without_libdevice}"')
    # Before 2.9, TensorFlow compiles nothing at run time unless it is asked to.
    return needed_from("2.9", facts, failed("libdevice_missing", problem, evidence=evidence))


@check(
    230,
    steps.XLA,
    faults="ptxas_missing ptxas_too_old ptxas_too_new system_cuda",
    doing="running ptxas",
)
def ptxas(facts: Facts) -> Outcome:
    """XLA finds a ptxas, or an nvJitLink where it uses that, that builds for each GPU."""
    found = facts[steps.XLA].ptxas
    if failure := _failure(found, ours=bool(facts.target.plan)):
        # Keras compiles its optimizers from 2.11. Before that, the driver stands in for ptxas.
        return needed_from("2.11", facts, failure)
    version, targets = "{}.{}".format(*numbers(str(found.version))), " and ".join(found.errors)
    did = f"built test code for compute capability {targets}" if targets else "runs"
    built = facts.build and facts.build.cuda
    if built and numbers(version)[0] > numbers(built)[0] and not facts.machine.driver:
        summary = (
            f"{affected(facts)} may fail on a GPU, because ptxas {version} needs a newer driver "
            f"than CUDA {built} does"
        )
        return warned("ptxas_too_new", summary, evidence=[str(found.path)])
    if not found.owned:
        summary = (
            f"the GPU compiler uses {found.path}, from outside the environment; {version} {did}"
        )
        return noted("system_cuda", summary, [str(found.path)])
    return passed(f"NVIDIA's {found.tool or 'ptxas'} {version} {did}", [str(found.path)])


@check(235, steps.XLA, faults="temp_folder_misread")
def temp_folder(facts: Facts) -> Outcome | None:
    """On Windows, XLA can read the name of the folder where it hands its kernels to ptxas."""
    if not (folder := facts[steps.XLA].misread_temp):
        return None
    summary = (
        f"its compiler (XLA) misreads the accented or non-Latin letters in {folder}, and so "
        "cannot run ptxas"
    )
    setting = cures.set_variable(facts, "TMP", r"C:\Windows\Temp")
    fix = RECREATE if facts.target.plan else f"run {setting} before you start Python"
    return needed_from("2.11", facts, failed("temp_folder_misread", summary, fix))


def _failure(found: Ptxas, *, ours: bool) -> Outcome | None:
    path, version, tool = found.path, found.version, found.tool or "ptxas"
    evidence = [f"XLA passes over {r.path}: {r.version or r.banner}" for r in found.refused]
    if not path:
        if old := [refused for refused in found.refused if refused.version]:
            summary = (
                f"its compiler (XLA) does not accept NVIDIA's ptxas {old[0].version}, and "
                "finds no other"
            )
            return failed("ptxas_too_old", summary, evidence=evidence)
        return failed(
            "ptxas_missing",
            "its compiler (XLA) finds no working copy of NVIDIA's program ptxas",
            evidence=evidence,
        )
    if not version:
        return failed("ptxas_missing", f"{path} does not run", evidence=[found.banner])
    evidence.append(f"XLA takes {path}")
    if refused := {target: error for target, error in found.errors.items() if error}:
        summary = f"{tool} {version} cannot build for compute capability {', '.join(refused)}"
        fix = f"{RECREATE} on that GPU's machine, or with --compute-capability"
        if not found.owned:
            summary, fix = f"{summary}, and comes from outside the environment", ""
        return failed("ptxas_too_old", summary, fix if ours else "", [*evidence, *refused.values()])
    if numbers(version) < (11, 1):  # XLA's own warning says the same.
        summary = f"ptxas {version} is known to miscompile XLA's code"
        return failed("ptxas_too_old", summary, evidence=evidence)
    if ours and not found.owned:
        summary = f"its compiler (XLA) would use {path}, from outside the environment"
        return failed("ptxas_missing", summary, evidence=evidence)
    return None


def _fails(facts: Facts, cause: str) -> str:
    return f"{affected(facts)} will fail on a GPU, because {cause}"


def needed_from(release: str, facts: Facts, failure: Outcome) -> Outcome:
    """Only a warning, if the environment's TensorFlow is older and does without in ordinary use.

    The failure's summary gives only the cause.
    """
    build = facts.get(steps.build_of("tensorflow"))
    if facts.target.plan or not build or numbers(build.version) >= numbers(release):
        return replace(failure, summary=_fails(facts, failure.summary))
    summary = (
        f"{affected(facts)} will fail on a GPU only with jit_compile, because {failure.summary}"
    )
    return replace(failure, status="warned", summary=summary)
