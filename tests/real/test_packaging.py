"""envkit, installed outside the checkout in each way that the README offers."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from envkit import __version__
from envkit.collector.archive import members
from envkit.system import files
from tests.support.channel import SERIES
from tests.support.server import serving
from tests.support.tools import cannot_run, damaged, need, run, snapshot

# All that the set-up scripts may count on.
BASICS = "bash cat chmod cp curl dirname ln mkdir mktemp readlink rm sh sha256sum uname".split()  # noqa: SIM905


def check_create(envkit, packages, folder):
    assert (
        "[cpu_lacks_avx]"
        in run(envkit, "explain", input="Illegal instruction (core dumped)").stdout
    )
    for arguments in (["completion", "bash"], ["matrix", "sleap-gpu", "--github-jobs"]):
        assert run(envkit, *arguments, cwd=folder).returncode == 0
    assert run(envkit, "collector", cwd=folder).returncode == 0
    with zipfile.ZipFile(folder / "envkit-collect.pyz") as archive:
        assert sorted(archive.namelist()) == sorted(members())
    recipe = folder / "demo.toml"
    recipe.write_text(f'channels = ["{packages}/conda-forge"]\nstack.python = "{SERIES}"')
    for arguments in (["sleap-gpu", "--dry-run"], [recipe, "-y", "-p", folder / "made"]):
        done = run(envkit, "create", *arguments, cwd=folder)
        assert done.returncode == 0, done.stdout + done.stderr
        said = (
            "in the versions that envkit ships" if "--dry-run" in arguments else "works on the CPU"
        )
        assert said in done.stdout
    collect = [folder / "made/bin/python", "envkit-collect.pyz", "--quick", "-o", "-"]
    assert json.loads(run(*collect, cwd=folder).stdout)["facts"]["target"]["kind"] == "envkit"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_envkit_creates(origin, wheel, source_copy, packages, tmp_path):
    source = wheel
    if origin == "git":
        git = [need("git"), "-C", shutil.copytree(source_copy, tmp_path / "repository")]
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
            run(*git, *command, check=True)
        source = f"git+{(tmp_path / 'repository').as_uri()}"
    run(find_uv_bin(), "venv", "--python", sys.executable, tmp_path / "venv", check=True)
    done = run(find_uv_bin(), "pip", "install", "--system-certs", "-p", tmp_path / "venv", source)
    assert done.returncode == 0, done.stderr
    check_create(tmp_path / "venv/bin/envkit", packages, tmp_path)


@pytest.fixture
def bare(tmp_path):
    """Variables for a new user on a machine with no make, git, conda or usable Python."""
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in BASICS:
        (programs / name).symlink_to(need(name))
    (programs / "python3").write_text("#!/bin/sh\nexit 1\n")  # As Python 3.7 answers the script.
    (programs / "python3").chmod(0o755)
    (tmp_path / "First Läst").mkdir()
    return {"PATH": programs, "HOME": tmp_path / "First Läst", "ENVKIT_HOME": None}


def set_up(script, source, *arguments, env):
    start = [need("sh")] if script.endswith("sh") else [need("pwsh"), "-NoProfile", "-File"]
    return run(*start, source / script, *arguments, env=env)


@pytest.mark.parametrize("script", ["install.sh", "install.ps1"])
def test_the_set_up_on_a_bare_and_broken_machine(script, source_copy, bare, packages, tmp_path):
    micromamba = Path(os.path.realpath(need("micromamba")))
    if run(micromamba, "--version").stdout.strip() + "-" not in (source_copy / script).read_text():
        cannot_run("another micromamba is pinned")
    home = bare["HOME"] / ".local/share/envkit"
    for name in ("tool/track.py", "python/plots.py", "bin/envkit"):
        files.write_file(home / name, "mine")
    files.write_file(tmp_path / "old/click.py", "raise ImportError('too old')")
    files.write_file(bare["HOME"] / ".pip/pip.conf", f"[install]\nuser = true\nroot = {tmp_path}/x")
    broken = {
        "PYTHONPATH": tmp_path / "old",
        "PYTHONHOME": "/nowhere",
        "PIP_TARGET": tmp_path / "x",
    }
    with serving(micromamba.parent) as server:
        env = bare | broken | {"ENVKIT_MICROMAMBA_URL": f"{server.url}/{micromamba.name}"}
        done = set_up(script, source_copy, "create", "sleap-gpu", "--dry-run", "-n", "x", env=env)
        assert done.returncode == 0, done.stderr
        assert "Plan for x" in done.stdout
        assert "bin/envkit.saved" in done.stderr
        check_create(home / "bin/envkit", packages, tmp_path)
        diagnosed = run(home / "bin/envkit", "verify", "-p", tmp_path / "made", env=broken)
        assert (diagnosed.returncode, "PYTHONHOME" in diagnosed.stdout) == (1, True)

        files.write_file(home / "tool-2/notes.txt", "mine")
        (home / "python-2").rename(home / "python-3")
        gone = run(home / "bin/envkit", "list")
        assert (gone.returncode, "run install.sh again" in gone.stderr) == (3, True)
        again = set_up(script, source_copy, "create", "absent", env=env)
    assert (again.returncode, len(server.requests)) == (2, 1), again.stderr
    assert names_in(home) == ["bin", "python", "python-3", "tool", "tool-2", "tool-3"]
    assert os.listdir(home / "tool-2") == ["notes.txt"]
    kept = ("tool/track.py", "python/plots.py", "bin/envkit.saved", "tool-2/notes.txt")
    assert not (tmp_path / "x").exists()

    failed = set_up(script, source_copy, "--update", env=env | {"PIP_NO_INDEX": 1})
    assert (failed.returncode, "before is unchanged" in failed.stderr) == (3, True)
    assert run(home / "bin/envkit", "list").returncode == 0

    removed = set_up(script, source_copy, "--remove", env=env)
    assert removed.returncode == 0, removed.stderr
    assert snapshot(home) == {Path(name): b"mine" for name in kept}
    assert names_in(home) == ["bin", "python", "tool", "tool-2"]
    assert not os.path.lexists(bare["HOME"] / ".local/bin/envkit")
    again = set_up(script, source_copy, "--remove", env=env)  # It has no Python, and needs none.
    assert (again.returncode, "is not set up" in again.stderr) == (0, True)


def names_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def test_updating_and_removing_envkit_leaves_the_environments(source_copy, packages, tmp_path):
    user, source = tmp_path / "First Läst", shutil.copytree(source_copy, tmp_path / "download")
    env = {"HOME": user, "ENVKIT_HOME": None, "XDG_CACHE_HOME": None}
    home, command = user / ".local/share/envkit", user / ".local/bin/envkit"
    start = source / "envkit/__init__.py"

    def script(*arguments, code=0, **more):
        done = set_up("install.sh", source, *arguments, env=env | more)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stderr

    def version():
        return run(command, "--version").stdout.split()[-1]

    recipe = tmp_path / "demo.toml"
    recipe.write_text(
        f'channels = ["{packages}/conda-forge"]\nstack.python = "{SERIES}"\n'
        'packages.conda = ["greeter"]\nvariables.PLACE = "{prefix}"\n'
        'start = { command = ["greet"], gui = true }'
    )
    script("create", recipe, "-y", "--shortcut")
    assert "Installing" not in script()

    start.write_text(start.read_text().replace(__version__, "99.0"))
    assert "before is unchanged" in script("--update", code=3, PIP_NO_INDEX=1)
    with damaged(source / "envkit/cli/create.py", "import absent"):
        assert "does not start" in script("--update", code=3)
    with subprocess.Popen(
        [need("sh"), source / "install.sh", "--update"],
        env={k: str(v) for k, v in (os.environ | env).items() if v},
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as killed:
        assert b"Installing" in killed.stderr.readline()
        os.killpg(killed.pid, signal.SIGKILL)
    assert version() == __version__

    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    asking = {"HOME": str(user), "PATH": os.environ["PATH"]}
    with subprocess.Popen([command, "remove", "demo"], env=asking, **pipes) as running:
        assert running.stderr.read(6) == b"Delete"
        script("--update")
        assert version() == "99.0"
        assert "envkit is running" in script("--remove", code=3)
        assert b"nothing was changed" in running.communicate(b"n\n")[1]
    script()
    assert [path.name for path in home.glob("tool*")] == ["tool-3"]

    files.write_file(home / "results/one.json", "{}")
    edited = next(home.glob("tool-3/lib/*/site-packages/envkit/errors.py"))
    edited.write_text("mine")
    prefix = home / "envs/demo"
    before = snapshot(prefix)
    script("--remove", "demo", code=2)
    said = script("--remove")
    for stays in (prefix, user / ".cache/envkit", home / "results", "errors.py"):
        assert str(stays) in said
    assert not os.path.lexists(command)
    assert [*snapshot(home / "tool-3").values()] == [b"mine"]
    assert snapshot(prefix) == before

    shutil.rmtree(user / ".cache/envkit")
    activated = run(need("micromamba"), "run", "-p", prefix, "printenv", "PLACE")
    direct = run(prefix / "bin/python", "-c", "import os; print(os.environ['PLACE'])")
    assert activated.stdout.splitlines()[-1] == direct.stdout.strip() == str(prefix)
    entry = (user / ".local/share/applications/envkit-demo.desktop").read_text()
    assert run("sh", "-c", re.search("Exec=(.*)", entry)[1]).stdout.startswith("hello")


@pytest.mark.parametrize("script", ["install.sh", "install.ps1"])
def test_the_set_up_runs_no_download_with_the_wrong_hash(script, source_copy, bare, tmp_path):
    (tmp_path / "page").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    with serving(tmp_path) as server:
        done = set_up(
            script, source_copy, env=bare | {"ENVKIT_MICROMAMBA_URL": f"{server.url}/page"}
        )
    assert done.returncode == 3
    assert "wrong hash" in done.stderr
    assert not (tmp_path / "ran").exists()
