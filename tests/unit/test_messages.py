"""The help is complete, and `explain` understands what this and the released envkit print."""

import click
import pytest
from click.testing import CliRunner

from envkit import doctor_from
from envkit.cli import COMMANDS, envkit
from envkit.faults import cures
from envkit.logs.catalogue import known_faults
from envkit.logs.diagnose import causes_in
from envkit.probe.steps import parse_sections
from envkit.report import diagnosis_of
from envkit.views.terminal import doctor_lines, problems_in
from tests.support.recorded import RECORDINGS, recorded
from tests.support.tools import ROOT
from tests.unit.test_cures import FOREIGN, as_kind


def problems_read_from(text):
    return [cause.fault for cause in causes_in(text) if cause.severity != "info"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help_that_fits_a_terminal(name):
    command = envkit.get_command(click.Context(envkit), name)
    options = [each for each in command.params if isinstance(each, click.Option)]
    unexplained = [o.name for o in options if not o.hidden and not (o.help or "")[:1].isupper()]
    assert unexplained == []
    shown = CliRunner().invoke(envkit, [name, "--help"], terminal_width=78).output
    assert max(map(len, shown.splitlines())) <= 80


def test_the_frameworks_section_is_shown_by_its_general_name_and_keeps_its_released_one():
    assert "    framework  " in CliRunner().invoke(envkit, ["doctor", "--help"]).output
    assert parse_sections(["framework"]) == parse_sections(["tensorflow"]) == ("tensorflow",)
    diagnosis = doctor_from(ROOT / "tests/formats/1/report.json")
    [times] = [line for line in doctor_lines(diagnosis) if "Time taken" in line]
    assert "framework" in times and "tensorflow" not in times
    assert "tensorflow" in diagnosis.sections


@pytest.mark.parametrize("name", RECORDINGS)
def test_explain_understands_a_pasted_diagnosis(name):
    diagnosis = diagnosis_of(recorded(name))
    printed = {finding.fault for finding in problems_in(diagnosis.findings)}
    read = problems_read_from(click.unstyle("\n".join(doctor_lines(diagnosis))))
    assert printed & known_faults().keys() <= {*read}
    assert bool(read) == bool(printed)


@pytest.mark.parametrize(
    ("file", "faults"),
    [
        (
            "doctor.txt",
            ["numpy_abi_mismatch", "libdevice_missing", "library_path_pollution", "ptxas_missing"],
        ),
        ("refusal.txt", ["envkit_stopped"]),
    ],
)
def test_explain_understands_what_the_released_version_printed(file, faults):
    text = (ROOT / "tests/released" / file).read_text(encoding="utf-8")
    assert problems_read_from(text) == faults


def test_only_the_steps_that_need_conda_are_left_out_for_a_venv():
    text = known_faults()["ssl_module_missing"]
    venv, conda = (cures.usual_cure(text.name, as_kind(FOREIGN, k)) for k in ("venv", "conda"))
    assert (venv, conda) == (text.fix, f"{text.fix} {text.fix_conda}")
