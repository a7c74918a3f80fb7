"""Why a framework does not see a card that is there. The facts are a real H100's."""

import pytest

from envkit import explain
from envkit.report import judge
from tests.support.recorded import recorded

TORCH, BOTH = "PyTorch on an H100", "JAX and PyTorch on an H100"
STEPS = ("devices", "jit_gpu", "cublas_gpu", "cudnn_gpu")
UNSEEN = {f"activated/{step}/value": [] for step in STEPS}
REFUSAL = "activated/libraries/value/driver_refusal"


def problems(name, changes):
    report = judge(recorded(name, UNSEEN | changes))
    assert not report.gpu_proved
    return [finding for finding in report.findings if finding.severity != "info"]


@pytest.mark.parametrize(
    ("refusal", "fault"),
    [
        ("cuInit returned 34", "driver_library_mismatch"),
        ("cuInit returned 803: system has unsupported display driver", "driver_library_mismatch"),
        ("cuInit returned 999: unknown error", "gpu_unusable"),
    ],
)
def test_the_drivers_own_refusal_is_named(refusal, fault):
    [finding] = problems(TORCH, {REFUSAL: refusal})
    assert (finding.fault, finding.severity) == (fault, "error")
    assert refusal in finding.summary


def test_a_limit_on_virtual_memory_that_stops_the_driver_comes_first():
    refused = {REFUSAL: "cuInit returned 2: out of memory"}
    limited = {"activated/ulimits/value": {"-v": 12_000_000}}
    assert problems(TORCH, refused | limited)[0].fault == "ulimit_too_low"
    assert "ulimit_too_low" not in [finding.fault for finding in problems(TORCH, refused)]


def test_a_variable_that_keeps_jax_off_the_gpu_is_a_warning_unless_a_gpu_is_required():
    switch = {"activated/jax/value/kept_off_gpu_by": "JAX_PLATFORMS"}
    [finding] = problems(BOTH, switch)
    assert (finding.fault, finding.severity) == ("cuda_hidden", "warning")
    assert "unset JAX_PLATFORMS" in finding.fix
    demanded = problems(BOTH, switch | {"require_gpu": True})[0]
    assert (demanded.fault, demanded.severity) == ("gpu_required", "error")
    assert "JAX_PLATFORMS" in demanded.summary


def test_the_same_limit_is_suggested_for_a_pasted_error(tmp_path):
    said = "RuntimeError: Unexpected error from cudaGetDeviceCount(). Did you run some cuda "
    said += "functions before calling NumCudaDevices() that might have already set an error? "
    (log := tmp_path / "log.txt").write_text(said + "Error 2: out of memory")
    [finding] = explain(log).findings
    assert "ulimit -v" in finding.fix
