"""The rehearsal, and busy or slow cards, with real TensorFlow on the stand-in driver."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.tools import (
    ENVKIT,
    ROOT,
    STANDIN,
    check_of,
    damaged,
    envkit,
    envkit_json,
    failures,
    faults,
    late_hook,
    run,
    statuses,
)
from tests.support.truth import without_system_cuda

ONE_CARD = ("--compute-capability=8.6", "--skip=application,unactivated,toolchain,compute")
SMOKE = """
import tempfile
import tensorflow as tf

weights = tf.Variable(tf.ones((3, 3, 1, 4)))

@tf.function(jit_compile=True)
def denoise(images):
    return tf.math.log1p(tf.nn.conv2d(images, weights, 1, "SAME"))

@tf.function(jit_compile=True)
def angles(x):
    return tf.math.atan2(x, x + 1)

def check_compiled():
    denoise(tf.ones((2, 8, 8, 1)))
    tf.function(lambda x: angles(x) + 1)(tf.ones(4))

def check_eager():
    tf.signal.fft2d(tf.ones((4, 4), tf.complex64))  # The stand-in does not survive this.
    tf.math.cumsum(tf.ones(4, tf.float64))

def check_saved():
    saved = tf.Module()
    saved.run = tf.function(tf.math.lgamma, input_signature=[tf.TensorSpec([None])])
    folder = tempfile.mkdtemp()
    tf.saved_model.save(saved, folder)
    tf.saved_model.load(folder).run(tf.ones(3))
"""
# F(4x4, 3x3), with each factor of a product cut to TensorFloat-32's ten bits.
WINOGRAD = """
import runpy, sys, numpy as np
case = runpy.run_path(sys.argv[1])["convolution"](None)
images, kernel = case.inputs
B = np.array([[4,0,-5,0,1,0], [0,-4,-4,1,1,0], [0,4,-4,-1,1,0], [0,-2,-1,2,1,0], [0,2,-1,-2,1,0],
              [0,4,0,-5,0,1]])
G = np.array([[6,0,0], [-4,-4,-4], [-4,4,-4], [1,2,4], [1,-2,4], [0,0,24]]) / 24
A = np.array([[1,1,1,1,1,0], [0,1,-1,2,-2,0], [0,1,1,4,4,0], [0,1,-1,8,-8,1]])
for half in (0, 0x1000):
    cut = lambda x: ((x.astype("f4").view("u4") + half) & 0xFFFFE000).astype("u4").view("f4")
    U, found = cut(np.einsum("ai,ijco,bj->abco", G, kernel, G)), np.zeros_like(case.expected)
    for y in range(0, 16, 4):
        for x in range(0, 16, 4):
            V = cut(np.einsum("ai,nijc,bj->nabc", B, images[:, y:y+6, x:x+6], B))
            found[:, y:y+4, x:x+4] = np.einsum("ia,nabc,abco,jb->nijo", A, V, U, A)
    print(np.abs(found - case.expected).max() / case.tolerance)
print(np.abs(images).min() * np.abs(kernel).min() / case.tolerance)
"""


@pytest.fixture
def prefix(sleap_gpu):
    return Path(sleap_gpu["prefix"])


def verify(prefix, *options, start=(), env=None):
    return json.loads(
        run(*start, *ENVKIT, "verify", "-p", prefix, "--json", *options, env=env).stdout
    )


def test_the_shipped_library_is_what_its_source_gives(tmp_path):
    built = run(sys.executable, ROOT / "scripts/build_standin.py", tmp_path, STANDIN.name)
    assert built.returncode == 0, built.stderr
    assert (tmp_path / STANDIN.name).read_bytes() == STANDIN.read_bytes(), "run `make standin`"


def test_create_rehearses_sleaps_own_operations(sleap_gpu):
    check = check_of(sleap_gpu, "rehearsal")
    said = r"SLEAP's (\d+) GPU operations were compiled for compute capability 5.0 and 9.0, but not"
    assert int(re.match(said, check["summary"])[1]) > 80
    for operation in ("Conv2D(float32)", "FloorMod(int64)", "Dilation2D(float32)"):
        assert operation in check["evidence"][1]
    assert not sleap_gpu["gpu_proved"]


def test_with_no_libdevice_it_fails_as_sleap_did_even_beside_a_system_cuda(prefix, tmp_path):
    system = shutil.copytree(prefix / "cuda", tmp_path / "cuda", ignore=lambda *_: ["lib"])
    with damaged(prefix / "cuda/nvvm"):
        report = verify(prefix, *ONE_CARD, start=without_system_cuda(tmp_path, system))
    assert (failures(report), faults(report)) == (["libdevice", "rehearsal"], ["libdevice_missing"])
    assert "JIT compilation failed. [Op:FloorMod]" in check_of(report, "rehearsal")["summary"]


def test_doctor_rehearses_an_environment_that_envkit_did_not_make(prefix):
    options = ["--compute-capability=7.5", "--skip=files,toolchain,compute,application"]
    with damaged(prefix / "etc/envkit/environment.json"):
        report = envkit_json("doctor", "-p", prefix, *options)
    assert "compiled for compute capability 7.5" in check_of(report, "rehearsal")["summary"]


def test_the_stand_in_stays_in_its_own_process(prefix, tmp_path):
    (tmp_path / "ptxas").write_text(
        f'#!/bin/sh\necho "[$LD_PRELOAD]" $(grep -c standin /proc/$$/maps) >>{tmp_path}/seen\n'
        f'exec "{(prefix / "cuda/bin/ptxas").resolve()}" "$@"\n'
    )
    with (
        damaged(prefix / "wrapper/ptxas", (tmp_path / "ptxas").read_text()),
        late_hook(prefix, 'export PATH="$CONDA_PREFIX/wrapper:$PATH"'),
    ):
        report = verify(prefix, *ONE_CARD)
    (prefix / "wrapper").rmdir()
    assert (statuses(report)["rehearsal"], statuses(report)["gpu"]) == ("passed", "skipped")
    assert {*(tmp_path / "seen").read_text().splitlines()} == {"[] 0"}


def test_a_script_is_replayed_past_a_crash_with_its_xla_functions_and_saved_models(
    tmp_path, prefix
):
    """`prefix` has put TensorFlow and CUDA in the cache, so this is no large install."""
    (tmp_path / "smoke.py").write_text(SMOKE)
    stack = 'stack = {python = "3.8", tensorflow = "2.10"}'
    (tmp_path / "lab.toml").write_text(f'device = "gpu"\n{stack}\nsmoke.script = "smoke.py"\n')
    options = ["-y", "-p", tmp_path / "env", "--compute-capability=8.6"]
    check = check_of(envkit_json("create", tmp_path / "lab.toml", *options), "rehearsal")
    assert check["summary"].endswith("8.6, but not run; 1 more could not be tried")
    _, replayed, assembled, left_out = check["evidence"]
    assert all(name in replayed for name in ("Cumsum(float64, int32)", "Lgamma(float32)"))
    assert all(f"{name} (jit_compile)" in assembled for name in ("denoise", "angles"))
    assert "FFT2D" in left_out


@pytest.mark.parametrize("busy", ["full", "taken"])
def test_a_busy_card_is_left_alone_and_the_free_one_is_checked(prefix, gpu, busy):
    report = verify(prefix, "--skip=application,unactivated,toolchain", env=gpu(f"8.6:{busy} 7.5"))
    assert (statuses(report)["gpu"], statuses(report)["math_cpu"]) == ("warned", "passed")
    assert re.match(r"only Stand-in 1 .* GPU 0 .* is busy", check_of(report, "gpu")["summary"])
    assert (
        check_of(report, "cublas_gpu")["summary"] == "correct results on GPU:0 for matrix product"
    )
    assert "rehearsal" not in statuses(report)


def test_when_every_card_is_busy_the_gpu_is_rehearsed_and_not_proved(prefix, gpu):
    options, env = ["--skip=application,unactivated,toolchain"], gpu("8.6:taken 8.6:full")
    report = verify(prefix, *options, env=env)
    assert (report["status"], report["gpu_proved"], faults(report)) == (
        "passed",
        False,
        ["gpu_busy"],
    )
    assert "every GPU is busy" in report["not_proved"][0]
    assert statuses(report)["rehearsal"] == statuses(report)["math_cpu"] == "passed"


def test_a_driver_that_is_slow_over_ptx_fails_nothing(prefix, gpu):
    slow = {"STANDIN_LOAD_MS": 600_000, "ENVKIT_STEP_TIMEOUT": 25}
    # Only `mod` loads a module then, so only one step has to be waited for.
    quick = "import tensorflow as tf\ntf.nn.conv2d = tf.matmul = None\n"
    with damaged(prefix / "lib/python3.8/site-packages/sitecustomize.py", quick):
        report = verify(prefix, "--skip=application,unactivated", env=gpu("9.0") | slow)
    assert "still compiling" in check_of(report, "jit_gpu")["summary"]
    assert (statuses(report)["jit_gpu"], "timeout" in faults(report)) == ("skipped", False)


def test_the_start_with_no_activation_sees_no_card(prefix, tmp_path):
    note = (
        f"open('{tmp_path}/seen', 'a').write(os.environ.get('CUDA_VISIBLE_DEVICES', 'all') + ' ')"
    )
    with damaged(prefix / "lib/python3.8/site-packages/zz.pth", f"import os; {note}"):
        verify(prefix, "--skip=tensorflow,toolchain,application", env={"CUDA_VISIBLE_DEVICES": "3"})
    assert {*(tmp_path / "seen").read_text().split()} == {"3", "-1"}


def test_the_convolutions_tolerance_allows_tensorfloat_32_and_no_wrong_term(prefix):
    cases = ROOT / "envkit/probe/inside/cases.py"
    shown = envkit("run", "-p", prefix, "python", "-c", WINOGRAD, cases).stdout
    cut, rounded, smallest_term = map(float, shown.split())
    assert 0 < rounded <= cut < 0.75
    assert smallest_term >= 2
