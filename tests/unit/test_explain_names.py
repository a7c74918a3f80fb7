"""Summaries and cures name the package and the version that the log names."""

import re

import pytest

from envkit.logs.captures import filled
from envkit.logs.catalogue import all_phrases, known_faults
from envkit.logs.diagnose import causes_in
from envkit.logs.phrases import SLOT
from tests.unit.test_explain_faults import TRACE
from tests.unit.test_explain_installs import BUILD, CONFLICT, NO_MODULE, NO_SOLUTION, NOT_FOUND
from tests.unit.test_explain_pasted import FORMS, cut, findings

NO_BUILD = NOT_FOUND.format("0.1").replace("tracker==0.3", "Lab_View2==5.14.1")


def texts():
    for fault in known_faults().values():
        yield from (fault.summary, fault.fix, fault.fix_conda)
        yield from (text for each in fault.signatures for text in (each.summary, each.fix))


@pytest.mark.parametrize(
    ("log", "in_summary", "in_cure"),
    [
        (
            NO_BUILD,
            "Lab_View2 5.14.1 has no build for this Python",
            "that Lab_View2 5.14.1 supports",
        ),
        (
            NO_BUILD.replace("==5.14.1 (", "<=5.14,>=5.13 (from tracker[gui]) ("),
            "Lab_View2<=5.14,>=5.13, which tracker needs,",
            "install tracker there",
        ),
        (
            NO_SOLUTION + "  \u2514\u2500 lab-view =2.1 py39_0 does not exist (perhaps a typo)",
            "no lab-view 2.1 for",
            "conda-forge lab-view`",
        ),
        (BUILD.format("error: command 'gcc' failed: No such file"), "tracker has to", "tracker`"),
        (
            CONFLICT.format("tracker", "attrs", "attrs"),
            "needs attrs==2.0 and 2.4 is",
            "use tracker",
        ),
        (NO_MODULE.format("cv2"), "module cv2 is", 'install "opencv-python-headless"`'),
        (NO_MODULE.format("lab.io"), "module lab.io is", "another version of lab:"),
        (NO_MODULE.format("imp"), "module imp is", "or use Python 3.11."),
        (NO_MODULE.format("fcntl"), "module fcntl is", "install what provides fcntl."),
        (NO_MODULE.format("_lab"), "module _lab is", "install what provides _lab."),
        (
            "from PySide6 import QtGui\nImportError: libEGL.so.1: cannot open shared object file",
            "needs libEGL.so.1, which",
            "`sudo apt install libegl1`",
        ),
        (
            "No such file or directory: 'C:\\lab\\site-packages\\lab_io-2.6.0.dist-info\\METADATA'",
            "lab_io 2.6.0 cannot be used",
            "Install lab_io again",
        ),
        (
            "jaxlib is version 0.4.7, but this version of jax requires version >= 0.4.19.",
            "jaxlib 0.4.7 does not match",
            '"jax[cuda12]==0.4.7"',
        ),
    ],
)
def test_names_come_from_the_log(log, in_summary, in_cure):
    cause = causes_in(log)[0]
    assert in_summary in cause.summary
    assert in_cure in cause.fix


@pytest.mark.parametrize("form", FORMS)
def test_a_name_survives_decoration(form):
    assert "Lab_View2 5.14.1 has no build" in findings(FORMS[form](NO_BUILD))[0].summary


def test_a_name_survives_wrapping_at_any_width():
    for width in range(1, 100):
        assert "Lab_View2 5.14.1 has no build" in causes_in(cut(NO_BUILD, width))[0].summary, width


def test_a_name_that_may_be_cut_short_is_left_out():
    log = "x" * 50 + " ERROR: Failed building wheel for tracker\n"
    (cause,) = causes_in(cut(log, len(log) - 4))
    assert "because a package had to be built" in cause.summary
    assert "track" not in cause.fix


def test_messages_about_two_packages_are_not_mixed():
    log = "Failed to build `viewer==1.2`\nERROR: Failed building wheel for tracker\n"
    assert "because viewer 1.2 had" in causes_in(log)[0].summary


@pytest.mark.parametrize(
    "name",
    ["lab;ls", "lab$(ls)", "lab`ls`", 'lab" & dir', "--pre", "lab%PATH%", "l\xe4b", "a" * 61],
)
def test_only_a_plain_name_reaches_a_command(name):
    (cause,) = causes_in(TRACE + f"ModuleNotFoundError: No module named '{name}'")
    assert re.findall("`(.*?)`", cause.fix) in ([], ['python -m pip install "lab"'])


def test_a_password_is_not_taken_for_a_host():
    (cause,) = causes_in("error sending request for url (https://lab:ZZZZ@mirror.example.org/a)")
    assert "mirror.example.org cannot be reached" in cause.summary
    assert "lab" not in cause.summary + cause.fix


def test_every_text_reads_well_with_no_names():
    for text in texts():
        assert not re.search(r"\$[a-z]|[{|}]|  | [,.] ", filled(text, {})), text


def test_texts_use_only_slots_that_a_phrase_can_fill():
    slots = {slot for phrase in all_phrases() for slot in SLOT.findall(phrase)}
    slots |= {"$release", "$release2", "$top", "$submodule", "$provider", "$debian", "$python"}
    assert {slot for text in texts() for slot in SLOT.findall(text)} <= slots


def test_commands_quote_every_value_that_can_hold_a_sign():
    for text in texts():
        for command in re.findall("`(.*?)`", text):
            bare = re.sub('".*?"', "", command)
            assert not re.search(r"\$(requirement|release|provider|path)", bare), text
