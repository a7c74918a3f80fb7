"""Create, run, list and remove, on the small channel."""

import json
import os
import shutil
from pathlib import Path

import pytest
from uv import find_uv_bin

import envkit as api
from tests.support.channel import SITE
from tests.support.tools import envkit, envkit_json, failures, faults, run, snapshot, statuses

APP = """
[packages]
conda = ["py-shared", "greeter"]
pypi = ["app"]
[variables]
MODELS = "{prefix}/models {{prefix}}"
[smoke]
imports = ["app"]
commands = [["greet"]]
[start]
command = ["greet", "two words"]
"""


def test_packages_that_nothing_imported_are_not_taken_as_proved(recipe):
    packages = '[packages]\npypi = ["plain"]'
    [gap] = envkit_json("create", recipe(packages), "-y")["not_proved"]
    assert "none of them was imported" in gap
    tested = recipe(f'{packages}\n[smoke]\nimports = ["plain"]')
    assert envkit_json("create", tested, "-y")["not_proved"] == []


def test_a_new_application_is_one_toml_file(recipe):
    done = envkit("create", recipe(APP), "-y")
    assert done.stdout.splitlines()[-1].endswith("envkit run -n demo -- greet 'two words'")
    [listed] = envkit_json("list")["environments"]
    assert (listed["name"], listed["status"]) == ("demo", "passed")
    assert listed["prefix"] in (Path.home() / ".conda/environments.txt").read_text()
    assert set(statuses(envkit_json("verify", "demo")).values()) == {"passed"}

    assert envkit("run", "-n", "demo", "--", "greet").stdout == "hello world\n"
    shown = envkit("run", "demo", "--", "printenv", "MODELS").stdout
    assert shown == f"{listed['prefix']}/models {{prefix}}\n"

    envkit("remove", "demo", "-y")
    assert envkit_json("list")["environments"] == []
    assert [*Path(listed["prefix"]).parent.iterdir()] == []
    assert (Path.home() / ".conda/environments.txt").read_text() == ""


def test_a_listed_path_with_accents_is_found_in_an_ascii_locale(recipe, tmp_path, monkeypatch):
    envkit("create", recipe(APP), "-y", "--prefix", tmp_path / "Jörg")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert [found["status"] for found in envkit_json("list")["environments"]] == ["passed"]


def test_an_environments_own_lock_brings_its_recipe(recipe, tmp_path):
    source = recipe(APP + '[files.linux-64]\n"etc/app.ini" = "on"')
    first = envkit_json("create", source, "-y")
    source.unlink()
    sent = shutil.copy(Path(first["prefix"], "etc/envkit/lock.json"), tmp_path / "sent.json")
    second = envkit_json("create", sent, "-n", "copy", "-y")
    assert (statuses(second), second["start"][-2:]) == (statuses(first), ["greet", "two words"])
    assert Path(second["prefix"], "etc/app.ini").read_text() == "on"
    assert envkit("run", "copy", "--", "printenv", "MODELS").stdout.startswith(second["prefix"])


def test_run_passes_on_arguments_input_and_exit_code(recipe):
    envkit("create", recipe(), "-y")
    words = ["a b", "$HOME", "*", "'\"", "--", "-n", ""]
    script = "import sys, json; print(json.dumps([input(), *sys.argv[1:]])); sys.exit(7)"
    done = envkit("run", "-n", "demo", "--", "python", "-c", script, *words, input="in\n", code=7)
    assert json.loads(done.stdout) == ["in", *words]
    assert "not a program" in envkit("run", "-n", "demo", "--", "nothing", code=127).stderr
    assert "did you mean 'demo'" in envkit("run", "-n", "demi", "--", "true", code=2).stderr
    piped = envkit("run", "-n", "demo", "--", "sh", "-c", "yes | head -1")
    assert (piped.stdout, piped.stderr) == ("y\n", "")


def test_pip_builds_on_condas_package(recipe):
    prefix = Path(envkit_json("create", recipe(APP), "-y")["prefix"])
    assert "conda" in (prefix / SITE / "shared.py").read_text()


@pytest.mark.parametrize(("package", "words"), [("picky", "shared 1.0"), ("impostor", "overwrite")])
def test_pip_never_replaces_a_conda_package(recipe, package, words):
    body = f'[packages]\nconda = ["py-shared"]\npypi = ["{package}"]'
    assert words in envkit("create", recipe(body), "-y", code=2).stderr
    assert envkit_json("list")["environments"] == []


@pytest.mark.parametrize(
    ("asked", "landed"),
    [('"vision"', "opencv_python_headless"), ('"vision", "opencv-python"', "opencv_python")],
)
def test_one_opencv_lands(recipe, asked, landed):
    prefix = Path(envkit_json("create", recipe(f"[packages]\npypi = [{asked}]"), "-y")["prefix"])
    assert [p.name for p in (prefix / SITE).glob("opencv*")] == [f"{landed}-4.0.dist-info"]


@pytest.mark.parametrize("body", ['conda = ["absent"]', 'pypi = ["absent"]', 'conda = ["a >>1"]'])
def test_a_package_that_cannot_be_had_exits_2(recipe, body):
    assert "recipe" in envkit("create", recipe(f"[packages]\n{body}"), "-y", code=2).stderr


def test_a_folder_that_is_not_envkits_is_left_alone(recipe, tmp_path):
    folder = tmp_path / "thesis"
    (folder / "conda-meta").mkdir(parents=True)
    (folder / "draft.txt").write_text("years of work")
    before = snapshot(folder)
    for command in (["create", recipe(), "-y"], ["remove", "-y"], ["verify"]):
        assert "did not make" in envkit(*command, "-p", folder, code=2).stderr
    envkit("create", recipe(), "-y", "-p", folder / "draft.txt", code=2)
    assert snapshot(folder) == before


@pytest.mark.parametrize("command", [["remove", "-y"], ["verify"], ["create", "sleap", "-y"]])
def test_the_root_folder_is_no_environment(command):
    assert envkit(*command, "-p", "/", code=2).stderr.startswith("error: / ")


def test_a_prefix_that_cannot_be_made_exits_3(recipe, tmp_path):
    (tmp_path / "file").touch()
    assert (
        "cannot use" in envkit("create", recipe(), "-y", "-p", tmp_path / "file/a", code=3).stderr
    )


def test_nothing_happens_without_a_yes(recipe):
    assert "add -y" in envkit("create", recipe(), code=2).stderr
    envkit("create", recipe(), input="n\n", code=2)
    assert envkit_json("list")["environments"] == []
    envkit("create", recipe(), input="\n")
    envkit("remove", "demo", input="\n", code=2)
    assert len(envkit_json("list")["environments"]) == 1


def test_what_the_user_added_is_named_before_it_is_dropped(recipe, packages):
    prefix = Path(envkit_json("create", recipe(), "-y")["prefix"])
    assert envkit_json("create", recipe(), "--dry-run")["replaces"] == {"packages": [], "files": []}
    (prefix / "model.h5").write_text("weights")
    wheel = next((packages / "simple/plain").glob("*.whl"))
    run(find_uv_bin(), "pip", "install", "--python", prefix / "bin/python", wheel, check=True)
    for command in (["create", recipe()], ["remove", "demo"]):
        shown = envkit(*command, input="\n", code=2).stdout
        assert "plain 1.0 (pip)" in shown
        assert "model.h5" in shown
        assert "plain.py" not in shown
    for action in (lambda: api.create(recipe()), lambda: api.remove("demo")):
        with pytest.raises(api.InputError, match=r"model\.h5"):
            action()
    assert (prefix / "model.h5").exists()


def test_a_first_install_that_fails_its_checks_stays_marked(recipe):
    body = '[smoke]\nimports = ["absent"]\ncommands = [["false"]]'
    report = envkit_json("create", recipe(body), "-y", code=1)
    assert failures(report) == ["imports", "commands"]
    assert faults(report) == ["import_failed", "command_failed"]
    assert envkit_json("list")["environments"][0]["status"] == "failed"


def test_the_probe_outlives_a_crash_and_a_hang(recipe):
    body = '[smoke]\nimports = ["app"]\ncommands = [["greet"]]\n' + APP.partition("[variables]")[0]
    prefix = Path(envkit_json("create", recipe(body), "-y")["prefix"])
    for code, fault in [
        ("os.kill(os.getpid(), 4)", "cpu_lacks_avx"),
        ("time.sleep(99)", "timeout"),
    ]:
        (prefix / SITE / "app.py").unlink()
        (prefix / SITE / "app.py").write_text(f"import os, time; {code}")
        report = envkit_json("verify", "demo", code=1, env={"ENVKIT_STEP_TIMEOUT": 3})
        assert faults(report) == [fault]
        assert statuses(report)["commands"] == "passed"


def test_with_no_python_the_rest_is_skipped(recipe):
    prefix = Path(envkit_json("create", recipe(APP), "-y")["prefix"])
    (prefix / "bin/python").unlink()
    report = envkit_json("verify", "demo", code=1)
    assert failures(report) == ["python"]
    assert "passed" not in statuses(report).values()


def test_verify_defaults_to_the_active_environment_and_refuses_a_moved_one(recipe, tmp_path):
    prefix = envkit_json("create", recipe(), "-y", "-p", tmp_path / "a b/é")["prefix"]
    assert envkit_json("verify", env={"CONDA_PREFIX": prefix})["prefix"] == prefix
    assert failures(envkit_json("verify", "é", "--require-gpu", code=1)) == ["gpu"]
    shutil.move(prefix, tmp_path / "moved")
    assert "cannot be moved" in envkit("verify", "-p", tmp_path / "moved", code=2).stderr


def test_a_damaged_record_does_not_trap_the_environment(recipe):
    prefix = Path(envkit_json("create", recipe(), "-y")["prefix"])
    (prefix / "etc/envkit/environment.json").write_text("{")
    assert envkit_json("list")["environments"][0]["status"] == "unreadable"
    assert "damaged" in envkit("verify", "demo", code=2).stderr
    envkit("remove", "demo", "-y")
    assert not prefix.exists()


def test_the_python_api(recipe):
    report = api.create(recipe(APP), name="from-api")
    assert report.passed
    assert api.verify("from-api").passed
    assert api.run(["sh", "-c", "exit 4"], "from-api") == 4
    assert [environment.name for environment in api.list_environments()] == ["from-api"]
    assert api.remove("from-api") == report.prefix
    assert all(getattr(api, name) for name in api.__all__)


def test_a_home_with_a_quote_gets_a_safe_default_prefix(tmp_path):
    env = {"HOME": tmp_path / "O'Brien", "ENVKIT_HOME": None}
    prefix = envkit_json("create", "sleap-gpu", "--dry-run", env=env)["prefix"]
    assert prefix == os.path.realpath(f"/var/tmp/envkit-{os.getuid()}/envs/sleap-gpu")


def test_a_console_that_lacks_a_letter_is_no_error(tmp_path):
    env = {"PYTHONIOENCODING": "cp1252"}
    shown = envkit("create", "sleap", "--dry-run", "-p", tmp_path / "日", env=env).stdout
    assert "\\u65e5" in shown
