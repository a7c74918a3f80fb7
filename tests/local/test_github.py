"""The workflow and the action: linted, and their shell steps run here as a runner would."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.action import ACTION, STEPS, run_step
from tests.support.manual import blocks_of
from tests.support.tools import ROOT, need, run


@pytest.fixture
def repository(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    return tmp_path


def lint(repository):
    done = run(need("actionlint"), "-no-color", cwd=repository)
    return done.returncode, done.stdout + done.stderr


def test_actionlint_accepts_the_workflow_the_action_and_the_guide(repository):
    [example] = [block.text for block in blocks_of("docs/maintainers.md") if "uses:" in block.text]
    example, uses = re.subn(r"uses: OWNER/envkit@REF", "uses: ./", example)
    assert uses == 2
    (repository / ".github/workflows/guide.yml").write_text(example)
    # actionlint reads no steps of an action, so they are also shown to it as those of a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": [*STEPS.values()]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (repository / ".github/workflows/steps.yml").write_text(yaml.safe_dump(as_workflow))
    assert lint(repository) == (0, "")


def test_actionlint_holds_the_workflow_to_the_actions_inputs(repository):
    action = repository / "action.yml"
    action.write_text(action.read_text().replace("  require-gpu:", "  renamed:"))
    code, text = lint(repository)
    assert code == 1
    assert 'input "require-gpu" is not defined' in text


def test_no_script_has_an_expression_in_it_and_every_input_is_passed_on():
    scripts = [step["run"] for step in STEPS.values() if "run" in step]
    assert len(scripts) == 2
    assert not any("${{" in script for script in scripts)
    for name in ACTION["inputs"]:
        variable = next(k for k, v in STEPS["matrix"]["env"].items() if f"inputs.{name} " in v)
        assert f'"${variable}"' in STEPS["matrix"]["run"]


def test_the_listed_jobs_run_and_inputs_stay_text(recipe, tmp_path):
    name = "-x $(touch ran) `touch ran` 'a\".toml"
    recipe().rename(tmp_path / name)
    inputs = {"inputs.sources": f"  {name} \r\n\n", "inputs.profile": "no-gpu, ada"}
    done, outputs = run_step("matrix", tmp_path, inputs | {"inputs.list-jobs": "true"})
    assert done.returncode == 0, done.stderr
    linux, windows = json.loads(outputs["jobs"])["include"]
    assert (linux["os"], windows["os"]) == ("ubuntu-latest", "windows-latest")

    inputs |= {f"inputs.{key}": linux[key] for key in ("platform", "shard")}
    done, outputs = run_step("matrix", tmp_path, inputs | {"inputs.require-level": "verify"})
    assert done.returncode == 0, done.stdout + done.stderr
    cells = json.loads(Path(outputs["results"], "matrix.json").read_text())["cells"]
    assert [(cell["recipe"], cell["level"]) for cell in cells] == [(name, "verify")] * 2
    assert Path(outputs["results"], "junit.xml").is_file()
    assert "verified" in (tmp_path / "runner temp/summary").read_text()
    first, *_, last = done.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    assert not (tmp_path / "ran").exists()


def test_a_red_cell_fails_the_step_and_still_gives_results(tmp_path):
    inputs = {"inputs.sources": "sleap-gpu", "inputs.level": "resolve", "inputs.profile": "ada"}
    done, outputs = run_step("matrix", tmp_path, inputs | {"inputs.expect": "ada=driver_too_old"})
    assert done.returncode == 1
    assert "refusal_missing" in Path(outputs["results"], "junit.xml").read_text()


def test_a_switch_that_is_neither_true_nor_false_is_refused(tmp_path):
    done, _ = run_step("matrix", tmp_path, {"inputs.require-gpu": "yes"})
    assert (done.returncode, "true or false" in done.stderr) == (2, True)
