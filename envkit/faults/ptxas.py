from __future__ import annotations

from typing import Any

from envkit.faults.outcome import RECREATE, Outcome, failed, noted, passed, warned
from envkit.faults.policy import needed_from
from envkit.machine.model import numbers
from envkit.probe.facts import Facts


def ptxas(facts: Facts) -> Outcome:
    """XLA finds a ptxas, or in JAX from 0.12 an nvJitLink, that builds for each GPU."""
    found = facts.get("xla")["ptxas"]
    if failure := _failure(found, ours=bool(facts.target.plan)):
        # Keras compiles its optimizers from 2.11. Before that, the driver stands in for ptxas.
        return needed_from("2.11", facts, failure)
    version, targets = "{}.{}".format(*numbers(found["version"])), " and ".join(found["errors"])
    did = f"assembled a kernel for compute capability {targets}" if targets else "runs"
    built = (facts.build or {}).get("cuda")
    if built and numbers(version)[0] > numbers(built)[0] and not facts.machine.driver:
        summary = f"ptxas is {version}, so the GPU needs a newer driver than CUDA {built} does"
        return warned("ptxas_too_new", summary, evidence=[found["path"]])
    if not found["owned"]:
        summary = f"XLA takes {found['path']}, from outside the environment; {version} {did}"
        return noted("system_cuda", summary, [found["path"]])
    return passed(f"{found.get('tool', '')} {version} {did}".lstrip(), [found["path"]])


def _failure(found: dict[str, Any], *, ours: bool) -> Outcome | None:
    path, version, tool = found["path"], found["version"], found.get("tool", "ptxas")
    evidence = [
        f"XLA passes over {r['path']}: {r['version'] or r['banner']}" for r in found["refused"]
    ]
    if not path:
        if old := [refused for refused in found["refused"] if refused["version"]]:
            summary = f"XLA does not accept ptxas {old[0]['version']}, and finds no other"
            return failed("ptxas_too_old", summary, evidence=evidence)
        return failed("ptxas_missing", "XLA finds no ptxas that runs", evidence=evidence)
    if not version:
        return failed("ptxas_missing", f"{path} does not run", evidence=[found["banner"]])
    evidence.append(f"XLA takes {path}")
    if refused := {target: error for target, error in found["errors"].items() if error}:
        summary = f"{tool} {version} cannot build for compute capability {', '.join(refused)}"
        fix = f"{RECREATE} on that GPU's machine, or with --compute-capability"
        if not found["owned"]:
            summary, fix = f"{summary}, and comes from outside the environment", ""
        return failed("ptxas_too_old", summary, fix if ours else "", [*evidence, *refused.values()])
    if numbers(version) < (11, 1):  # XLA's own warning says the same.
        summary = f"ptxas {version} is known to miscompile XLA's code"
        return failed("ptxas_too_old", summary, evidence=evidence)
    if ours and not found["owned"]:
        summary = f"XLA would take {path}, from outside the environment"
        return failed("ptxas_missing", summary, evidence=evidence)
    return None
