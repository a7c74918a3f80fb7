"""The bytecode of one real `create` serves the next, on Linux and on Windows."""

import json
import zipfile

import pytest

import envkit as api
from envkit.source.lock_file import read_any_lock
from envkit.system import folders
from tests.support import channel
from tests.support.tools import envkit, envkit_json, site_packages

SMOKE = '[smoke]\nimports = ["plain"]'


def stored_modules(folder):
    names = []
    for path in folder.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            names += archive.namelist()
    return [name.rpartition("/")[2].partition(".")[0] for name in names]


def test_it_is_shared_is_not_the_users_and_is_cleaned(recipe, tmp_path):
    body, store = '[packages]\npypi = ["plain"]\n', folders.cache_dir() / "bytecode"
    envkit("create", recipe(body + SMOKE), "-y", "-p", tmp_path / "first")
    assert stored_modules(store).count("plain") == 1

    second = tmp_path / "second"
    envkit("create", recipe(body), "-y", "-p", second)  # Its checks import nothing.
    [cached] = site_packages(second).glob("__pycache__/plain.*.pyc")
    replaced = envkit_json("create", recipe(body), "-y", "-p", second, "--force")["replaces"]
    assert not replaced["files"]

    envkit("clean", "-y")
    assert not store.exists()
    ran = envkit("run", "-p", second, "--", "python", "-v", "-c", "import plain")
    assert f"{cached} matches" in ran.stderr


@pytest.mark.slow
def test_it_is_shared_on_windows(wine, monkeypatch):
    wheel = channel.wheel(wine.drive / "built", "plain", "1.0", {"plain.py": "print('ran')\n"})
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel.parent))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for name, smoke in (("first", SMOKE), ("second", "")):
        recipe, start = wine.drive / f"{name}.toml", 'version = 1\n[stack]\npython = "3.10"\n'
        recipe.write_text(f'{start}[packages]\npypi = ["plain"]\n{smoke}')
        locked = read_any_lock(api.lock(recipe, platforms=["win-64"]).path)
        wine.mirror(locked.platforms["win-64"].stacks[0].lock)
        done = wine.envkit("create", f"C:\\{name}.toml", "-y", "-p", f"C:\\{name}", "--json")
        assert json.loads(done.stdout)["status"] == "passed", done.output
    ran = wine.envkit("run", "-p", "C:\\second", "python", "-B", "-v", "-c", "import plain")
    assert "plain.cpython-310.pyc matches" in ran.output
