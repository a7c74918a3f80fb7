"""No command loses a file of the user's, whenever it was saved."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

import envkit as api
from envkit.installer import packages
from envkit.system import files
from tests.support.channel import SITE
from tests.support.mounts import as_stranger
from tests.support.scenes import locked
from tests.support.stops import running, wait_until
from tests.support.tools import ENVKIT, envkit, envkit_json, failures, faults, run, snapshot

PLAIN = '[packages]\nconda = ["greeter"]\npypi = ["plain"]\n[smoke]\nimports = ["plain"]'
HOOK = "etc/conda/activate.d/envkit.sh"
# Folders that envkit, Python and fontconfig write in too.
AMONG_OURS = ("etc/envkit/notes.txt", "var/cache/scores.csv", f"{SITE}/__pycache__/model.h5")


@pytest.fixture
def source(recipe):
    return locked(recipe, PLAIN)


@pytest.fixture
def prefix(source, tmp_path):
    return Path(envkit_json("create", source, "-y", "-p", tmp_path / "envs/demo")["prefix"])


def save(folder, *names, text="mine"):
    for name in names:
        files.write_file(folder / name, text)
    return {Path(name): text.encode() for name in names}


def saved(prefix):
    return snapshot(prefix.with_name("demo.saved"))


@contextlib.contextmanager
def in_the_checks(recipe, prefix, tmp_path, code=0, body=PLAIN):
    """A create that waits in its checks until `go` is called."""
    reached, go = tmp_path / "reached", tmp_path / "go"
    wait = f": >{reached}; until [ -e {go} ]; do sleep 0.02; done; exit {code}"
    source = recipe(f"{body}\ncommands = [['sh', '-c', '{wait}']]", "waiting")
    with running(["create", source, "-y", "-p", prefix], tmp_path / "nowhere") as command:
        wait_until(lambda: reached.exists() or command.child.poll() is not None, "no checks")
        command.go = lambda: go.touch() or command.finish()
        yield command


def test_a_replacement_carries_the_users_files_again_and_again(prefix, source):
    mine = save(prefix, "models/run 1/best.h5", "bin/track-all", f"{SITE}/lab.py", *AMONG_OURS)
    (prefix / "data").symlink_to("/data/videos")
    (prefix / "models/run 2").mkdir(mode=0o750)
    for _ in range(2):
        report = envkit_json("create", source, "-y", "--force", "-p", prefix)
        assert report["carried"] == report["replaces"]["files"] == sorted([*map(str, mine), "data"])
        assert snapshot(prefix).items() >= {**mine, Path("data"): "/data/videos"}.items()
    assert (prefix / "models/run 2").stat().st_mode & 0o777 == 0o750
    assert [*prefix.parent.iterdir()] == [prefix]
    assert envkit_json("create", source, "-p", prefix)["unchanged_since"]


def test_edited_files_are_named_and_saved(prefix, source):
    edited = save(prefix, HOOK, f"{SITE}/plain.py", text="# mine")
    greet = prefix / "bin/greet"
    edited |= save(prefix, "bin/greet", text=greet.read_text().replace("hello", "howdy"))
    os.utime(greet, (1, 1))  # As from a backup: the size is the same, and the time is older.
    done = envkit("create", source, "-y", "-p", prefix)
    assert saved(prefix) == edited
    assert f"{prefix}.saved" in done.stdout
    assert all(f"  {name}\n" in done.stdout for name in edited)
    assert envkit("run", "-p", prefix, "--", "greet").stdout == "hello world\n"

    save(prefix, HOOK)
    assert HOOK in envkit("remove", "-p", prefix, code=2).stdout
    api.remove(prefix=prefix)  # Nobody has seen it listed.
    assert snapshot(prefix.with_name("demo-2.saved")) == {Path(HOOK): b"mine"}


def test_a_file_whose_time_alone_has_changed_is_not_the_users(prefix):
    for path in (prefix / HOOK, prefix / "bin/greet", prefix / SITE / "plain.py"):
        path.touch()
    assert envkit_json("remove", "-p", prefix, "-y")["lost"] == {"packages": [], "files": []}
    assert [*prefix.parent.iterdir()] == []


def test_an_environment_with_the_first_list_of_files(prefix, source):
    manifest = prefix / "etc/envkit/contents.json"
    paths = [p for p in json.loads(manifest.read_text())["files"] if "etc/envkit" not in p]
    manifest.write_text(json.dumps({"version": 1, "files": paths}))
    os.utime(manifest, ns=((prefix / "etc/envkit/proof.json").stat().st_mtime_ns,) * 2)
    edited, mine = save(prefix, HOOK, "bin/greet"), save(prefix, "model.h5")
    envkit("create", source, "-y", "-p", prefix)
    assert (saved(prefix), mine.items() <= snapshot(prefix).items()) == (edited, True)


def test_an_edit_that_a_repair_replaced_is_still_the_users(prefix):
    edited = save(prefix, HOOK, text="# mine")
    envkit("doctor", "--fix", "--quick", "-y", "-p", prefix)
    assert (prefix / HOOK).read_text() != "# mine"
    assert HOOK in envkit("remove", "-p", prefix, code=2).stdout
    api.remove(prefix=prefix)
    assert [*saved(prefix).values()] == [*edited.values()]


def test_a_carried_hook_is_checked_and_cannot_block_the_cure(prefix, source):
    model = save(prefix, "model.h5")
    hook = save(prefix, "etc/conda/activate.d/zz.sh", text="export PYTHONHOME=/nowhere")
    report = envkit_json("create", source, "-y", "-p", prefix)
    assert (report["carried"], report["saved_in"]) == (["model.h5"], [f"{prefix}.saved"])
    assert (saved(prefix), model.items() <= snapshot(prefix).items()) == (hook, True)
    envkit("verify", "-p", prefix)


def test_a_file_whose_place_is_taken_is_saved(prefix, recipe):
    mine = save(prefix, f"{SITE}/large.py")
    envkit("create", recipe('[packages]\npypi = ["large"]', "other"), "-y", "-p", prefix)
    assert saved(prefix) == mine


def test_what_is_saved_while_a_question_waits(prefix, source, packages, caplog):
    def meanwhile(*_):
        wheel = next((packages / "simple/large").glob("*.whl"))
        run(find_uv_bin(), "pip", "install", "--python", prefix / "bin/python", wheel, check=True)
        return save(prefix, "late.h5", "listed.h5", text=f"epoch {len(caplog.messages)}")

    save(prefix, "listed.h5", "agreed.h5")
    assert api.create(source, prefix=prefix, confirm=meanwhile).passed
    assert (prefix / "late.h5").read_text() == "epoch 0"
    assert "large 1.0 (pip)" in caplog.text
    (prefix / "late.h5").unlink()
    api.remove(prefix=prefix, confirm=meanwhile)
    assert saved(prefix) == {Path("late.h5"): b"epoch 1", Path("listed.h5"): b"epoch 1"}
    assert f"{prefix}.saved" in caplog.messages[-1]


@pytest.mark.parametrize("ending", ["passed", "failed", signal.SIGINT, signal.SIGKILL])
def test_what_is_saved_during_a_replacement(ending, prefix, recipe, tmp_path):
    mine = save(prefix, "models/first.h5", "bin/track-all")
    with in_the_checks(recipe, prefix, tmp_path, code=int(ending == "failed")) as command:
        mine |= save(prefix, "models/second.h5", f"{SITE}/lab.py")
        # A program that was started in the earlier environment still works in that folder.
        mine |= save(prefix.with_name(".demo.envkit-old"), "third.h5")
        if isinstance(ending, str):
            assert command.go() == (ending == "failed"), command.output
        else:
            command.stop(ending)
    assert envkit_json("list")["environments"][0]["status"] == "passed"
    assert mine.items() <= snapshot(prefix).items()
    assert envkit_json("remove", "-p", prefix, "-y")["lost"]["files"] == sorted(map(str, mine))
    assert [*prefix.parent.iterdir()] == []


@pytest.mark.parametrize("users_folder", [False, True])
def test_a_model_outlives_a_first_create_that_was_killed(users_folder, recipe, tmp_path):
    prefix = tmp_path / "envs/demo"
    (prefix if users_folder else prefix.parent).mkdir(parents=True)
    with in_the_checks(recipe, prefix, tmp_path) as command:
        mine = save(prefix, "models/best.h5")
        command.stop(signal.SIGKILL)
    said = envkit("list").stderr
    [folder] = prefix.parent.iterdir()
    assert (folder.name, snapshot(folder)) == ("demo" if users_folder else "demo.saved", mine)
    assert f"{folder}:\n  models/best.h5" in said


def test_what_is_saved_during_the_download_is_not_taken_for_envkits(
    mirror, source, tmp_path, monkeypatch
):
    prefix = tmp_path / "envs/demo"
    monkeypatch.setattr(packages, "LARGE", 0)  # Python is then linked before greeter has arrived.

    def meanwhile(handler, name, data):
        if "greeter-" in name:
            wait_until(lambda: any((prefix / SITE).glob("plain-*")), "the wheel was never linked")
            save(prefix, "bin/a")

    mirror.interfere = meanwhile
    api.create(source, prefix=prefix)
    assert envkit_json("remove", "-p", prefix, "-y")["lost"]["files"] == ["bin/a"]


def test_a_cache_that_a_package_writes_on_import_is_not_the_users(recipe, tmp_path):
    prefix, body = (
        tmp_path / "envs/demo",
        '[packages]\npypi = ["h5py"]\n[smoke]\nimports = ["h5py"]',
    )
    with in_the_checks(recipe, prefix, tmp_path, body=body) as command:
        command.stop(signal.SIGKILL)
    assert (envkit("list").stderr, [*prefix.parent.iterdir()]) == ("", [])
    api.create(recipe(body), prefix=prefix)
    assert api.create(recipe(body), prefix=prefix, force=True).replaces == api.Additions()

    (prefix / SITE / "h5py/__init__.py.cache").unlink()
    before = snapshot(prefix)
    assert api.doctor(prefix=prefix).passed
    assert snapshot(prefix) == before


def test_a_running_program_is_named(prefix, source):
    waiting = [*ENVKIT, "run", "-p", prefix, "--", "python", "-c", "print(flush=True); input()"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        for command in (["create", source, "--force"], ["remove"]):
            done = envkit(*command, "-p", prefix, code=2)
            assert f"in use by python (process {program.pid})" in done.stdout + done.stderr
        program.communicate(b"\n")
    assert "in use" not in envkit("remove", "-p", prefix, "-y").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")
@pytest.mark.parametrize("mode", [0o755, 0o700])
def test_remove_does_not_say_removed_of_another_users_files(mode, prefix):
    theirs = save(prefix, "theirs/model.h5")
    os.chown(prefix / "theirs", 4321, 4321)
    (prefix / "theirs").chmod(mode)
    done = run(*as_stranger(), *ENVKIT, "remove", "-p", prefix, "-y")
    assert (done.returncode, "Removed" in done.stdout) == (3, False), done.stderr
    assert f"{prefix}.saved" in done.stderr
    assert saved(prefix) == theirs


def test_a_missing_start_program_fails_while_the_old_environment_is_there(prefix, recipe, tmp_path):
    before = snapshot(prefix)
    source = recipe('[start]\ncommand = ["greet"]\ngui = true', "other")
    assert (
        "no program greet" in envkit("create", source, "-yp", prefix, "--shortcut", code=3).stderr
    )
    other = shutil.copytree(prefix, tmp_path / "other", symlinks=True)
    for env in ({}, {"PATH": f"{other}/bin:{os.environ['PATH']}"}):
        report = envkit_json("create", source, "-y", "-p", prefix, code=1, env=env)
        assert (failures(report), faults(report)) == (["start"], ["start_missing"])
    module = recipe('[start]\ncommand = ["python", "-m", "plain"]', "other")
    assert faults(envkit_json("create", module, "-y", "-p", prefix, code=1)) == ["start_missing"]
    assert snapshot(prefix) == before


def test_two_homes_keep_their_own_launchers_and_the_users_edits(recipe, tmp_path):
    source = recipe('[packages]\nconda = ["greeter"]\n[start]\ncommand = ["greet"]\ngui = true')
    homes = [{"ENVKIT_HOME": tmp_path / name} for name in ("one", "twö 100%")]
    first, second = (
        [
            *map(
                Path,
                envkit_json("create", source, "-y", "--kernel", "--shortcut", env=env)["launchers"],
            )
        ]
        for env in homes
    )
    assert first[0].parent.name == "envkit-demo"
    assert len({json.loads(paths[0].read_text())["display_name"] for paths in (first, second)}) == 2
    written = [path.read_text() for path in first]
    envkit("remove", "demo", "-y", env=homes[1])
    assert ([path.read_text() for path in first], [*filter(Path.exists, second)]) == (written, [])

    mine = save(first[0].parent, "logo.svg")
    mine |= save(
        first[0].parent, "kernel.json", text=written[0].replace("(envkit)", "for tracking")
    )
    envkit("create", source, "-y", "--force", env=homes[0])
    assert str(first[0]) in envkit("remove", "demo", "-y", env=homes[0]).stderr
    assert (snapshot(first[0].parent), first[1].exists()) == (mine, False)


def test_the_matrix_spares_a_folder_that_is_named_like_its_own(recipe):
    results = Path(os.environ["ENVKIT_HOME"], "matrix")
    mine = save(results, "20260101/scores.csv")
    assert api.run_matrix(recipe(), platforms=["host"], profiles=["no-gpu"]).passed
    assert snapshot(results) == mine
