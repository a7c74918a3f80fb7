from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, passed
from envkit.probe.facts import Facts


def tensorflow(facts: Facts) -> Outcome:
    """TensorFlow imports; in envkit's environments, from the prefix and as planned."""
    return _imported(facts)


def jax(facts: Facts) -> Outcome:
    """JAX imports and starts its plugins, from the prefix and as planned."""
    return _imported(facts)


def torch(facts: Facts) -> Outcome:
    """PyTorch imports, from the prefix and as planned."""
    return _imported(facts)


def _imported(facts: Facts) -> Outcome:
    found, plan, title = facts.imported, facts.target.plan, facts.framework.title
    if plan and not found["owned"]:
        summary = f"{title} comes from {found['file']}, outside the environment"
        return failed("user_site_leak", summary, "take that folder off PYTHONPATH")
    if plan and plan.device == "gpu" and not found["cuda_build"]:
        return failed("cpu_only_build", f"{title} {found['version']} is built without CUDA")
    if plan and found["version"] != plan.framework_version:
        summary = f"{title} is {found['version']}, not the planned {plan.framework_version}"
        return failed(f"{facts.framework.name}_mismatch", summary)
    build = "CUDA" if found["cuda_build"] else "CPU"
    details = [found["file"], *(f"{key}: {value}" for key, value in found["build"].items())]
    return passed(f"{found['version']}, {build} build", details)
