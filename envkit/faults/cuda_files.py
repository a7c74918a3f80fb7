from __future__ import annotations

from envkit.faults.cuda_libraries import wrong_cudnn
from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.faults.ranges import tensorflow_is_condas
from envkit.probe.facts import Facts


def cuda_files(facts: Facts) -> Outcome | None:
    """Where they have not been loaded, the CUDA libraries are there, with a fitting cuDNN."""
    if facts.get("libraries"):
        return None
    found = facts.get("library_files")
    if missing := [name for name, at in found.items() if not at["found"] and not at["inside"]]:
        return failed("cuda_library_missing", f"there is no {', '.join(missing)}")
    for at in found.values():
        where = [at["found"] or at["inside"]]
        if wrong := wrong_cudnn(at.get("version"), facts.build, where, facts.framework.title):
            return wrong
    # cuDNN finds its own parts, and conda's builds have the environment's lib folder built in.
    hidden = [
        at["inside"] for name, at in found.items() if not at["found"] and "cudnn_" not in name
    ]
    if hidden and not tensorflow_is_condas(facts):
        summary = (
            f"{len(hidden)} CUDA libraries are in the environment, but not on the library path"
        )
        return warned("cuda_library_missing", summary, evidence=hidden)
    return passed(
        f"all {len(found)} are there; they were not loaded",
        [at["found"] or at["inside"] for at in found.values()],
    )
