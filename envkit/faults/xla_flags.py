from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, passed, warned
from envkit.probe.facts import Facts

_FORM = "start every flag with --, and put values with spaces in single quotes"


def xla_flags(facts: Facts) -> Outcome:
    """XLA can read XLA_FLAGS; in envkit's environments, its data directory is in the prefix."""
    xla = facts.get("xla")
    flags, data_dir = xla["flags"], xla["data_dir"]
    evidence = [f"XLA_FLAGS={flags['value']}"]
    if flags["fatal"]:
        summary = "XLA_FLAGS is neither flags nor a file of flags, so XLA aborts"
        return failed("xla_flags_malformed", summary, _FORM, evidence)
    if unknown := [f for f in flags["read"] if not f.startswith(("--xla_", "--legacy_"))]:
        fix = "correct it or take it out; those that start with --tf_xla belong in TF_XLA_FLAGS"
        return failed("xla_flags_malformed", f"XLA aborts on {unknown[0]}", fix, evidence)
    if facts.target.plan and not xla["data_dir_owned"]:
        source = xla.get("data_dir_from", "XLA_FLAGS")
        summary, fix = f"{source} does not tell XLA where libdevice is", ""
        if data_dir is not None:
            summary = f"{source} points XLA at {data_dir}, outside the environment"
            fix = "remove the hook that sets it"
        if not xla["libdevice"]["owned"]:
            return failed("libdevice_missing", summary, fix, evidence)
        summary += "; XLA finds the environment's copy only while there is no system CUDA"
        return warned("hooks_missing", summary, fix, evidence)
    if flags["ignored"]:
        summary = f"XLA ignores the end of XLA_FLAGS: {flags['ignored']}"
        # A data directory that is cut off at a space is the cause of a missing libdevice.
        outcome = warned if xla["libdevice"]["path"] else failed
        return outcome("xla_flags_malformed", summary, _FORM, evidence)
    if xla["data_dir_owned"]:
        return passed("XLA is pointed at the environment's CUDA data directory", evidence)
    return passed("XLA can read it" if flags["value"] else "not set", evidence)
