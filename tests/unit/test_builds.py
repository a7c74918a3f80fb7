"""Which build of PyTorch or JAX a machine gets, from any source, and beside another framework."""

import pytest

from envkit import InputError
from envkit.machine.model import Gpu, Machine
from envkit.workflows.planning import make_plan
from tests.support.envfiles import listing, write

INDEX = "https://wheels.example.org/whl"


@pytest.fixture(autouse=True)
def with_the_index(monkeypatch):
    monkeypatch.setenv("ENVKIT_TORCH_INDEX", "http://127.0.0.1:9/whl")


@pytest.fixture
def plan(tmp_path):
    def planned(conda="", pip="", card="8.6", driver="550.54.14", platform="linux-64"):
        gpus = (Gpu("a card", card),) if card else ()
        machine = Machine(platform, driver=card and driver, gpus=gpus, described=True)
        return make_plan(write(tmp_path, listing(conda, pip)), machine)

    return planned


def pin(chosen):
    return next(text for text in chosen.request.packages.pypi if text.startswith("torch=="))


def refusal(plan, *arguments, **machine):
    with pytest.raises(InputError) as raised:
        plan(*arguments, **machine)
    return raised.value


@pytest.mark.parametrize(
    ("platform", "card", "driver", "wheel"),
    [
        ("linux-64", "8.6", "550.54.14", "2.10.0"),
        ("linux-64", "12.0", "580.95.05", "2.16.0"),
        ("linux-64", "6.1", "580.95.05", "2.14.1+cu126"),
        ("linux-64", "5.2", "550.54.14", "2.14.1+cu126"),
        ("linux-64", "8.6", "470.256.02", "2.7.1+cu118"),
        ("linux-64", None, None, "2.16.0+cpu"),
        ("win-64", "6.1", "581.29", "2.14.1+cu126"),
        ("win-64", "12.0", "576.02", "2.11.0+cu128"),
        ("win-64", "12.0", "581.29", "2.16.0+cu132"),
        ("win-64", None, None, "2.16.0"),
        ("osx-arm64", None, None, "2.11.0"),
    ],
)
def test_the_build_follows_the_card_and_the_driver(plan, platform, card, driver, wheel):
    chosen = plan("", "torch", card, driver, platform)
    assert pin(chosen) == f"torch=={wheel}"
    assert chosen.plan.device == ("gpu" if card else "cpu")
    assert chosen.plan.build == wheel.partition("+")[2]


@pytest.mark.parametrize(
    ("pip", "wheel"),
    [
        ("torch==2.9.1+cu126", "2.9.1+cu126"),
        ("torch==2.9.1+cpu", "2.9.1+cpu"),
        (f"--index-url {INDEX}/cu118 + torch", "2.7.1+cu118"),
        (f"--extra-index-url {INDEX}/cu121/ + torch==2.3.0", "2.3.0+cu121"),
        (f"-f {INDEX}/torch_stable.html + torch==1.13.1+cu116", "1.13.1+cu116"),
        ("torchvision==0.18.1+cu118", "2.3.1+cu118"),
        ("torch + torchaudio<2.5", "2.4.1"),
    ],
)
def test_the_build_that_a_file_names_is_taken(plan, pip, wheel):
    assert pin(plan("", pip)) == f"torch=={wheel}"


def test_with_the_index_turned_off_pypis_build_stands_in_and_it_is_said(plan, monkeypatch):
    monkeypatch.setenv("ENVKIT_TORCH_INDEX", "none")
    chosen = plan("", f"-i {INDEX}/cu118 + torch==2.3.0+cu118 + torchvision==0.18.0+cu118")
    assert {"torch==2.3.0", "torchvision==0.18.0"} < {*chosen.request.packages.pypi}
    assert not chosen.request.packages.pip_options
    assert "instead of cu118, since ENVKIT_TORCH_INDEX is none" in chosen.plan.warnings[0]
    windows = plan("", "torch", "12.0", "581.29", "win-64").plan
    assert windows.device == "cpu" and "unset ENVKIT_TORCH_INDEX" in windows.warnings[0]


@pytest.mark.parametrize(
    ("conda", "pip", "expected"),
    [
        ("pytorch-gpu", "", "gpu torch 12.9"),
        ("pytorch=2.5 + cuda-version=12.6", "", "gpu torch 12.6"),
        ("pytorch=2.4.1=cuda118*", "", "gpu torch 11.8"),
        ("pytorch + cpuonly", "", "cpu torch None"),
        ("jaxlib=0.6=cuda* + jax", "", "gpu jax 12.9"),
        ("", "jax==0.4.13 + jaxlib==0.4.13+cuda11.cudnn86", "gpu jax 11.8"),
        ("", "torch==2.9.1+rocm6.4", "cpu torch None"),
    ],
)
def test_other_builds_are_installed_as_written_and_judged(plan, conda, pip, expected):
    chosen = plan(conda, pip)
    found, asked = chosen.plan, chosen.request
    assert f"{found.device} {found.framework} {found.cuda}" == expected
    assert (found.build, asked.cuda) == ("listed", found.cuda)
    assert asked.packages.pypi == tuple(filter(None, pip.split(" + ")))
    assert len(asked.packages.conda) == 2 + len([*filter(None, conda.split(" + "))])


def test_an_open_python_is_one_that_the_pinned_release_has(plan):
    assert plan("python>=3.8 + pytorch=2.0.1").plan.python == "3.11"
    assert plan("python>=3.8", "torch==1.13.1").plan.python == "3.10"
    assert "python=3.10" in str(refusal(plan, "python=3.12", "torch==1.13.1"))


@pytest.mark.parametrize(
    ("conda", "pip", "machine", "fault"),
    [
        ("pytorch=1.5.1 + cudatoolkit=10.1", "", {}, "gpu_arch_unsupported"),
        ("pytorch=2.4 + cuda-version=12.4", "", {"driver": "470.256.02"}, "driver_too_old"),
        ("", "torch==2.9.1+cu128 + torchvision", {"card": "6.1"}, "gpu_arch_unsupported"),
        ("", "torch==2.3.1+cu121", {"card": "12.0", "driver": "575.64"}, "gpu_arch_unsupported"),
    ],
)
def test_the_pins_that_a_refusal_offers_do_work(plan, conda, pip, machine, fault):
    error = refusal(plan, conda, pip, **machine)
    assert error.fault == fault
    pins = " + ".join(error.details["next"].splitlines()[0].partition("here: ")[2].split())
    assert pins and plan(conda and pins, pip and pins, **machine).plan.device == "gpu"


def test_a_release_before_the_tables_is_not_taken_to_have_a_newer_cuda(plan):
    assert plan("python=3.7", "torch==1.2.0", card="7.5").plan.cuda == "10.2"
    assert plan("python=3.7", "torch==1.2.0", card="8.6").plan.device == "cpu"


def test_a_gpu_that_was_only_required_can_be_given_up(tmp_path):
    machine = Machine("linux-64", driver="575.64", gpus=(Gpu("a card", "12.0"),), described=True)
    with pytest.raises(InputError, match="for the CPU, leave out --require-gpu"):
        make_plan(write(tmp_path, listing("", "torch==2.3.1")), machine, require_gpu=True)


def test_two_frameworks_share_one_set_of_nvidias_libraries(plan):
    chosen = plan("", "tensorflow[and-cuda] + jax + torch==2.9.1")
    assert chosen.plan.frameworks == ("tensorflow", "jax", "torch")
    assert {(part.device, part.cuda) for part in chosen.plan.parts} == {("gpu", "12.8")}
    wheels = {text.split("==")[0] for text in chosen.request.packages.pypi if "nvidia" in text}
    assert wheels == {"nvidia-cuda-nvcc-cu12"}
    # The newest PyTorch would write cuDNN for CUDA 13 over TensorFlow's.
    assert pin(plan("", "tensorflow + torch", driver="595.45")) == "torch==2.10.0"


def test_the_framework_that_can_use_the_gpu_gets_it(plan):
    found = plan("", "tensorflow>2.15 + torch", driver="576.02", platform="win-64").plan
    assert [(p.framework, p.device) for p in found.parts] == [
        ("torch", "gpu"),
        ("tensorflow", "cpu"),
    ]
    assert "will not be used by TensorFlow" in found.warnings[0]


def test_frameworks_that_cannot_share_are_refused(plan):
    error = refusal(plan, "", "tensorflow==2.8.4 + torch==2.15.0")
    assert error.fault == "pins_conflict" and "Python 3.7 to 3.10" in error.details["found"]


def test_before_a_solve_the_frameworks_are_not_known(plan):
    found = plan("", "some-application").plan
    assert not found.frameworks and "If the packages turn out to need" in found.reasons[0]


def test_alternatives_are_left_for_the_solver_to_choose_from(plan):
    assert "keras<2.11,>=2.8" in plan("tensorflow=2.9 + keras=2.8|2.10").request.packages.pypi
