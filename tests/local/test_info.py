"""`info` and `list` tell what an environment is, and claim no more than was proved."""

import json
from dataclasses import replace

import pytest

from envkit import Gpu, InputError, create, create_from, export, info, uninstall, verify
from envkit.environment.record import read_record, write_record
from envkit.workflows.last_checks import last_checks, remember
from tests.support import channel
from tests.support.lived_in import lived_in, packages_in, pip
from tests.support.tools import envkit, envkit_json, snapshot


def test_info_tells_the_history_and_what_was_done_by_hand(recipe, mirror, tmp_path):
    prefix = lived_in(recipe, mirror)
    site = prefix / channel.SITE
    (prefix / "notes.txt").write_text("mine")
    (site / "plain.py").unlink()
    (site / "plain.py").write_text("EDITED = 1\n")
    (prefix / "bin/greet").unlink()
    mirror.requests.clear()
    before, found = snapshot(prefix), envkit_json("info", "lab")
    assert (mirror.requests, snapshot(prefix)) == ([], before)
    assert (found["source"], found["added"]) == (str(tmp_path / "demo.toml"), ["plain"])
    assert [step["action"] for step in found["revisions"]] == ["create", "install plain"]
    assert (found["application"], [*found["stack"]]) == ("app", ["app", "python"])
    assert found["by_hand"] == {
        "packages": [{"name": "large", "source": "pypi", "old": None, "new": "1.0"}],
        "edited": [f"{channel.SITE}/plain.py"],
        "added": ["notes.txt"],
        "missing": ["bin/greet"],
    }
    assert found["changed_since_checks"] and "changed by hand" in found["not_proved"][0]
    shown = envkit("info", "-p", prefix, "--packages").stdout
    assert "missing   bin/greet" in shown and "envkit restore -p" in shown and "greeter" in shown


def test_what_envkit_did_is_not_by_hand_and_a_verify_covers_what_is(recipe, mirror):
    prefix = lived_in(recipe, mirror)
    assert verify("lab").passed
    found = info("lab")
    assert found.by_hand.packages and not found.changed_since_checks
    assert uninstall("plain", name="lab").passed
    assert not info("lab").by_hand
    pip(prefix, "uninstall", "large")
    found = info("lab")
    assert [str(change) for change in found.by_hand.packages] == ["large 1.0 removed"]
    assert found.changed_since_checks and not found.by_hand.missing


def test_a_gpu_is_named_only_while_its_proof_stands(recipe, mirror):
    prefix = create(recipe(), name="lab").prefix
    record, (_, report) = read_record(prefix), last_checks(prefix)
    record = replace(record, plan=replace(record.plan, device="gpu"))
    machine = replace(report.machine, gpus=(Gpu("NVIDIA A40", "8.6"),), driver="550.54.14")

    def told():
        return envkit("info", "lab").stdout, export("lab").text

    remember(record, replace(report, machine=machine))
    shown, paragraph = told()
    assert "GPU, not proved on one" in shown and "A40" not in paragraph
    remember(record, replace(report, machine=machine, gpu_proved=True))
    assert all("NVIDIA A40 (driver 550.54.14)" in text for text in told())
    pip(prefix, "install", "--index-url", f"{mirror.url}/simple", "plain")
    shown, paragraph = told()
    assert "GPU, not proved on one" in shown and "A40" not in paragraph
    assert "also held plain 1.0" in paragraph and "verified" not in paragraph


def test_a_failed_an_unfinished_and_a_foreign_environment(recipe, tmp_path):
    prefix = create(recipe('[smoke]\nimports = ["absent"]'), name="lab").prefix
    found = info("lab")
    assert (found.status, found.revisions) == ("failed", ())
    assert "absent" in found.last_checks.findings[0].summary
    assert "envkit doctor -n lab" in envkit("info", "lab").stdout
    assert "failed its last checks" in export("lab").warnings[0]
    write_record(replace(read_record(prefix), state="incomplete"))
    assert "not completely installed" in envkit("info", "lab").stdout
    (tmp_path / "other/conda-meta").mkdir(parents=True)
    with pytest.raises(InputError, match="envkit did not make"):
        info(prefix=tmp_path / "other")


def test_a_copy_from_a_report_shows_its_packages(recipe, tmp_path):
    create(recipe('[packages]\npypi = ["plain"]'), name="lab")
    envkit("report", "lab", "--quick", "-o", tmp_path / "report.json")
    copy = create_from(tmp_path / "report.json")
    found = info("reported")
    assert "plain-1.0" in packages_in(copy.prefix) and "plain" in [p.name for p in found.packages]
    assert (found.recipe, found.device, found.by_hand.packages) == (None, None, ())
    assert "someone's report" in envkit("info", "reported").stdout


def test_list_shows_the_framework(recipe):
    record = read_record(create(recipe(), name="lab").prefix)
    write_record(replace(record, plan=record.plan.with_framework("jax", "0.4.30")))
    header, row = envkit("list").stdout.splitlines()
    assert header.split() == ["Name", "Status", "Device", "Framework", "Folder"]
    assert row.split() == ["lab", "passed", "cpu", "JAX", "0.4.30", str(record.prefix)]
    assert json.loads(envkit("list", "--json").stdout)["environments"][0]["plan"]["jax"] == "0.4.30"
