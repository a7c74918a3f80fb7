"""Every check, as a pure function of recorded facts."""

import pytest

from envkit.faults.model import faults, rules
from envkit.faults.suite import plan_repairs
from envkit.probe.stored import facts_data, facts_from
from envkit.report import judge
from tests.support.recorded import RECORDINGS, recorded
from tests.unit import test_framework_parts as parts

HEALTHY = "healthy sleap-gpu"
LIBDEVICE, PTXAS = "activated/xla/value/libdevice", "activated/xla/value/ptxas"
CARD = [{"name": "A10", "capability": "8.6"}]
RIGHT = {"value": [{"device": "GPU:0", "operation": "mod", "problem": None}]}
NO_JIT = {"value": {"operations": [{"name": "FloorMod", "error": "JIT compilation failed"}]}}
TORCH = {"version": "2.0.1", "file": "", "owned": True, "cuda_build": False, "build": {}}
APP = {"name": "app", "version": "1", "source": "environment", "wants": ["lib"]}
LACKING = {"python": [APP], "conda": []}
MOVED = {"value": {"path": [], "move": {"origin": "/old", "copied": False, "files": ["bin/pip"]}}}
STRAY = {"name": "python", "path": "/usr/bin/python", "version": "3.12.1"}
HIDDEN = {"value": {"path": [], "lookups": {"reached": True, "strays": [STRAY]}}}

# What no recording shows: changes to a healthy one, and the check, status and fault that follow.
CHANGED = [
    ({"activated/packages": {"value": LACKING}}, "requirements", "warned", "module_missing"),
    ({"activated/location": MOVED}, "location", "failed", "environment_moved"),
    ({"activated/location": HIDDEN}, "on_path", "failed", "wrong_python"),
    ({f"{LIBDEVICE}/owned": False}, "libdevice", "failed", "libdevice_missing"),
    ({f"{LIBDEVICE}/defect": "is cut short"}, "libdevice", "failed", "libdevice_missing"),
    (
        {"activated/xla/value/misread_temp": "C:\\Jörg"},
        "temp_folder",
        "failed",
        "temp_folder_misread",
    ),
    ({f"{PTXAS}/owned": False}, "ptxas", "failed", "ptxas_missing"),
    ({"activated/python/value/owned": False}, "python", "failed", "python_broken"),
    ({"activated/python/value/version": "3.9.1"}, "python", "failed", "python_broken"),
    (
        {"activated/tensorflow/value/version": "2.9.3"},
        "tensorflow",
        "failed",
        "tensorflow_mismatch",
    ),
    ({"activated/tensorflow/value/cuda_build": False}, "tensorflow", "failed", "cpu_only_build"),
    (
        {"activated/rehearsal": {"value": True}, "activated/rehearse mod 8.6": NO_JIT},
        "rehearsal",
        "failed",
        "libdevice_missing",
    ),
    ({"activated/script": {"value": []}}, "script", "failed", "script_failed"),
    (
        {
            "target/plan": {
                "device": "cpu",
                "platform": "linux-64",
                "python": "3.8",
                "torch": "2.1.2",
            },
            "activated/torch": {"value": TORCH},
        },
        "torch",
        "failed",
        "torch_mismatch",
    ),
    ({"activated/devices": {"value": CARD}}, "throughput", "failed", "cpu_fallback"),
    (
        {
            "activated/devices": {"value": CARD},
            "activated/throughput/value/device_is_certain": False,
        },
        "throughput",
        "warned",
        "cpu_fallback",
    ),
]


def not_passed(report):
    return {c.id: c.status for c in report.checks if c.status in ("warned", "failed")}


@pytest.mark.parametrize("name", RECORDINGS)
def test_each_recording_gets_its_verdict(name):
    report = judge(recorded(name))
    assert not_passed(report) == RECORDINGS[name]["not_passed"]
    assert [finding.fault for finding in report.findings] == RECORDINGS[name]["faults"]
    assert all(finding.fix for finding in report.findings)
    assert report.gpu_proved == RECORDINGS[name].get("gpu_proved", False)


@pytest.mark.parametrize(("changes", "check", "status", "fault"), CHANGED)
def test_one_change_to_a_healthy_environment(changes, check, status, fault):
    report = judge(recorded(HEALTHY, changes))
    assert not_passed(report)[check] == status
    assert (check, fault) in [(finding.check, finding.fault) for finding in report.findings]


def test_every_check_is_seen_to_object():
    seen = {check for recording in RECORDINGS.values() for check in recording["not_passed"]}
    seen |= {parts.problems(facts)[0].check for facts, _, _ in parts.BROKEN}
    assert {rule.id for rule in rules()} - seen - {row[1] for row in CHANGED} == set()


def test_every_fault_that_a_check_declares_has_a_record():
    assert {fault for rule in rules() for fault in rule.faults} - faults().keys() == set()


def test_a_check_finds_only_its_own_faults_or_one_whose_signature_an_error_bears():
    declared = {rule.id: rule.faults for rule in rules()}
    for name in RECORDINGS:
        for finding in judge(recorded(name)).findings:
            if finding.fault not in (*declared.get(finding.check, ()), f"{finding.check}_failed"):
                signed = faults()[finding.fault].text.signatures
                assert signed or finding.fault in ("timeout", "wrong_results"), (name, finding)


def test_a_gpu_is_proved_only_by_right_answers_from_it_with_nothing_else_failed():
    on_gpu = {"activated/devices": {"value": CARD}, "activated/jit_gpu": RIGHT}
    on_gpu["activated/throughput/value/device"] = "GPU:0"
    assert judge(recorded(HEALTHY, on_gpu)).gpu_proved
    assert not judge(recorded(HEALTHY, on_gpu | {f"{LIBDEVICE}/owned": False})).gpu_proved
    posing = judge(recorded(HEALTHY, {"activated/check jit_gpu": {"value": {"summary": "yes"}}}))
    assert not posing.gpu_proved
    assert ("script_jit_gpu", "passed") in [(check.id, check.status) for check in posing.checks]


def test_a_verdict_goes_by_fields_and_not_by_envkits_wording():
    hang = {"error": "", "ending": "took too long", "timed_out": True}
    [finding] = judge(recorded(HEALTHY, {"activated/imports": hang})).findings
    assert finding.fault == "timeout"
    said = {"error": "RuntimeError: The process ran out of time."}
    [finding] = judge(recorded(HEALTHY, {"activated/imports": said})).findings
    assert finding.fault == "imports_failed"


@pytest.mark.parametrize(
    ("name", "repairs"),
    [
        (HEALTHY, []),
        ("new protobuf and Keras", [["protobuf_mismatch"], ["keras_mismatch"]]),
        ("sleap-gpu with no libdevice", [["libdevice_missing"], ["cuda_library_missing"]]),
        ("SLEAP with oneDNN on", [["onednn_fault"]]),
    ],
)
def test_the_repairs_that_are_planned(name, repairs):
    facts = recorded(name)
    planned = plan_repairs(facts, judge(facts).findings)
    assert [[finding.fault for finding in repair.cures] for repair in planned] == repairs


def test_a_value_of_the_wrong_type_is_refused_with_its_place():
    data = facts_data(recorded(HEALTHY))
    data["activated"]["xla"]["value"]["libdevice"]["owned"] = "yes"
    with pytest.raises(ValueError, match=r"xla: .*libdevice\.owned"):
        facts_from(data)
