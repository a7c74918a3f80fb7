"""Where the packages that Python imports have come from."""

from __future__ import annotations

import re

from envkit.faults import cures
from envkit.faults.outcome import Outcome, failed, noted, passed, warned
from envkit.faults.ranges import family, limits_on
from envkit.probe.facts import Facts
from envkit.probe.survey import MODULES

_TOOLS = ("pip", "setuptools", "wheel", "packaging")


def isolation(facts: Facts) -> Outcome:
    """No package from ~/.local or PYTHONPATH takes the place of the environment's own."""
    found = facts.get("packages")["python"]
    first = {p["name"]: p for p in reversed(found)}
    own = {p["name"]: p["version"] for p in found if p["source"] == "environment"}
    leaked = [
        p
        for p in first.values()
        if p["source"] in ("user site", "PYTHONPATH")
        and own.get(p["name"]) != p["version"]
        and (p["name"] in own or family(p["name"]) in (*MODULES, "tensorflow"))
    ]
    if not leaked:
        return passed("nothing outside it takes a package's place")
    evidence = [
        f"{p['name']} {p['version']} in {p['folder']}"
        + (f" hides the environment's {own[p['name']]}" if p["name"] in own else "")
        for p in leaked
    ]
    errors = "".join(fact.error or "" for fact in facts.activated.values())
    harmful = [p for p in leaked if p["folder"] in errors] or [
        p
        for p in leaked
        if any(x.fatal and not x.allows(p["version"]) for x in limits_on(facts, p["name"]))
    ]
    worst = (harmful or leaked)[0]
    setting = ("PYTHONNOUSERSITE", "1") if worst["source"] == "user site" else ("PYTHONPATH", None)
    fix = f"run {cures.set_variable(facts, *setting)}, and install here what is then missing"
    summary = f"Python takes {worst['name']} {worst['version']} from outside the environment"
    return (failed if harmful else warned)("user_site_leak", summary, fix, evidence)


def overwritten(facts: Facts) -> Outcome | None:
    """pip has not replaced a package that conda installed and still lists."""
    found = facts.get("packages")
    if not found["conda"]:
        return None
    by_pip = {
        p["name"]: p for p in found["python"] if p["source"] == "environment" and "conda" not in p
    }
    pairs = [
        (package, by_pip[name])
        for package in found["conda"]
        for name in {
            re.sub(r"[_.]+", "-", record.split("-")[0]).lower() for record in package["records"]
        }
        if name in by_pip
    ]
    evidence = [
        f"pip's {p['name']} {p['version']} over conda's {c['name']} {c['version']}"
        for c, p in pairs
    ]
    if not pairs:
        return passed(f"none of conda's {len(found['conda'])} packages is overwritten by pip")
    serious = [(c, p) for c, p in pairs if p["name"] not in _TOOLS]
    names = [p["name"] for _, p in serious or pairs]
    summary = f"pip has overwritten conda's {', '.join(names)}"
    if not serious:
        return noted("pip_overwrote_conda", summary, evidence, "nothing: that does no harm")
    again = cures.conda(
        facts, "--force-reinstall", *(f"{c['name']}={c['version']}" for c, _ in serious)
    )
    fix = f"for conda's, activate it and run {cures.pip(facts, 'uninstall', *names)}, then {again}"
    broken = any(facts.failed(f"import {MODULES.get(family(name))}") for name in names)
    return (failed if broken else warned)("pip_overwrote_conda", summary, fix, evidence)
