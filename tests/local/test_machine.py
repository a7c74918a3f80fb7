import os
from pathlib import Path

import pytest

from envkit import Gpu, Machine
from envkit.environment.target import Target
from envkit.machine import detect
from envkit.machine.detect import visible_indexes
from envkit.machine.host import linux_system, nvidia_cards
from envkit.probe import gather
from envkit.probe.facts import Facts
from envkit.recipe.load import load_recipe
from envkit.stack.choose import choose
from tests.support.tools import envkit_json


def dry_run(recipe, env, code=0):
    return envkit_json("create", recipe, "--dry-run", env=env, code=code)


def test_nvml_gives_the_driver_and_each_gpu(nvml):
    report = dry_run("sleap", nvml("8.6 7.5"))
    assert report["machine"]["driver"] == "550.54.14"
    gpus = [(g["name"], g["compute_capability"], g["memory_mb"]) for g in report["machine"]["gpus"]]
    assert gpus == [("Stand-in 0", "8.6", 8192), ("Stand-in 1", "7.5", 8192)]
    assert report["plan"]["device"] == "gpu"


def test_a_hidden_card_does_not_limit_the_plan(nvml):
    assert dry_run("sleap-gpu", nvml("12.0 8.6"), 2)["status"] == "error"
    assert dry_run("sleap-gpu", nvml("12.0 8.6") | {"CUDA_VISIBLE_DEVICES": "1"})["plan"]["cuda"]


@pytest.mark.parametrize(
    ("cards", "variables", "shown"),
    [
        ("6.1 8.9", {"CUDA_VISIBLE_DEVICES": "0"}, ["8.9"]),
        ("6.1 8.9", {"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, ["6.1"]),
        ("7.5 12.0 8.6", {"CUDA_VISIBLE_DEVICES": "2,1"}, ["7.5", "8.6"]),
        ("8.0:denied 8.0:denied 8.6", {"CUDA_VISIBLE_DEVICES": "0"}, ["8.6"]),
    ],
)
def test_the_numbers_of_the_cards_are_cudas(gpu, cards, variables, shown):
    found = dry_run("sleap-gpu", gpu(cards) | variables)["machine"]["gpus"]
    assert [card["compute_capability"] for card in found if not card["hidden"]] == shown


@pytest.mark.parametrize(
    ("cards", "init", "fault"), [("", 0, None), ("8.0:denied", 0, None), ("", 9, "driver_missing")]
)
def test_a_job_that_was_given_no_gpu_needs_no_driver(nvml, monkeypatch, cards, init, fault):
    for name, value in nvml(cards, init=init).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(detect, "nvidia_cards", lambda: 4)
    found = detect.detect_machine()
    assert found.driver_fault == fault
    reason = choose(load_recipe("sleap"), found)[0].reasons[0]
    assert ("a cluster job must ask for one" in reason) == (not fault)


def test_a_login_nodes_busy_card_is_hidden_when_another_machine_is_described(gpu, monkeypatch):
    for name, value in gpu("8.6:taken 7.5").items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(gather, "nvidia_cards", lambda: 2)
    target = Target("app", Path("app"), "conda", windows=False, active=False)
    job = gather.gpu_job(Facts(target, detect.describe_machine(compute_capabilities=["9.0"]), {}))
    assert (job["capabilities"], job["free_gpus"][1][:5]) == (["9.0"], "GPU-1")


def test_a_card_whose_name_is_not_text_is_used(nvml):
    report = dry_run("sleap", nvml() | {"STANDIN_NAME": os.fsdecode(b"\xf8\x95\xa0\x81")})
    assert (report["plan"]["device"], report["machine"]["driver_fault"]) == ("gpu", None)


def test_a_forward_compatibility_library_counts(nvml):
    assert dry_run("jax-gpu", nvml("8.0", "470.256.02", cuda=11040), 2)["status"] == "error"
    reasons = dry_run("jax-gpu", nvml("8.0", "470.256.02", cuda=12040))["plan"]["reasons"]
    assert any("forward-compatibility library for CUDA 12.4" in reason for reason in reasons)


@pytest.mark.parametrize(
    ("setting", "free"), [(None, "MIG-10,GPU-c"), ("MIG-11,GPU-a,GPU-c", "MIG-11,GPU-c")]
)
def test_the_free_cards_keep_the_users_slice(setting, free):
    cards = (
        Gpu("a", "8.6", uuid="GPU-a", busy="its memory is full"),
        Gpu("b", "8.0", uuid="GPU-b", mig=("MIG-10", "MIG-11")),
        Gpu("c", "8.6", uuid="GPU-c"),
        Gpu("d", "8.6", uuid="GPU-d", hidden=True),
    )
    assert detect.only_free_gpus(Machine("linux-64", gpus=cards, visible_devices=setting)) == free
    assert detect.only_free_gpus(Machine("linux-64", gpus=cards[1:])) is None


@pytest.mark.parametrize(
    ("init", "fault"), [(18, "driver_library_mismatch"), (-1, "driver_broken")]
)
def test_a_broken_driver_is_named_and_survived(nvml, init, fault):
    report = dry_run("sleap-gpu", nvml(init=init))
    assert report["machine"]["driver_fault"] == fault
    assert "will fail" in report["plan"]["warnings"][0]


def test_a_described_machine_ignores_this_one(nvml):
    options = ["--dry-run", "--compute-capability", "6.1"]
    report = envkit_json("create", "sleap-gpu", *options, env=nvml("12.0"))
    assert report["machine"]["driver"] is None


@pytest.mark.parametrize(
    ("setting", "visible"),
    [
        (None, {0, 1}),
        ("", set()),
        ("-1", set()),
        ("0, 1", {0, 1}),
        ("0,-1,1", {0}),
        ("2,0", set()),
        ("GPU-ab", {1}),
        ("MIG-99", {1}),
        ("MIG-77", set()),
        ("MIG-GPU-abcd/1/0", {1}),
        # Driver 580 read these so, on an H100.
        *((setting, {0}) for setting in ("0;1", "0 1", "+0", "00", "0.0", "0x", "GPU-0123,0")),
        *((setting, set()) for setting in ("0,0", "GPU-ab,GPU-ab", "all", '"0"', "cuda:0", ",0")),
        ("GPU-ABCD", {1}),
    ],
)
def test_cuda_visible_devices(setting, visible):
    cards = {
        0: Gpu("a", "8.6", uuid="GPU-0123"),
        1: Gpu("b", "8.0", uuid="GPU-abcd", mig=("MIG-990",)),
    }
    assert visible_indexes(setting, cards, 2) == visible


def test_avx_and_wsl_are_read_from_proc(tmp_path):
    (tmp_path / "sys/kernel").mkdir(parents=True)
    (tmp_path / "sys/kernel/osrelease").write_text("5.15.153.1-microsoft-standard-WSL2\n")
    (tmp_path / "cpuinfo").write_text("model name\t: Celeron N4020\nflags\t\t: sse2 avx_vnni\n")
    machine = linux_system(tmp_path)
    assert (machine.cpu, machine.avx, machine.wsl) == ("Celeron N4020", False, True)


def test_the_pci_bus_counts_nvidia_gpus_alone(tmp_path):
    devices = [("0x10de", "0x030200"), ("0x10de", "0x040300"), ("0x8086", "0x030000")]
    for slot, (vendor, kind) in enumerate(devices):
        (tmp_path / str(slot)).mkdir()
        (tmp_path / str(slot) / "vendor").write_text(vendor + "\n")
        (tmp_path / str(slot) / "class").write_text(kind + "\n")
    assert nvidia_cards(tmp_path) == 1
