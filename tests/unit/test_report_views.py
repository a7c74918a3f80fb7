"""How findings, verdicts, pages and an undo read."""

import re
from dataclasses import replace

import click
import pytest

import envkit as api
from envkit.benchmark.result import STAGES, read_result
from envkit.environment.journal import Change, read_journal
from envkit.probe.stored import facts_data
from envkit.repair.reversal import describe_reversal
from envkit.report import diagnosis_of
from envkit.views import bench_text, inventory
from envkit.views.bench_page import bench_page
from envkit.views.findings import finding_block
from envkit.views.markdown import LIMIT, report_markdown
from envkit.views.page import report_page
from envkit.views.terminal import doctor_lines, verdict
from tests.support.browser import elements
from tests.support.recorded import recorded
from tests.support.tools import ROOT

STORED = ROOT / "tests/formats/1"
BROKEN = "no cuDNN, and a hook that drops the flag"
HEALTHY = "healthy sleap-gpu"
OFF = {"skipped": "switched off"}


def test_a_finding_says_what_was_found_and_what_comes_next():
    lines = finding_block("error", "it stops", "a_fault", ["one", "two\nthree"], "run\x1b it")
    assert [*map(click.unstyle, lines)] == [
        "error: it stops [a_fault]",
        "  found   one",
        "          two",
        "          three",
        "  next    run? it",
    ]


def test_the_first_cause_is_at_both_ends_of_a_diagnosis():
    diagnosis = diagnosis_of(recorded(BROKEN))
    lines, cause = [*map(click.unstyle, doctor_lines(diagnosis))], diagnosis.findings[0].summary
    assert cause in lines[4] and cause in "".join(lines[-3:])
    assert sum(line.startswith("  passed") for line in lines) == 1


def test_no_errors_names_what_was_checked():
    said = verdict(diagnosis_of(recorded(HEALTHY)))
    assert said.startswith("No errors and no warnings in TensorFlow and SLEAP.")


@pytest.mark.parametrize(
    ("steps", "changes", "gap"),
    [
        (["tensorflow"], {}, "TensorFlow works"),
        (["imports", "script", "import sleap"], {}, "SLEAP works"),
        (["devices"], {"machine/gpus": [{"name": "A", "compute_capability": "8.6"}]}, "the GPU"),
    ],
)
def test_no_errors_is_not_said_of_what_no_check_covered(steps, changes, gap):
    off = {f"activated/{step}": OFF for step in steps}
    diagnosis = diagnosis_of(recorded(HEALTHY, off | changes))
    text = "\n".join(doctor_lines(diagnosis))
    assert diagnosis.passed
    assert "No errors" not in text and f"Not proved: that {gap}" in text


def test_nor_of_an_environment_with_no_framework():
    diagnosis = diagnosis_of(recorded("a venv that overwrites XLA_FLAGS"))
    assert diagnosis.passed and "No errors" not in verdict(diagnosis)


def test_an_older_report_does_not_pass_envkits_path_off_as_the_users():
    facts = recorded(BROKEN, {"activated/variables/value": {"PATH": "/opt/env/bin"}})
    assert "not recorded" in dict(inventory.tables(facts)["Variables"])["PATH"]


def test_the_page_leads_with_the_machine_and_marks_what_failed():
    diagnosis = diagnosis_of(recorded(BROKEN))
    page = report_page(diagnosis)
    assert elements(page, "h2")[:3] == ["Machine", "Findings", "Checks"]
    marked = re.findall(r'<tr class="failed"><td>\W failed', page)
    assert len(marked) == sum(check.status == "failed" for check in diagnosis.checks) > 0


def test_each_command_on_the_page_is_an_element_of_its_own():
    commands = ["envkit doctor -p '/a `b` <c>' --fix", 'set "X=C:\\it\'s"']
    diagnosis = diagnosis_of(recorded(BROKEN))
    finding = replace(diagnosis.findings[0], fix="run `{}`; if that's slow, `{}`".format(*commands))
    assert elements(report_page(replace(diagnosis, findings=(finding,))), "code") == commands


def test_markdown_packs_the_facts_that_would_not_fit(tmp_path):
    packages = facts_data(recorded(HEALTHY))["activated"]["packages"]["value"]
    for package in packages["python"]:
        package["wants"] = [f"{package['name']}-part-{n}>=1.{n}; os_name=='nt'" for n in range(20)]
    facts = recorded(HEALTHY, {"activated/packages/value": packages})
    text, path = report_markdown(diagnosis_of(facts)), tmp_path / "report.md"
    assert len(text) < LIMIT < len(str(packages))
    path.write_text(text, encoding="utf-8")
    assert facts_data(api.doctor_from(path).facts) == facts_data(facts)
    for damaged in (r"\1", r"\1AAAA\2"):
        path.write_text(re.sub(r'("facts":".{400})([^"]*)', damaged, text), encoding="utf-8")
        with pytest.raises(api.InputError, match="damaged"):
            api.doctor_from(path)


def test_milliseconds_a_frame_are_for_one_frame():
    result = read_result(STORED / "bench.json")
    run = replace(result.runs[0], batch=8, stages_ms=dict.fromkeys(STAGES, 16.0))
    result = replace(result, runs=(run,))
    lines = [*map(click.unstyle, bench_text.bench_lines(result))]
    row = lines[lines.index("Milliseconds a frame, by stage") + 2].split()
    assert row == [run.mode, "8", *["2.00"] * 5]
    assert "|".join(row) + "|" in elements(bench_page(result), "tr")


def test_an_undo_of_a_released_journal_names_its_files():
    summary, _ = describe_reversal(read_journal(STORED), done=False)
    assert summary == "remove cuda/bin/ptxas; restore bin/ptxas"


def test_an_undo_names_the_versions_that_go_and_return():
    site = "lib/python3.8/site-packages"
    changes = (
        Change("conda-meta/numpy-1.22.4-py38_0.json", None, "new"),
        Change(f"{site}/numpy-1.22.4.dist-info/RECORD", None, "new"),
        Change(f"{site}/numpy-2.0.2.dist-info/RECORD", "old", None),
        Change(f"{site}/numpy/__init__.py", "old", "new"),
        Change(f"{site}/opencv_python-4.6.0.dist-info/RECORD", "old", "new"),
        Change("etc/conda/activate.d/envkit.sh", None, "new"),
    )
    assert describe_reversal(replace(read_journal(STORED), changes=changes), done=True) == (
        "removed numpy 1.22.4, envkit's activation scripts; "
        "put back numpy 2.0.2, the earlier files of opencv-python 4.6.0",
        ["removed etc/conda/activate.d/envkit.sh"],
    )
