"""The newest PyTorch, on CUDA 13, and each of its checks on an environment that is broken."""

import pytest

from envkit.probe.runner import SCRIPT
from tests.support.collecting import same_as_doctor
from tests.support.created import NO_GPU
from tests.support.tools import (
    NEED_A_GPU,
    check_of,
    damaged,
    envkit,
    failures,
    faults,
    install_wheels,
    late_hook,
    problems,
    statuses,
    unproved,
)

RECIPE = 'device = "gpu"\nstack.torch = "*"'
QUICK = "--skip=compute,application,unactivated,rehearsal"


def test_it_is_proved_with_no_word_of_xla(created):
    assert unproved(created.report) == NEED_A_GPU
    assert not statuses(created.report).keys() & {"xla_flags", "libdevice", "ptxas", "jit_cpu"}
    script = "import os; print(os.environ.get('XLA_FLAGS'))"
    assert envkit("run", "-p", created.prefix, "python", "-c", script).stdout == "None\n"
    assert problems(created.verify(command="doctor", env={})) == []
    assert problems(created.verify("--quick", command="doctor", env={})) == []


def test_the_operations_for_a_gpu_are_right_on_the_cpu(created):
    script = (
        "import sys, types; sys.modules['kit'] = kit = types.ModuleType('kit'); "
        f"kit.__path__ = [{str(SCRIPT.parents[2])!r}]; "
        "from kit.probe.inside import compute; print(compute.jit_cpu({'framework': 'torch'}))"
    )
    shown = envkit("run", "-p", created.prefix, "python", "-B", "-c", script).stdout
    assert shown.count("'problem': None") == shown.count("'problem'") == 4


def test_the_rehearsal_uses_nvrtc_and_triton(created):
    def rehearsed():
        options = ("--skip=compute,application,unactivated", "--compute-capability=8.9")
        return check_of(created.verify(*options), "rehearsal")

    assert rehearsed()["summary"].startswith("lgamma (NVRTC), erf (Triton) were compiled")
    with damaged(next(created.site.glob("nvidia/*/lib/libnvrtc-builtins.so.*"))):
        assert (
            "lgamma (NVRTC) does not compile for compute capability 8.9" in rehearsed()["summary"]
        )
    with damaged(created.site / "triton/backends/nvidia/lib/libdevice.10.bc"):
        assert "erf (Triton) does not compile for compute capability 8.9" in rehearsed()["summary"]


def test_a_library_that_the_import_needs(created):
    with damaged(created.site / "nvidia/cudnn/lib/libcudnn.so.9"):
        report = created.verify(QUICK)
    assert (failures(report), faults(report)) == (["torch"], ["cuda_library_missing"])


def test_a_library_that_only_a_gpu_would_load(created):
    with damaged(created.site / "nvidia/cudnn/lib/libcudnn_engines_precompiled.so.9"):
        report = created.verify(QUICK)
    assert (failures(report), faults(report)) == (["cuda_libraries"], ["cuda_library_missing"])
    assert report["findings"][0]["fix"] == "create the environment again, with --force"


@pytest.mark.parametrize("content", [None, "another library"])
def test_a_damaged_wheel_of_nvidia_goes_back_to_the_lock(created, content):
    def doctor(*options):
        return created.verify(f"{QUICK},files", *options, command="doctor")

    with damaged(created.site / "nvidia/cudnn/lib/libcudnn.so.9", content):
        first = doctor()["findings"][0]
        assert (first["fault"], first["check"]) == ("cuda_library_missing", "nvidia_wheels")
        assert first["fix"].startswith("to go back to what envkit installed")
        fixed = doctor("--fix", "-y")
        assert ([fix["verdict"] for fix in fixed["fixes"]], problems(fixed)) == (["kept"], [])
        envkit("doctor", "-p", created.prefix, "--undo", "-y")
        assert problems(doctor())[0] == "cuda_library_missing"


def test_an_older_cudnn_is_kept_out_by_the_hook_and_fails_without_it(created, tmp_path):
    older = install_wheels(tmp_path, "nvidia-cudnn-cu12==9.1.0.70") / "nvidia/cudnn/lib"
    assert failures(created.verify(QUICK, env=NO_GPU | {"LD_LIBRARY_PATH": older})) == []
    with late_hook(created.prefix, f"export LD_LIBRARY_PATH={older}"):
        assert failures(created.verify(QUICK)) == ["cuda_libraries"]
    with damaged(created.site / "nvidia/cudnn/lib", older):
        assert faults(created.verify(QUICK))[0] == "cudnn_version_mismatch"


def test_wrong_arithmetic(created):
    patch = "_right = conv2d\nconv2d = lambda *arguments: _right(*arguments) + 1"
    with created.appended("torch/__init__.py", patch):
        report = created.verify("--skip=application,unactivated")
    assert failures(report) == ["math_cpu", "channels_first"]


@pytest.mark.parametrize(
    ("machine", "check", "fault"),
    [
        (["--compute-capability", "6.1"], "kernels", "gpu_arch_unsupported"),
        (["--driver", "550.54.14"], "driver", "driver_too_old"),
    ],
)
def test_a_machine_that_it_was_not_made_for(created, machine, check, fault):
    report = created.verify(QUICK, *machine)
    assert (failures(report), faults(report)) == ([check], [fault])


def test_a_gpu_that_pytorch_does_not_see_fails(created, nvml):
    report = created.verify(QUICK, env=nvml("8.9", driver="580.95.05", cuda=13000))
    assert faults(report) == ["gpu_unusable"]
    assert "because it does not see the card" in check_of(report, "gpu")["summary"]


def test_require_gpu(created):
    assert "gpu" in failures(created.verify(QUICK, "--require-gpu", env=NO_GPU))


def test_the_collector_finds_what_doctor_does(created, gpu):
    assert statuses(same_as_doctor(created.prefix, "--skip=files"))["rehearsal"] == "passed"
    env = gpu("8.6", driver="580.65.06", cuda=13000)
    found = same_as_doctor(created.prefix, "--skip=files,compute,application", env=env)
    assert statuses(found)["driver"] == "passed"
