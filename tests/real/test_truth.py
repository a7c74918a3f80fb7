"""envkit's verdict with no device, against what real TensorFlow does on the stand-in GPU."""

import contextlib
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from envkit.system import files
from tests.support.breakages import BREAKAGES, Stack
from tests.support.tools import (
    ENVKIT,
    check_of,
    damaged,
    envkit,
    envkit_json,
    failures,
    faults,
    install_wheels,
    run,
    site_packages,
    statuses,
)
from tests.support.truth import activated, observe, without_system_cuda

NEW_DRIVER = {"driver": "575.57.08", "cuda": 12090}


@pytest.fixture(scope="module")
def spares(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spares")
    yield install_wheels(folder, "nvidia-cuda-nvcc-cu11==11.7.99", "nvidia-cudnn-cu12==9.1.0.70")
    shutil.rmtree(folder)


@pytest.fixture(
    scope="module", params=[11, pytest.param(12, marks=pytest.mark.slow)], ids=["cuda11", "cuda12"]
)
def installed(request, tmp_path_factory, heavy):
    if request.param == 11:
        yield 11, Path(request.getfixturevalue("sleap_gpu")["prefix"])
        return
    folder = tmp_path_factory.mktemp("cuda12")
    recipe, prefix = folder / "cuda12.toml", folder / "with space" / "env"
    recipe.write_text('device = "gpu"\n[stack]\ntensorflow = "2.22"\n')
    with heavy:
        envkit("create", recipe, "-y", "-p", prefix, env={"CUDA_VISIBLE_DEVICES": ""})
    yield 12, prefix
    envkit("remove", "-p", prefix, "-y")


@pytest.fixture
def stack(installed, spares, tmp_path):
    return Stack(*installed, tmp_path, spares)


def verdict(start, prefix, *options, env=None):
    skip = "--skip=application,unactivated"
    return json.loads(
        run(*start, *ENVKIT, "verify", "-p", prefix, skip, "--json", *options, env=env).stdout
    )


@pytest.mark.parametrize("name", BREAKAGES)
def test_the_verdict_agrees_with_tensorflow(stack, gpu, name):
    breakage, expected, says = BREAKAGES[name]
    with contextlib.ExitStack() as changes, ThreadPoolExecutor() as pool:
        for change in breakage(stack):
            changes.enter_context(change)
        start = without_system_cuda(stack.scratch, stack.system_cuda)
        card = gpu("8.9", **NEW_DRIVER)
        watching = pool.submit(observe, start, activated(stack.prefix), card, stack.scratch)
        no_device = {"CUDA_VISIBLE_DEVICES": ""}
        report = verdict(start, stack.prefix, "--compute-capability", "8.9", env=no_device)
        truth = watching.result()

    taken = {"libdevice": truth.libdevice, "ptxas": truth.ptxas}
    for check, path in taken.items():
        found = check_of(report, check)
        assert not path or path in "\n".join([found["summary"], *found["evidence"]])
    on_its_own = truth.works and all(files.is_inside(p, stack.prefix) for p in taken.values())
    assert (report["status"] == "passed") == on_its_own, truth.output[-3000:]
    assert statuses(report)["jit_gpu"] == "skipped"
    compiles = on_its_own or name == "wrong_cudnn"  # Only a convolution needs cuDNN.
    assert (statuses(report)["rehearsal"] == "passed") == compiles
    if fault := expected[stack.cuda]:
        assert faults(report)[0] == fault
        assert re.search(says, truth.output) if says else truth.works, truth.output[-3000:]
    else:
        assert on_its_own
        assert name != "whole" or report["findings"] == []


@pytest.mark.parametrize("installed", [11], ids=["cuda11"], indirect=True)
def test_the_hook_or_the_start_up_file_cures_the_original_fault(stack, gpu):
    def attempt(python, env=None):
        start = without_system_cuda(stack.scratch)
        return observe(start, python, gpu() | (env or {}), stack.scratch)

    python, libraries = stack.prefix / "bin/python", f"{stack.prefix}/cuda/lib"
    with damaged(site_packages(stack.prefix) / "00-envkit.pth"):
        broken = attempt([python], {"LD_LIBRARY_PATH": libraries})
        assert "GPUs: 1" in broken.output
        assert "JIT compilation failed. [Op:FloorMod]" in broken.output
        assert attempt(activated(stack.prefix)).works
    assert attempt([python]).works


MACHINES = {
    # The stand-ins' settings, CUDA_VISIBLE_DEVICES, the GPUs that work, and the first fault.
    "driver not loaded": ({"init": 9}, None, [], None),
    "version mismatch": ({"init": 18}, None, [], "driver_library_mismatch"),
    "several GPUs": ({"gpus": "8.6 7.5 8.0"}, None, [0, 2, 1], None),
    "some hidden by number": ({"gpus": "3.0 8.6 7.5"}, "1,0,7,2", [2, 1], None),
    "some hidden by UUID": ({"gpus": "3.0 8.6 7.5"}, "GPU-2,GPU-1,GPU-7,GPU-0", [2, 1], None),
    "all hidden": ({}, "-1", [], None),
    "a MIG slice": ({"gpus": "3.0 8.0/2"}, "MIG-1100", [1], None),
    "MIG with no slice": ({"gpus": "8.0/0"}, None, [], "mig_unconfigured"),
}


@pytest.mark.parametrize("name", MACHINES)
def test_what_nvml_shows_agrees_with_tensorflow(stack, gpu, name):
    settings, visible, working, fault = MACHINES[name]
    env = gpu(**NEW_DRIVER | settings) | {"CUDA_VISIBLE_DEVICES": visible}
    report = verdict([], stack.prefix, "--skip=compute,toolchain,rehearsal", env=env)
    assert faults(report)[:1] == ([fault] if fault else [])
    # The gpu check's names are TensorFlow's own, and the machine's are NVML's.
    seen = re.findall(r"Stand-in (\d)", check_of(report, "gpu")["summary"])
    assert [*map(int, seen)] == working
    usable = [g["name"] for g in report["machine"]["gpus"] if not g["hidden"] and g["mig"] != []]
    assert usable == [f"Stand-in {index}" for index in sorted(working)]
    assert statuses(report)["gpu"] == ("failed" if fault else "passed" if working else "skipped")


def test_an_old_driver_is_refused_by_the_real_runtime_too(stack, gpu):
    """The stand-in is not preloaded here, so NVIDIA's runtime judges the driver's version."""
    old = {11: ("440.33.01", 10020), 12: ("470.82.01", 11040)}[stack.cuda]
    oldest_accepted = {11: ("450.80.02", 11000), 12: ("525.60.13", 12000)}[stack.cuda]
    runtime = {11: "libcudart.so.11.0", 12: "libcudart.so.12"}[stack.cuda]
    ask = f"import ctypes; print(ctypes.CDLL({runtime!r}).cudaFree(0))"
    for (driver, cuda), fault in ((old, ["driver_too_old"]), (oldest_accepted, [])):
        env = gpu("7.5", driver=driver, cuda=cuda)
        env["LD_LIBRARY_PATH"] = f"{env.pop('LD_PRELOAD').parent}:{env['LD_LIBRARY_PATH']}"
        report = verdict([], stack.prefix, "--skip=tensorflow,toolchain", env=env)
        assert faults(report) == fault
        insufficient_driver = run(*activated(stack.prefix), "-c", ask, env=env).stdout == "35\n"
        assert insufficient_driver == bool(fault)


@pytest.mark.parametrize(
    ("cache", "expected"),
    [
        ({}, "ptx_fallback"),
        ({"CUDA_CACHE_MAXSIZE": 1 << 20}, "ptx_cache_too_small"),
        ({"CUDA_CACHE_DISABLE": 1}, "ptx_cache_too_small"),
    ],
)
def test_a_gpu_with_no_kernels_gets_a_warning_and_a_large_cache(stack, cache, expected):
    newest = {11: "9.0", 12: "12.0"}[stack.cuda]
    report = verdict(
        [], stack.prefix, "--skip=tensorflow", "--compute-capability", newest, env=cache
    )
    assert (statuses(report)["kernels"], faults(report)) == ("warned", [expected])
    size = envkit("run", "-p", stack.prefix, "printenv", "CUDA_CACHE_MAXSIZE", env=cache).stdout
    assert int(size) == cache.get("CUDA_CACHE_MAXSIZE", 1 << 32)


def test_gpus_and_drivers_that_the_stack_cannot_serve(stack, nvml):
    def judged(*options, env=None):
        return verdict([], stack.prefix, "--skip=tensorflow", *options, env=env)

    assert "kernels" in failures(judged("--compute-capability", "3.0"))
    assert failures(judged("--compute-capability", "8.9", "--driver", "470.82")) == ["driver"]
    # TensorFlow's small kernels come as PTX here, which minor-version compatibility does not cover.
    gpus, driver, cuda = {11: ("8.0", "450.80.02", 11000), 12: ("9.0", "525.60.13", 12000)}[
        stack.cuda
    ]
    expected = {11: [], 12: ["kernels"]}[stack.cuda]
    assert failures(judged(env=nvml(gpus, driver, cuda=cuda))) == expected


@pytest.mark.parametrize("installed", [11], ids=["cuda11"], indirect=True)
def test_only_right_results_on_the_device_are_proof(stack, gpu):
    """The stand-in does a matrix product, and runs no other kernel."""
    options = ["--skip=application,unactivated,toolchain", "--require-gpu"]
    report = envkit_json("verify", "-p", stack.prefix, *options, env=gpu("8.6 7.5"), code=1)
    assert failures(report) == ["jit_gpu", "cudnn_gpu", "channels_first"]
    assert (
        check_of(report, "cublas_gpu")["summary"]
        == "correct results on GPU:0, GPU:1 for matrix product"
    )
    evidence = check_of(report, "jit_gpu")["evidence"]
    assert ["differs from NumPy" in line for line in evidence] == [True] * 6
    assert not report["gpu_proved"]


@pytest.mark.parametrize("installed", [11], ids=["cuda11"], indirect=True)
def test_a_silent_move_to_the_cpu_fails(stack, gpu):
    patch = (
        "import tensorflow as tf\nreal = tf.matmul\n"
        "def on_cpu(*a):\n    with tf.device('CPU:0'): return real(*a)\ntf.matmul = on_cpu\n"
    )
    with damaged(site_packages(stack.prefix) / "sitecustomize.py", patch):
        report = verdict([], stack.prefix, "--skip=toolchain", env=gpu())
    assert statuses(report)["math_cpu"] == "passed"
    assert "it ran on CPU:0" in check_of(report, "cublas_gpu")["summary"]
    assert "cpu_fallback" in faults(report)
