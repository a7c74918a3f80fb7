"""The cache heals itself, serves --offline, and can be cleaned."""

import io
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from envkit import Progress, WorkError
from envkit.installer import packages as installing
from envkit.installer.cache import using_cache
from envkit.installer.space import check_space
from envkit.solve.lock import read_lock
from envkit.system import files, folders
from envkit.system.layout import Layout
from tests.support import channel
from tests.support.tools import envkit, envkit_json, run, site_packages

BOTH = '[packages]\nconda = ["greeter"]\npypi = ["large", "plain"]'


def create(source, prefix, *options, **more):
    return envkit_json("create", source, "-y", "-p", prefix, *options, **more)


def contents(prefix):
    site = site_packages(prefix)
    return [
        path.read_bytes() for path in (prefix / "bin/greet", site / "large.py", site / "plain.py")
    ]


@pytest.fixture
def first(recipe, tmp_path):
    create(recipe(BOTH), tmp_path / "first")
    return tmp_path / "first"


def install(first, prefix):
    installing.install_packages(
        read_lock(first / "etc/envkit/lock.json"), Layout(prefix), Progress()
    )
    return prefix


def same_size(path):
    path.write_bytes(bytes(path.stat().st_size))


def test_every_kind_of_damage_to_the_cache_heals(first, tmp_path):
    right = contents(first)
    harms = [same_size, lambda path: path.write_bytes(b""), lambda path: path.unlink()]
    # Everything at once, and then the unpacked files alone, as an edit in an environment does it.
    cases = [(harm, names) for names in (None, ("greet", "plain.py")) for harm in harms]
    for number, (harm, names) in enumerate(cases):
        found = [p for p in folders.cache_dir().rglob("*") if p.is_file() and not p.is_symlink()]
        hit = [path for path in found if not names or path.name in names]
        assert len(hit) >= 2
        for path in hit:
            harm(path)
        assert contents(install(first, tmp_path / f"second-{number}")) == right, number


def test_a_second_environment_shares_files_and_asks_no_server(first, mirror, tmp_path):
    mirror.requests.clear()
    second = install(first, tmp_path / "second")
    assert mirror.requests == []
    assert (first / "bin/greet").samefile(second / "bin/greet")


def test_no_download_is_shown_when_there_is_none(first, recipe, tmp_path):
    said = envkit("create", recipe(BOTH), "-y", "-p", tmp_path / "second").stderr
    assert "Installing packages" in said
    assert "Downloading" not in said and "PyPI:" not in said


def test_a_copied_cache_is_hashed_and_not_downloaded(first, mirror, tmp_path, monkeypatch):
    copy = tmp_path / "restored" / "cache"
    shutil.copytree(folders.cache_dir(), copy, symlinks=True, copy_function=shutil.copy)
    monkeypatch.setenv("ENVKIT_HOME", str(copy.parent))
    mirror.requests.clear()
    assert contents(install(first, tmp_path / "second")) == contents(first)
    assert mirror.requests == []


def test_large_packages_are_linked_after_the_wheels(first, tmp_path, monkeypatch):
    monkeypatch.setenv("ENVKIT_HOME", str(tmp_path / "cold"))
    monkeypatch.setattr(installing, "LARGE", 1)
    lock = read_lock(first / "etc/envkit/lock.json")
    assert [file.name for file in installing._needed_early(lock, lock.conda)] == ["python"]
    second, seen = tmp_path / "second", []

    def meanwhile():
        seen.extend(path.exists() for path in (site_packages(second) / "plain.py", greet))

    greet = second / "bin/greet"
    installing.install_packages(lock, Layout(second), Progress(), while_waiting=meanwhile)
    assert seen == [True, False]
    assert contents(second) == contents(first)
    assert len([*second.glob("conda-meta/*.json")]) == len(lock.conda)


def test_a_repair_copies_from_an_unpacked_wheel_and_asks_no_server(first, mirror, tmp_path):
    mirror.requests.clear()
    wheels, copy = read_lock(first / "etc/envkit/lock.json").pypi, tmp_path / "copy.py"
    assert installing.stage_members(wheels, {"large.py": copy}.get, Progress()) == [copy]
    assert copy.read_bytes() == contents(first)[1] and copy.stat().st_nlink == 1
    assert mirror.requests == []


def test_offline_uses_the_cache_alone(first, recipe, mirror, tmp_path):
    mirror.requests.clear()
    assert create(recipe(BOTH), tmp_path / "second", "--offline")["status"] == "passed"
    shutil.rmtree(folders.cache_dir() / "wheels")
    refused = create(recipe(BOTH), tmp_path / "third", "--offline", code=3)
    assert ".whl is not in the cache" in refused["error"]["message"]
    assert "envkit pack" in refused["error"]["details"]["next"]
    assert mirror.requests == []


def test_a_download_that_cannot_fit_is_refused_before_it_starts(first, mirror, tmp_path):
    lock = read_lock(first / "etc/envkit/lock.json")
    check_space(lock, lock.downloads, tmp_path / "second")
    huge = replace(lock.pypi[0], sha256="0" * 64, size=shutil.disk_usage(tmp_path).free)
    mirror.requests.clear()
    with pytest.raises(WorkError, match="not enough space") as raised:
        installing.install_packages(replace(lock, pypi=(huge,)), Layout(tmp_path / "b"), Progress())
    assert raised.value.fault == "disk_full"
    assert mirror.requests == []


def test_a_damaged_build_from_source_heals(recipe, mirror, tmp_path):
    """The archive brings its own builder, so nothing is fetched to build it."""
    built = channel.wheel(tmp_path / "built", "tiny", "1.0", {"tiny.py": "VALUE = 1\n"})
    members = {
        "PKG-INFO": b"Metadata-Version: 2.2\nName: tiny\nVersion: 1.0\n",
        "pyproject.toml": b"[build-system]\nrequires=[]\nbuild-backend='own'\nbackend-path=['.']",
        "own.py": "import shutil\ndef build_wheel(to, *a, **k):\n"
        f"    shutil.copy({built.name!r}, to)\n    return {built.name!r}\n".encode(),
        built.name: built.read_bytes(),
    }
    (tmp_path / "links").mkdir()
    with tarfile.open(tmp_path / "links/tiny-1.0.tar.gz", "w:gz") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(f"tiny-1.0/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    source = recipe('[packages]\npypi = ["tiny"]\nfrom_source = ["tiny"]')
    env = {"PIP_FIND_LINKS": tmp_path / "links"}
    create(source, tmp_path / "first", env=env)
    [cached] = folders.cache_dir().rglob("tiny.py")
    same_size(cached)
    create(source, tmp_path / "second", env=env)
    assert (site_packages(tmp_path / "second") / "tiny.py").read_text() == "VALUE = 1\n"


def test_clean_frees_the_cache_and_leaves_environments_whole(first):
    right, mine = contents(first), folders.cache_dir() / "notes.txt"
    mine.write_text("not envkit's")
    planned = envkit_json("clean", "--dry-run")
    unshared = (path.stat() for path in folders.cache_dir().rglob("*") if path.is_file())
    freed = sum(found.st_size for found in unshared if found.st_nlink == 1) - mine.stat().st_size
    assert planned["bytes_freed"] == freed > 0
    assert planned["bytes_shared"] > 2_000_000
    envkit("clean", code=2)  # Nobody agreed.
    with using_cache():
        assert "another envkit is using" in envkit("clean", "-y", code=3).stderr
    assert envkit_json("clean", "-y")["bytes_freed"] == planned["bytes_freed"]
    assert [path for path in folders.cache_dir().rglob("*") if path.is_file()] == [mine]
    assert contents(first) == right
    assert run(first / "bin/python", "-c", "import plain").returncode == 0
    assert "nothing" in envkit("clean", "-y").stdout


def test_clean_spares_the_users_files_in_every_part_of_the_cache(first):
    root = folders.cache_dir()
    entries = [*root.glob("packages/*"), *root.glob("packages/*/*/"), *root.glob("wheels/*")]
    entries += root.glob("wheels/*/unpacked/site")
    parts = ["packages", "wheels/2026", "uv", "built/runs-v2", "conda/pkgs", "repodata", "solved"]
    places = [*filter(Path.is_dir, entries), *root.glob("uv/*-v*"), *map(root.joinpath, parts)]
    mine = {place / name for place in places for name in ("model.h5", "lab-1.0-py3-none-any.whl")}
    for path in (*mine, root / "certificates-lab.pem"):
        files.write_file(path, "mine")
    envkit("clean", "-y")
    assert {*filter(Path.is_file, root.rglob("*"))} == mine | {root / "certificates-lab.pem"}


def test_clean_follows_no_link(mirror, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/results.csv").write_text("1")
    (folders.cache_dir() / "wheels").mkdir(parents=True)
    os.symlink(tmp_path / "data", folders.cache_dir() / "wheels/entry")
    os.symlink(tmp_path / "data", folders.cache_dir() / "packages")
    envkit("clean", "-y")
    assert (tmp_path / "data/results.csv").exists()
