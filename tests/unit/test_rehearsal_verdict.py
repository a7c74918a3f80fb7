"""Who gets the blame when a rehearsal goes wrong, and when the driver is only slow."""

import pytest

from envkit.frameworks.model import frameworks
from envkit.probe.rehearsing import rehearsal_steps, rehearse
from envkit.report import judge
from tests.support.recorded import recorded
from tests.unit.test_resolver import machine

HEALTHY = "healthy sleap-gpu"
JIT_FAILED = "UnknownError: JIT compilation failed. [Op:FloorMod]"
PTXAS_WARNING = "W asm_compiler.cc:111] *** WARNING *** You are using ptxas 11.0"


def did(*operations, **more):
    listed = [{"name": name, "error": error, **more} for name, error in operations]
    return {"value": {"operations": listed}}


def crashed(printed):
    return {"error": printed, "ending": "was killed by SIGSEGV"}


def judged(other=None, **parts):
    usual = {
        "mod": did(("FloorMod(int64)", None), modules=["cubin"]),
        "xla": did(("sin", None), modules=["cubin"]),
        "script": did(("Conv2D(float32)", None), ("Relu(float32)", None)),
    }
    changes = {f"activated/rehearse {part} 8.6": fact for part, fact in (usual | parts).items()}
    changes |= {"activated/rehearsal": {"value": True}, "target/title": "SLEAP"}
    report = judge(recorded(HEALTHY, changes | (other or {})))
    return report, next(check for check in report.checks if check.id == "rehearsal")


def test_a_pass_says_what_was_compiled_and_proves_no_gpu():
    report, check = judged()
    said = "SLEAP's 2 GPU operations were compiled for compute capability 8.6, but not run"
    assert (check.status, check.summary, report.gpu_proved) == ("passed", said, False)


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ({"mod": did(("FloorMod(int64)", JIT_FAILED))}, "libdevice_missing"),
        ({"script": did(("Pow(float32)", JIT_FAILED))}, "libdevice_missing"),
        ({"mod": did(("FloorMod(int64)", None), modules=["ptx"])}, "ptxas_missing"),
        ({"xla": did(("lgamma", "NVRTC made no kernel: it lacks its builtins"))}, "jit_failed"),
        (
            {"mod": crashed("LLVM ERROR: PTX version 8.5 does not support target 'sm_100'.\nmore")},
            "gpu_arch_unsupported",
        ),
        ({"xla": {"value": {"operations": [], "outside": ["/x"]}}}, "cuda_library_missing"),
    ],
)
def test_a_compilers_error_is_the_environments(parts, fault):
    report, check = judged(**parts)
    assert (check.status, [finding.fault for finding in report.findings]) == ("failed", [fault])


@pytest.mark.parametrize(
    "parts",
    [
        {"xla": did(("sin", "InternalError: Failed to launch CUDA kernel: CUDA_ERROR_STANDIN"))},
        {"mod": crashed(f"{PTXAS_WARNING}\nFatal Python error: Segmentation fault")},
        {"mod": crashed("2026-01-01 10:00:00.1: F gpu_util.cc:386] CPU->GPU Memcpy failed")},
        {"xla": {"error": "", "ending": "ran out of time", "timed_out": True}},
        {"other": {"activated/rehearsal": {"error": "OSError: cannot open shared object file"}}},
    ],
)
def test_any_other_is_not(parts):
    report, check = judged(**parts)
    assert (report.status, report.findings, check.status) == ("passed", (), "skipped")
    assert "does not mean that the environment is faulty" in check.summary


def test_what_the_replay_leaves_out_is_counted():
    refused = ("Svd(float32)", "cuSolverDN call failed")
    on_cpu = ("Unique(bool)", "Could not satisfy device specification")
    _, check = judged(script=did(("Relu(float32)", None), refused, on_cpu))
    assert check.summary.startswith("SLEAP's 1 GPU operation was compiled")
    assert check.summary.endswith("but not run; 1 more could not be tried")
    report, check = judged(script=crashed(""))
    assert check.summary.startswith("FloorMod(int64), sin were compiled")
    assert "smoke script's operations" in report.not_proved[-1]


def test_it_does_not_pass_with_a_system_cuda():
    report, check = judged({"activated/xla/value/libdevice/owned": False})
    assert (check.status, "from outside the environment" in check.summary) == ("failed", True)
    assert [finding.check for finding in report.findings] == ["libdevice"]


@pytest.mark.parametrize("version", ["1.15.5", "2.99.0"])
def test_a_release_that_it_does_not_support_is_skipped(version):
    job = {"framework": "tensorflow", "capabilities": ["8.6"]}
    wanted = rehearsal_steps(frameworks()["tensorflow"], machine(), job)
    found = rehearse(wanted, version, job, launch=None, off=())
    _, check = judged({"activated/rehearsal": {"skipped": found["rehearsal"].skipped}})
    assert (check.status, check.summary.endswith(f"this is {version}")) == ("skipped", True)


def test_there_is_none_where_a_gpu_can_run_the_real_thing():
    tensorflow, job = frameworks()["tensorflow"], {"capabilities": ["8.6"]}
    assert rehearsal_steps(tensorflow, machine("8.6"), job) == []
    assert rehearsal_steps(tensorflow, machine("8.6", described=True), job)


@pytest.mark.parametrize(("native", "status"), [(0, "passed"), (1, "failed")])
def test_running_out_of_time_is_no_fault_while_the_driver_compiles_ptx(native, status):
    support = {"native": native, "ptx": 9999, "cache_bytes": 0, "ptx_version": [7, 2]}
    cache = {"maxsize": None, "disable": None}
    hang = {"error": "", "ending": "ran out of time", "timed_out": True, "section": "compute"}
    changes = {
        "activated/devices": {"value": [{"name": "H100", "capability": "9.0"}]},
        "activated/kernels": {
            "value": {"modules": 9999, "targets": {"9.0": support}, "cache": cache}
        },
        "activated/throughput/value/device": "GPU:0",
        "activated/jit_gpu": hang,
    }
    report = judge(recorded(HEALTHY, changes))
    assert (report.status, report.gpu_proved) == (status, False)
    assert judge(recorded(HEALTHY, changes | {"require_gpu": True})).status == "failed"
