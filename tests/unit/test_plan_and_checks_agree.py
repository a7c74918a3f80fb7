"""What the plan accepts, the checks accept, over a grid of drivers and cards.

tests/recorded/kernels.json holds what the probe counted in each release's real Linux wheel. For
each card: the modules that are compiled, those that are PTX, and the newest version of that PTX.
"""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import pytest

from envkit import NoStackError, shipped_recipes
from envkit.environment.target import Target
from envkit.faults.driver.checks import driver
from envkit.faults.gpu.checks import gpu, kernels
from envkit.frameworks.model import frameworks
from envkit.probe.facts import Fact, Facts
from envkit.recipe.load import load_recipe
from envkit.stack.candidates import gpu_candidates
from envkit.stack.driver import cuda_of_ptx
from envkit.stack.fit import Fit
from tests.support.tools import ROOT
from tests.unit.test_resolver import machine, plan, recipe_from

COUNTED = json.loads((ROOT / "tests/recorded/kernels.json").read_bytes())
CARDS = [card for card in COUNTED["tensorflow 2.10"] if card != "modules"]
DRIVERS = [
    *[("450.80.02", "11.0"), ("470.256.02", "11.4"), ("515.105.01", "11.7"), ("520.61.05", "11.8")],
    *[("525.147.05", "12.0"), ("535.104.05", "12.2"), ("550.54.14", "12.4"), ("555.42.06", "12.5")],
    *[("570.86.16", "12.8"), ("580.95.05", "13.0"), ("535.104.05", None)],
    ("470.256.02", "12.9"),  # With a forward-compatibility library.
]
# One of each set of limits.
ON_A_GPU = [r for each in shipped_recipes() if (r := load_recipe(each.name)).device != "cpu"]
SHIPPED = {repr(recipe.stack): recipe.name for recipe in ON_A_GPU}.values()
PINNED = [{name: f"=={series}.*"} for name, series in map(str.split, COUNTED)]


def objections(chosen, target):
    """The checks' failures, had this plan been installed on this machine."""
    counted = COUNTED[f"{chosen.framework} {chosen.framework_version.rpartition('.')[0]}"]
    [card] = target.gpus
    native, ptx, *version = counted[card.compute_capability]
    support = {"native": native, "ptx": ptx, "cache_bytes": 0, "ptx_version": version}
    build = {"version": chosen.framework_version, "package": "", "cuda_build": True}
    found = {
        f"{chosen.framework}_build": build | {"cuda": chosen.cuda, "cudnn": chosen.cudnn},
        "devices": [{"name": card.name, "capability": card.compute_capability}],
        "kernels": {
            "modules": counted["modules"],
            "targets": {card.compute_capability: support},
            "cache": {"maxsize": None, "disable": None},
        },
    }
    environment = Target("app", Path("app"), "envkit", False, False, chosen)
    facts = Facts(environment, target, {name: Fact(value) for name, value in found.items()})
    outcomes = [check(facts) for check in (driver, kernels, gpu)]
    return [outcome.fault for outcome in outcomes if outcome.status == "failed"]


@pytest.mark.parametrize("recipe", [*SHIPPED, *PINNED], ids=str)
def test_what_the_plan_accepts_the_checks_accept(recipe):
    recipe, accepted = replace(recipe_from(recipe), device="gpu"), 0
    candidates = gpu_candidates(recipe, frameworks()[recipe.stack.framework], "linux-64")
    for card, (number, cuda) in itertools.product(CARDS, DRIVERS):
        target = machine(card, driver=number, driver_cuda=cuda)
        try:
            Fit(candidates, recipe, target)  # A whole refusal would also work out its advice.
        except NoStackError:
            continue
        chosen, accepted = plan(recipe, target), accepted + 1
        assert objections(chosen, target) == [], (card, number, chosen.framework_version)
    assert accepted >= 8  # CUDA 13 runs on one of these drivers, and on eight of the cards.


def test_an_h100_with_driver_535_gets_a_tensorflow_whose_ptx_it_can_compile():
    older, newer = machine("9.0", driver="535.104.05"), machine("9.0", driver="555.42.06")
    assert plan("tensorflow-gpu", older).tensorflow == "2.16.2"
    assert objections(plan("tensorflow-gpu", newer), older) == ["driver_too_old"]
    with pytest.raises(NoStackError, match=r"555 or newer \(it has to compile CUDA"):
        plan({"tensorflow": "==2.22.*"}, older)


@pytest.mark.parametrize(
    ("release", "card"), [*((f"2.{n}", "12.0") for n in range(16, 21)), ("2.22", "10.0")]
)
def test_a_tensorflow_that_fails_on_blackwell_is_refused_by_both(release, card):
    recipe, target = {"tensorflow": f"=={release}.*"}, machine(card, driver="580.95.05")
    with pytest.raises(NoStackError, match="no build that runs on this GPU"):
        plan(recipe, target)
    made_elsewhere = plan(recipe, replace(target, gpus=()))
    assert objections(made_elsewhere, target) == ["gpu_arch_unsupported"] * 2


@pytest.mark.parametrize("release", frameworks()["tensorflow"].releases, ids=lambda r: r.series)
def test_the_tables_ptx_is_that_of_the_wheel(release):
    _, _, *version = COUNTED[f"tensorflow {release.series}"]["9.0"]
    assert cuda_of_ptx(version) in ([release.ptx_cuda] if release.ptx_cuda else ["11.0", "11.2"])
