from __future__ import annotations

from envkit.faults import cures
from envkit.faults.model import check, cure
from envkit.faults.outcome import Outcome, failed, noted, passed, skipped, warned
from envkit.faults.packages.ranges import limits_on
from envkit.faults.python import advice
from envkit.faults.symptoms import step_failure
from envkit.frameworks.model import frameworks
from envkit.probe import steps
from envkit.probe.facts import APPLICATIONS, Facts
from envkit.probe.inside.modules import MODULES
from envkit.probe.location import Stray
from envkit.progress import listed
from envkit.repair.requirements import family


@check(25, steps.LOCATION, faults="environment_moved")
def location(facts: Facts) -> Outcome | None:
    """The environment is in the folder that its scripts and records name."""
    if facts.target.kind == "system":
        return None
    if not (move := facts[steps.LOCATION].move):
        return passed("the environment is still in the folder where it was made")
    whose = "the environment" if _subject(facts) == "Python" else _subject(facts)
    if move.copied:
        summary = f"{whose} will run from the wrong folder, because this is a copy of {move.origin}"
    else:
        summary = (
            f"{whose} will not start in the usual way, because its folder was moved or renamed"
        )
    evidence = [
        f"it was made in {move.origin}",
        f"these files still name that folder: {listed(move.files, 5)}",
    ]
    return failed("environment_moved", summary, advice.after_a_move(facts, move), evidence)


def _does_not_start(facts: Facts) -> Outcome:
    fact = facts.activated[steps.PYTHON.name]
    lost = _lost(facts)
    return (
        lost
        if lost and lost.status == "failed"
        else step_failure(fact, "python_failed", "starting")
    )


@check(30, steps.PYTHON, faults="python_broken python_failed", on_error=_does_not_start)
def python(facts: Facts) -> Outcome:
    """The environment's own Python starts, and is the one that its packages were installed for."""
    found, plan = facts[steps.PYTHON], facts.target.plan
    if not found.owned:
        summary = f"{facts.subject} will not find its packages, because Python takes its library"
        unset = cures.set_variable(facts, "PYTHONHOME", None)
        return failed("python_broken", f"{summary} from {found.prefix}", f"run {unset}")
    if (lost := _lost(facts)) and lost.status == "failed":
        return lost
    if plan and not found.version.startswith(plan.python + "."):
        summary = f"{facts.subject} may not work, because Python is {found.version}"
        return failed("python_broken", f"{summary}, not the planned {plan.python}")
    return lost or passed(f"Python {found.version}", [str(facts.target.layout.python)])


def _lost(facts: Facts) -> Outcome | None:
    where = facts.get(steps.LOCATION)
    if not where or not (lost := where.lost_python):
        return None
    main = [name for name in lost.stranded if family(name) in (*frameworks(), *APPLICATIONS)]
    subject, made_for = _subject(facts), f"Python {lost.series}"
    if lost.in_use_again and (facts.builds or not main):
        left = f"Python {lost.now} does not see what was installed for {made_for}"
        fix = advice.after_losing_python(facts, lost)
        return noted("python_broken", f"{left}: {listed(lost.stranded, 5)}", [lost.site], fix)
    if not lost.series:
        summary = "no Python program will run in the environment, because it has no Python"
        evidence = [f"{lost.base} is missing"]
    elif lost.now:
        effect = "no package will import" if subject == "Python" else f"{subject} will not start"
        summary = f"{effect}, because the environment's Python changed"
        summary += f" from {lost.series} to {lost.now}"
        evidence = [f"{lost.base} is now Python {lost.now}"]
    else:
        summary = f"{subject} will not start, because the {made_for} that the environment"
        summary += " was made with is gone"
        evidence = [f"{lost.base} is missing, or has lost its library"]
    if lost.stranded:
        names = listed([*main, *lost.stranded], 5)
        evidence.append(f"the packages for {made_for} are still in {lost.site}: {names}")
    return failed("python_broken", summary, advice.after_losing_python(facts, lost), evidence)


def _subject(facts: Facts) -> str:
    """A tool's environment has the name of its application."""
    is_tool = facts.target.maker in ("uv tool", "pipx")
    return facts.target.name if is_tool and facts.subject == "Python" else facts.subject


@check(35, steps.LOCATION, faults="wrong_python")
def on_path(facts: Facts) -> Outcome | None:
    """With the user's own PATH, `python`, `pip` and the packages' commands are the environment's.

    It applies to an active environment, and to the commands of a uv tool or of pipx.
    """
    where, target = facts[steps.LOCATION], facts.target
    if not (lookups := where.lookups):
        return None
    if where.move or not facts.get(steps.PYTHON):
        return skipped(f"the {'location' if where.move else 'python'} check failed")
    if not lookups.strays:
        if lookups.reached:
            return passed(
                f"{'`python` and ' * target.active}its commands start from this environment"
            )
        add = "pipx ensurepath" if target.maker == "pipx" else "uv tool update-shell"
        return skipped(
            "PATH has none of its commands" + f"; `{add}` adds them" * (not target.active)
        )
    stray = min(lookups.strays, key=lambda each: _rank(each, facts))
    fix = advice.against_a_stray(facts, stray)
    if stray.name == "python":
        # With no trace of it on PATH, the variable that marks it as active may only be left over.
        judge = failed if lookups.reached else warned
        place = "comes later on PATH" if lookups.reached else "is not on PATH"
        evidence = [f"`python` is {stray.path or 'not found'}"]
        evidence.append(f"the environment is active, but {target.layout.python} {place}")
        return judge("wrong_python", _of_python(stray, facts), fix, evidence)
    evidence = [f"`{s.name}` is {s.path}, which runs in {s.owner}" for s in lookups.strays]
    if stray.name == "pip":
        summary = "`pip install` will put packages somewhere else, because "
        if not target.has_pip:
            return noted("wrong_python", f"{summary}this environment has no pip", evidence, fix)
        return warned("wrong_python", f"{summary}another pip comes first on PATH", fix, evidence)
    summary = f"typing `{stray.name}` will start another install of it, because the one in"
    summary += f" {stray.owner} comes first on PATH"
    judge = failed if target.active and _rank(stray, facts) == 0 else warned
    return judge("wrong_python", summary, fix, evidence)


def _rank(stray: Stray, facts: Facts) -> int:
    """The application's own commands matter most, and a pip that it never had least."""
    if stray.package.startswith((*APPLICATIONS,)) or stray.name in facts.target.start[:1]:
        return 0
    return 2 if stray.name == "pip" and not facts.target.has_pip else 1


def _of_python(stray: Stray, facts: Facts) -> str:
    missed = "the environment's packages" if facts.subject == "Python" else facts.subject
    if stray.through == "store" and not stray.version:
        instead = "opens the Microsoft Store"
    elif not stray.path:
        instead = "finds no program"
    elif not stray.version:
        instead = "runs another program, which does not work"
    else:
        by = " by way of a shim, such as pyenv's" if stray.through == "shim" else ""
        instead = f"starts another Python ({stray.version}){by}"
    return f"{missed} will not be found, because typing `python` {instead}"


@cure("python_failed")
def python_home(facts: Facts) -> str | None:
    if "PYTHONHOME = '" not in (facts.activated[steps.PYTHON.name].error or ""):
        return None
    unset = cures.set_variable(facts, "PYTHONHOME", None)
    return f"run {unset}: that variable sends Python to another Python's library"


@check(70, steps.PACKAGES, faults="user_site_leak", doing="listing the packages")
def isolation(facts: Facts) -> Outcome:
    """No package from ~/.local or PYTHONPATH takes the place of the environment's own."""
    found, first = facts.installed.python, facts.installed.in_use
    own = {p.name: p.version for p in found if p.source == "environment"}
    leaked = [
        p
        for p in first.values()
        if p.source in ("user site", "PYTHONPATH")
        and own.get(p.name) != p.version
        and (p.name in own or family(p.name) in (*MODULES, *frameworks()))
    ]
    if not leaked:
        return passed("no package from outside the environment hides one of its own")
    evidence = [
        f"{p.name} {p.version} in {p.folder}"
        + (f" hides the environment's {own[p.name]}" if p.name in own else "")
        for p in leaked
    ]
    errors = "".join(fact.error or "" for _, fact in facts.every_step())
    harmful = [p for p in leaked if p.folder in errors] or [
        p
        for p in leaked
        if any(x.fatal and not x.allows(p.version) for x in limits_on(facts, p.name))
    ]
    worst = (harmful or leaked)[0]
    setting = ("PYTHONNOUSERSITE", "1") if worst.source == "user site" else ("PYTHONPATH", None)
    fix = (
        f"run {cures.set_variable(facts, *setting)}, and then install into this environment "
        "whatever is missing"
    )
    summary = f"{facts.subject} {'will not work' if harmful else 'may misbehave'}, because Python"
    summary += f" takes {worst.name} {worst.version} from outside the environment"
    return (failed if harmful else warned)("user_site_leak", summary, fix, evidence)
