from __future__ import annotations

import shlex

from envkit.faults.outcome import Outcome, failed, passed, skipped
from envkit.faults.symptoms import diagnose
from envkit.probe.facts import Facts


def imports(facts: Facts) -> Outcome:
    """The modules that the recipe names can be imported."""
    found = facts.get("imports")
    errors = [f"import {name}: {error}" for name, error in found.items() if error]
    if errors:
        return diagnose("\n".join(errors), "import_failed", errors[0].splitlines()[0][:240])
    return passed(", ".join(found))


def commands(facts: Facts) -> Outcome:
    """The commands that the recipe names exit with 0."""
    runs = facts.get("commands")
    for run in runs:
        if run["code"]:
            summary = f"`{shlex.join(run['command'])}` exited with {run['code']}"
            return diagnose(run["output"], "command_failed", summary)
    return passed(f"{len(runs)} ran", (shlex.join(run["command"]) for run in runs))


def start(facts: Facts) -> Outcome | None:
    """The program or module that the recipe's start command names is there. It is not started."""
    if not (found := facts.get("start")):
        return None
    fix = "correct start.command in the recipe, or add the package that has it"
    if found.get("relative"):
        return skipped(f"the {found['name']} depends on the folder that it is started in")
    if not found["path"]:
        return failed("start_missing", f"the environment has no {found['name']} to start", fix)
    if found.get("borrowed"):
        summary = f"the {found['name']} is only in another environment"
        return failed("start_missing", summary, fix, [found["path"]])
    return passed(f"the {found['name']} is there", [found["path"]])
