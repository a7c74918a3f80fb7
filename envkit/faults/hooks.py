from __future__ import annotations

from envkit.faults import cures
from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.probe.facts import Facts

_FLAG = "xla_gpu_cuda_data_dir"


def hooks(facts: Facts) -> Outcome:
    """The environment's activation hooks run, and add to XLA_FLAGS instead of overwriting it."""
    found = facts.get("hooks")
    if facts.get("marked") is not False:
        return passed(f"{len(found)} ran" if found else "there are none", found)
    lines = [f"{path}: {line}" for path, line in setting(facts, "XLA_FLAGS")]
    now, xla = (facts.get("variables") or {}).get("XLA_FLAGS", ""), facts.get("xla")
    others = "".join([*lines, facts.get("before").get("XLA_FLAGS", "")])
    had_one = _FLAG in others or any(path.endswith(("envkit.sh", "envkit.bat")) for path in found)
    evidence = [*lines, f"after activation, XLA_FLAGS={now}"]
    if had_one and _FLAG not in now and xla and not xla["libdevice"]["path"]:
        summary = "a hook overwrites XLA_FLAGS, and so drops the flag that leads to libdevice"
        return failed(
            "hooks_overwrite_xla_flags", summary, f"run {cures.repair_command(facts)}", evidence
        )
    form = (
        'set "XLA_FLAGS=%XLA_FLAGS% --flag"'
        if facts.target.windows
        else 'export XLA_FLAGS="${XLA_FLAGS-} --flag"'
    )
    summary = "a hook overwrites XLA_FLAGS, so flags that you set before activating are lost"
    return warned(
        "hooks_overwrite_xla_flags", summary, f"have the hook add to it: `{form}`", evidence
    )


def setting(facts: Facts, variable: str) -> list[tuple[str, str]]:
    """The hooks' lines that name a variable."""
    texts = (facts.get("hooks") or {}).items()
    lines = [(path, line.strip()) for path, text in texts for line in text.splitlines()]
    return [(path, line) for path, line in lines if variable in line and not line.startswith("#")]
