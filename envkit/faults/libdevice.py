from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, noted, passed
from envkit.faults.policy import needed_from
from envkit.probe.facts import Facts


def libdevice(facts: Facts) -> Outcome:
    """XLA finds a whole libdevice, which it links into the GPU kernels that it compiles."""
    found = facts.get("xla")["libdevice"]
    path = found["path"]
    if not path:
        problem = "XLA finds no libdevice"
    elif facts.target.plan and not found["owned"]:
        problem = f"XLA finds no libdevice in the environment, and would take {path}"
    elif found["defect"]:
        problem = f"{path} {found['defect']}"
    elif not found["owned"]:
        return noted("system_cuda", f"XLA takes {path}, from outside the environment", [path])
    else:
        return passed("whole, and where XLA looks first", [path])
    evidence = [f"XLA looks in {folder}" for folder in found["searched"]]
    evidence += [f"XLA never looks at {copy}" for copy in found["unseen"]]
    if not path or found["defect"]:
        problem += f'; on a GPU, this ends in "{facts.framework.without_libdevice}"'
    # Before 2.9, TensorFlow compiles nothing at run time unless it is asked to.
    return needed_from("2.9", facts, failed("libdevice_missing", problem, evidence=evidence))
