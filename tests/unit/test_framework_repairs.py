"""Which repairs are planned for PyTorch and JAX. tests/real/heavy makes them for real."""

from dataclasses import replace

import pytest

from envkit.faults.suite import plan_repairs, run_checks
from envkit.probe.facts import Fact
from tests.support.listed import build, listed
from tests.unit.test_framework_parts import (
    CONDA,
    CPU,
    CU130,
    JAX,
    JAX_12,
    MAKERS,
    NVCC,
    PLUGIN,
    WHOLE,
    problems,
    with_cudnn,
)

WITH_PLUGIN = f"{WHOLE}, {PLUGIN.format('0.10.2')}"
NO_CUDNN = Fact(error="ImportError: libcudnn.so.9: cannot open shared object file: No such file")


def planned(facts):
    return [repair.description for repair in plan_repairs(facts, run_checks(facts)[1])]


def with_toolchain(libdevice=None, ptxas=None, source="XLA_FLAGS"):
    """JAX with its plugin, and without the wheel that holds ptxas and libdevice."""
    xla = {
        "flags": {"value": "", "read": [], "ignored": "", "fatal": False},
        "data_dir": None,
        "data_dir_owned": False,
        "data_dir_from": source,
        "libdevice": {
            "path": libdevice,
            "owned": False,
            "defect": None,
            "searched": [],
            "unseen": [],
        },
        "ptxas": {"path": ptxas and "/cuda/bin/ptxas", "version": ptxas},
    }
    wheel = {"name": NVCC, "wanted": ">=12.6.85", "version": None}
    jax = build("0.10.2", "12.1", wheels=[wheel]) | {"cudnn": "9.8"}
    return listed(WITH_PLUGIN, "8.6", "570.86", jax=jax, steps={"xla": Fact(xla)})


@pytest.mark.parametrize(
    ("facts", "goal"),
    [
        (listed("torch==2.13.0+cpu", "8.6", torch=CPU), "install PyTorch 2.13.0 for CUDA 13.0"),
        (listed(WHOLE, "8.6", jax=JAX), "install JAX 0.10.2 for CUDA 12"),
        (listed("torch==2.13.0", "8.6", "550.54", torch=CU130), "install PyTorch 2.10.0 for"),
        # The new build brings its own torchvision, so that takes no second repair.
        (listed("torch==2.13.0, torchvision==0.26.0", "6.1", torch=CU130), "install PyTorch 2.7.1"),
        (listed("torch==2.13.0, torchvision==0.26.0", torch=CU130), "make torchvision match"),
        (
            listed("jax==0.10.2, jaxlib==0.9.2", jax=JAX),
            "bring all of JAX's packages to version 0.10.2",
        ),
        (
            listed(f"{WITH_PLUGIN}, torch==2.13.0, torchvision==0.26.0", jax=JAX_12, torch=CU130),
            "make torchvision match",
        ),
        (
            listed(f"{MAKERS}, mkl 2025.0.0 h1 conda-forge", torch=CONDA),
            "install the MKL that PyTorch",
        ),
        (with_cudnn(None), "install the NVIDIA packages that PyTorch needs"),
        (with_cudnn("8.9.2.26"), "install the NVIDIA packages that PyTorch needs"),
        (with_toolchain(), "install the NVIDIA packages that JAX needs"),
        (with_toolchain("/cuda/libdevice", "13.0.88"), "install the NVIDIA packages that JAX"),
        # JAX would not look in the wheel.
        (with_toolchain(source="CUDA_ROOT"), f"take ptxas and libdevice from {NVCC}==12."),
    ],
)
def test_one_repair_is_planned(facts, goal):
    (description,) = planned(facts)
    assert description.startswith(goal)
    assert "--fix" in problems(facts)[0].fix


@pytest.mark.parametrize(
    "facts",
    [
        listed("pytorch 2.5.1 cpu_mkl conda-forge", "8.6", torch=build("2.5.1", None, "conda")),
        listed(f"{MAKERS}, mkl 2025.0.0 h1 defaults", torch=CONDA),
        listed("torch==2.13.0, app==1", "6.1", torch=CU130, wants={"app": ["torch>=2.9"]}),
    ],
)
def test_a_cure_offers_no_repair_that_is_not_planned(facts):
    assert planned(facts) == []
    assert "--fix" not in problems(facts)[0].fix


def test_a_wheel_that_stops_the_import_is_the_only_finding():
    (finding,) = problems(with_cudnn("8.9.2.26", steps={"torch": NO_CUDNN}))
    assert finding.fault == "cudnn_version_mismatch"
    assert finding.summary.startswith("PyTorch will not start, because nvidia-cudnn-cu12 8.9.2.26")


def test_an_import_that_fails_for_another_reason_is_not_blamed_on_a_wheel():
    found = problems(with_cudnn("8.9.2.26", steps={"torch": Fact(error="KeyError: 3")}))
    assert [finding.fault for finding in found] == ["cudnn_version_mismatch", "torch_failed"]


def test_an_old_driver_is_the_only_reason_given_for_a_gpu_that_is_not_seen():
    facts = listed("torch==2.13.0", "8.6", "550.54", torch=CU130, pasted=True)
    steps = {**facts.activated, "devices": Fact([])}
    facts = replace(facts, machine=replace(facts.machine, described=False), activated=steps)
    assert [finding.fault for finding in problems(facts)] == ["driver_too_old"]


def test_an_import_that_a_missing_package_explains_is_no_second_finding():
    error = Fact(error="ModuleNotFoundError: No module named 'sympy'")
    facts = listed("torch==2.13.0", torch=CPU, wants={"torch": ["sympy"]}, steps={"torch": error})
    assert [(f.fault, f.check) for f in problems(facts)] == [("module_missing", "requirements")]
