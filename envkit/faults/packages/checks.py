from __future__ import annotations

import re
from dataclasses import replace

from envkit.faults import cures
from envkit.faults.model import check
from envkit.faults.outcome import Outcome, failed, noted, passed, skipped, warned
from envkit.faults.packages import ranges
from envkit.faults.packages.ranges import copies, limits_on
from envkit.faults.packages.unmet import (
    Unmet,
    broken_by_second_opencv,
    conda_maker,
    explained_imports,
    is_allowed,
    unmet,
)
from envkit.faults.symptoms import fault_of, step_failure
from envkit.frameworks.model import frameworks
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.probe.importing import application_imports
from envkit.probe.inside.modules import MODULES, QT_BINDINGS
from envkit.repair.requirements import Need, declared, family

_TOOLS = ("pip", "setuptools", "wheel", "packaging")


@check(110, steps.PACKAGES, faults="numpy_abi_mismatch")
def numpy(facts: Facts) -> Outcome | None:
    """NumPy is one that the framework and the other compiled packages were built for."""
    return _in_range(facts, "numpy", "numpy_abi_mismatch")


@check(120, steps.PACKAGES, faults="protobuf_mismatch")
def protobuf(facts: Facts) -> Outcome | None:
    """protobuf can load TensorFlow's generated code."""
    return _in_range(facts, "protobuf", "protobuf_mismatch")


@check(130, steps.PACKAGES, faults="keras_mismatch")
def keras(facts: Facts) -> Outcome | None:
    """Keras is the release that goes with TensorFlow's."""
    return _in_range(facts, "keras", "keras_mismatch")


@check(140, steps.PACKAGES, faults="h5py_mismatch")
def h5py(facts: Facts) -> Outcome | None:
    """h5py is in range, and loads the HDF5 that it was built against."""
    for message in facts.get(steps.import_of("h5py")) or ():
        if "HDF5" in message:
            summary = (
                "HDF5 files may be misread, because h5py loads an HDF5 library that it was "
                "not built for"
            )
            return warned("h5py_mismatch", summary, evidence=[message])
    return _in_range(facts, "h5py", "h5py_mismatch")


@check(150, steps.PACKAGES, faults="opencv_duplicate opencv_mismatch qt_plugin_conflict")
def opencv(facts: Facts) -> Outcome | None:
    """There is one OpenCV in cv2/, in range, and with no Qt of its own beside a Qt binding."""
    found = [c for c in copies(facts, "opencv") if c.source == "environment"]
    packages = facts.installed
    by_pip = [copy for copy in found if not copy.conda]
    names = [f"{copy.name} {copy.version} (pip)" for copy in by_pip]
    # conda's package may have no record of Python's kind, or two.
    names += [f"py-opencv {p.version} (conda)" for p in packages.conda if p.name == "py-opencv"]
    installed = {p.name for p in packages.python}
    bindings = [name for name in QT_BINDINGS if name.lower() in installed and name[-1] != "6"]
    with_qt = [copy.name for copy in by_pip if "headless" not in copy.name]
    clash = with_qt and bindings and not facts.target.windows
    if len(names) > 1 and not (clash and facts.failed(steps.QT)):
        victims = broken_by_second_opencv(facts)
        broken = bool(victims) or facts.failed(steps.import_of("cv2"))
        cause = f"{len(names)} OpenCV packages have written over each other's files"
        summary = f"{_effect(facts, broken, *victims)}, because {cause}"
        evidence = [*names, *(str(entry.need) for entry in unmet(facts) if entry.check == "opencv")]
        return (failed if broken else warned)("opencv_duplicate", summary, evidence=evidence)
    if clash:
        summary = (
            f"{facts.subject}'s windows {'will' if facts.failed(steps.QT) else 'may'} not open, "
            f"because {with_qt[0]} brings Qt plugins that {bindings[0]} cannot load"
        )
        headless = cures.pip(facts, "install", f"{with_qt[0]}-headless=={by_pip[0].version}")
        swap = f"{cures.pip(facts, 'uninstall', *(copy.name for copy in by_pip))}, then {headless}"
        fix = cures.repair_or(facts, cures.run_inside(facts, swap))
        outcome = failed if facts.failed(steps.QT) else warned
        return outcome("qt_plugin_conflict", summary, fix, names)
    return _in_range(facts, "opencv", "opencv_mismatch") or (passed(names[0]) if names else None)


@check(160, steps.PACKAGES, faults="pip_overwrote_conda")
def overwritten(facts: Facts) -> Outcome | None:
    """pip has not replaced a package that conda installed and still lists."""
    found = facts.installed
    if not found.conda:
        return None
    by_pip = {p.name: p for p in found.python if p.source == "environment" and not p.conda}
    pairs = [
        (package, by_pip[name])
        for package in found.conda
        for name in {
            re.sub(r"[_.]+", "-", record.split("-")[0]).lower() for record in package.records
        }
        if name in by_pip
    ]
    evidence = [f"pip's {p.name} {p.version} over conda's {c.name} {c.version}" for c, p in pairs]
    if not pairs:
        return passed(f"none of conda's {len(found.conda)} packages is overwritten by pip")
    serious = [(c, p) for c, p in pairs if p.name not in _TOOLS]
    names = [p.name for _, p in serious or pairs]
    summary = f"pip has overwritten conda's {', '.join(names)}"
    if not serious:
        return noted("pip_overwrote_conda", summary, evidence, "nothing: that does no harm")
    again = cures.conda(facts, "--force-reinstall", *(f"{c.name}={c.version}" for c, _ in serious))
    commands = f"{cures.pip(facts, 'uninstall', *names)}, then {again}"
    fix = f"to get conda's back, {cures.run_inside(facts, commands)}"
    broken = any(facts.failed(steps.import_of(MODULES.get(family(name), name))) for name in names)
    summary = f"{_effect(facts, broken)}, because {summary}"
    return (failed if broken else warned)("pip_overwrote_conda", summary, fix, evidence)


@check(155, steps.PACKAGES, faults="requirements_conflict module_missing", warns_last=True)
def requirements(facts: Facts) -> Outcome | None:
    """Every package has what it asks for, in a version that it accepts."""
    every = unmet(facts)
    if not (own := [entry for entry in every if entry.check == "requirements"]):
        rest = "the other requirements" if every else "the requirements"
        count = len({need.asker for need in declared(facts)})
        known = facts.installed.all_wants
        return passed(f"{rest} of {count} package{'s' * (count != 1)} are met") if known else None
    first, names = own[0], {family(entry.need.name) for entry in own}
    name = family(first.need.name)
    summary = (
        f"{_effect(facts, bool(first.breaks), first.breaks, asker=first.need.asker)}, because "
    )
    summary += _cause(facts, name, first)
    summary += f"; {len(names) - 1} more are listed below" if len(names) > 2 else ""
    summary += "; one more is listed below" if len(names) == 2 else ""
    evidence = [f"{entry.need}, and {entry.state}" for entry in own]
    evidence += [f"{need}" for need in _sides(facts, name)[0] if _sides(facts, name)[1]]
    fault = "requirements_conflict" if first.found else "module_missing"
    fix = _cure(facts, name, first.found.name if first.found else first.need.name)
    absent = [e.need for e in own if not e.found and not conda_maker(facts, family(e.need.name))]
    if len(absent) > 1 and first.need in absent and not _sides(facts, name)[1]:
        lines = {
            need.name: need.name + ranges.joined(limits_on(facts, family(need.name)))
            for need in absent
        }
        fix = cures.repair_or(
            facts, cures.run_inside(facts, cures.pip(facts, "install", *lines.values()))
        )
    unique = [line for line in evidence if not any(o.startswith(f"{line},") for o in evidence)]
    return (failed if first.breaks else warned)(fault, summary, fix, unique)


@check(400, steps.PACKAGES, faults="import_failed")
def modules(facts: Facts) -> Outcome | None:
    """The scientific packages that are installed import after the framework, each with no crash."""
    tried = {step[7:]: fact for step, fact in facts.activated.items() if step.startswith("import ")}
    # Any other was imported only to see whether a requirement that is not met breaks it.
    wanted = {*MODULES.values(), *application_imports(facts)}
    if not (tried := {name: fact for name, fact in tried.items() if name in wanted}):
        return None
    seconds, first = sum(fact.seconds for fact in tried.values()), next(iter(tried.values()))
    ran = [name for name, fact in tried.items() if not fact.skipped]
    outcome = passed(f"imported {', '.join(ran)}") if ran else skipped(first.skipped or "")
    if broken := [name for name, fact in tried.items() if fact.error is not None]:
        outcome = step_failure(tried[broken[0]], "import_failed", f"importing {broken[0]}")
        others = [f"These fail too: {', '.join(broken[1:])}"] if broken[1:] else []
        outcome = replace(outcome, evidence=(*outcome.evidence, *others))
        if explained_imports(facts).issuperset(broken):
            outcome = replace(outcome, fault="")
    return replace(outcome, seconds=seconds)


def _in_range(facts: Facts, name: str, fault: str) -> Outcome | None:
    if not (found := copies(facts, name)):
        return None
    package, limits = found[0], limits_on(facts, name)
    seen = [entry for entry in unmet(facts) if entry.check == name and entry.breaks]
    broken = [need for need in limits if not is_allowed(facts.installed, need, package)]
    broken = broken or [entry.need for entry in seen]
    failures = {step: fact for step, fact in facts.every_step() if fact.error}
    errors = {step: fault_of(fact) for step, fact in failures.items()}
    shown = next((step for step, cause in errors.items() if cause == fault), None)
    if not broken and shown:
        outcome = step_failure(failures[shown], fault, f"loading {shown.split()[-1]}")
        cause = f"{name} {package.version} does not fit: {outcome.summary}"
        said = [line for line in outcome.evidence if not line.startswith((" ", "Traceback"))]
        return failed(fault, f"{_effect(facts, True)}, because {cause}", evidence=said)
    if not broken:
        return passed(package.version, map(str, limits))
    victims = {*frameworks(), f"import {MODULES[name]}"}
    unexplained = any(errors[step] is None for step in victims & errors.keys())
    certain = any(need.fatal for need in broken) and not facts.get(steps.THROUGHPUT)
    stops = bool(shown or unexplained or certain or seen)
    modules = [] if certain or unexplained else [entry.breaks for entry in seen]
    effect = _effect(facts, stops, *modules, asker=broken[0].asker)
    summary = f"{effect}, because {_cause(facts, name, Unmet(broken[0], package))}"
    agreed, opposed = _sides(facts, name)
    rivals = [need for need in agreed if any(not ranges.can_agree([need, o]) for o in opposed)]
    evidence = map(str, dict.fromkeys([*broken, *rivals, *opposed]))
    return (failed if stops else warned)(fault, summary, _cure(facts, name, package.name), evidence)


def _effect(facts: Facts, stops: bool, *modules: str, asker: str = "") -> str:
    """`modules` are those that fail to import. The application is named if it is concerned."""
    own = {*application_imports(facts), *frameworks()}
    if stops and modules and not own.intersection(modules):
        return f"`import {modules[0]}` fails"
    apart = asker and not stops and asker not in {*ranges.essentials(facts), ranges.LOCK}
    subject = facts.installed.tool if facts.subject == "Python" else facts.subject
    subject = asker if apart else subject or asker or "Some packages"
    return f"{subject} will not start" if stops else f"{subject} may not work"


def _sides(facts: Facts, name: str) -> tuple[list[Need], list[Need]]:
    return ranges.take_sides(facts, [*ranges.holds(facts, name), *limits_on(facts, name)])


def _cause(facts: Facts, name: str, entry: Unmet) -> str:
    need, (agreed, opposed) = entry.need, ranges.take_sides(facts, limits_on(facts, name))
    if opposed:
        rival = need if need in opposed else opposed[0]
        return f"{entry.state}, and {ranges.disagreement(agreed, rival)}"
    if need.asker == ranges.LOCK:
        return f"{entry.state}, and the environment was made with {need.versions.lstrip('=')}"
    return f"{entry.state}, and {need.by} needs {need.versions if entry.found else 'it'}"


def _cure(facts: Facts, name: str, package: str) -> str:
    copy = next(iter(copies(facts, name)), None)
    if copy and copy.source not in ("environment", "base"):
        return f"keep {copy.folder} off Python's path, or correct {copy.name} there"
    agreed, opposed = _sides(facts, name)
    askers = [*dict.fromkeys(need.asker for need in opposed)]
    if ranges.pillars(facts).intersection(askers):
        return f"install a release of {askers[0]} that fits, or give it an environment of its own"
    commands = [cures.pip(facts, "uninstall", *askers)] if askers else []
    if not copy or not all(need.allows(copy.version) for need in agreed):
        maker, versions = conda_maker(facts, name), ranges.joined(agreed)
        if maker and (not copy or copy.conda):
            commands.append(
                cures.conda(facts, *["--force-reinstall"] * (not copy), maker + versions)
            )
        else:
            commands.append(cures.pip(facts, "install", package + versions))
    if ranges.essentials(facts).intersection(askers):  # They must stay, in a release that fits.
        commands = [cures.pip(facts, "install", package + ranges.joined(agreed), *askers)]
    does = f"looks for a release of {' and '.join(askers)} that fits" if askers else ""
    by_hand = cures.run_inside(facts, ", then ".join(commands)) if commands else ""
    return cures.repair_or(facts, by_hand, does)
