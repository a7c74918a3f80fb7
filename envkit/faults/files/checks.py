from __future__ import annotations

from envkit.faults import cures
from envkit.faults.model import check
from envkit.faults.outcome import RECREATE, Outcome, failed, passed, warned
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.repair.requirements import locked_versions, same_version


@check(80, steps.FILES, faults="files_damaged files_edited", doing="checking the packages' files")
def files(facts: Facts) -> Outcome:
    """Every package's code and libraries match the hashes that their installer recorded."""
    found = facts[steps.FILES]
    # Distributors patch pip, and leave its record as it was.
    damaged = {p: e for p, e in found.damaged.items() if e.fatal or not p.startswith("pip=")}
    if not damaged:
        return passed(f"{found.checked:,} package files are as they were installed")
    fatal = [package for package, entry in damaged.items() if entry.fatal]
    named = fatal or [*damaged]
    from_pip, from_conda = [p for p in named if "==" in p], [p for p in named if "==" not in p]
    commands = [
        cures.pip(facts, "install", "--force-reinstall", "--no-deps", "--no-cache-dir", *from_pip)
    ] * bool(from_pip)
    # conda links files from its cache, which the same damage has then reached.
    commands += [
        "`conda clean --all`",
        cures.conda(facts, "--force-reinstall", *from_conda),
    ] * bool(from_conda)
    fix = cures.run_inside(facts, ", then ".join(commands))
    if facts.target.plan:  # Damage that changes neither size nor time goes unseen in the cache.
        fix = f"run `envkit clean`, then {RECREATE}"
        fix = cures.repair_or(facts, fix) if restorable(facts) else fix
    count = sum(damaged[p].count for p in named)
    evidence = [f for p in named for f in damaged[p].files]
    what = f"{count} file{'s' * (count > 1)} of {', '.join(named[:5])}"
    if fatal:
        are = "are" if count > 1 else "is"
        summary = f"{facts.subject} may fail or crash, because {what} {are} missing or damaged"
        return failed("files_damaged", summary, fix, evidence)
    return warned(
        "files_edited",
        f"{facts.subject} may behave unlike other copies, because someone has edited {what}",
        f"if that was not meant, {fix}",
        evidence,
    )


@check(10, steps.JOURNAL, faults="fix_interrupted")
def journal(facts: Facts) -> Outcome:
    """No repair was stopped halfway."""
    undo = cures.command(facts, "envkit", "doctor", "-p", str(facts.target.prefix), "--undo")
    cause = f"a repair was interrupted: {facts.get(steps.JOURNAL)}"
    return failed(
        "fix_interrupted", f"{facts.subject} may not work, because {cause}", f"run {undo}"
    )


def restorable(facts: Facts) -> list[str]:
    """The damaged wheels that the lock holds in the same version."""
    found, locked = facts.get(steps.FILES), locked_versions(facts)
    broken = [name for name, entry in found.damaged.items() if entry.fatal] if found else []
    pins = (name.partition("==") for name in broken)
    return [name for name, _, version in pins if same_version(locked.get(name, "-"), version)]
