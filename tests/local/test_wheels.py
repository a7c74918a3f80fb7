"""A wheel is unpacked once, and is checked, linked and recorded from its manifest."""

import os
import sys
import threading
import zipfile

import pytest
from uv import find_uv_bin

from envkit import InputError
from envkit.environment.additions import users_part
from envkit.installer import cache, unpacked
from envkit.solve.lock import read_lock
from envkit.system import files, folders
from tests.local.test_cache import BOTH, contents, create, install, same_size
from tests.support import channel
from tests.support.tools import envkit, run, site_packages

SHA256 = "1" * 64
FILES = {"pkg/__init__.py": "VALUE = 1\n", "pkg/deep/empty.py": "", "pkg/big.txt": "ab" * 700_000}


def deflated(folder, members):
    path = folder / "own-1.0-py3-none-any.whl"
    with (
        zipfile.ZipFile(channel.wheel(folder, "own", "1.0", members)) as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name))
    return path


def unpack(wheel, folder):
    return unpacked.unpack_wheel(wheel, wheel.name, folder, SHA256)


@pytest.fixture
def entry(tmp_path):
    return unpack(deflated(tmp_path, FILES), tmp_path / "entry")


@pytest.mark.parametrize("name", ["site/pkg/big.txt", "own-1.0-py3-none-any.whl", "manifest"])
@pytest.mark.parametrize("harm", [same_size, os.unlink, lambda path: path.write_bytes(b"1")])
def test_damage_to_any_part_is_seen(entry, name, harm):
    assert unpacked.whole(entry.folder, SHA256) == entry
    harm(entry.folder / name)
    if (entry.folder / name).exists():
        os.utime(entry.folder / name, (1, 1))
    assert unpacked.whole(entry.folder, SHA256) is None


def test_a_new_time_alone_is_no_damage_and_a_repair_trusts_no_time(entry):
    path = entry.folder / "site/pkg/__init__.py"
    os.utime(path, (1, 1))
    assert unpacked.whole(entry.folder, SHA256)
    assert unpacked.whole(entry.folder, "2" * 64) is None
    same_size(path)
    os.utime(path, (1, 1))
    assert unpacked.whole(entry.folder, SHA256)
    assert unpacked.whole(entry.folder, SHA256, read_all=True) is None


@pytest.mark.parametrize("links", [True, False])
def test_a_file_in_the_way_is_replaced_and_not_written_to(entry, tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setenv("UV_LINK_MODE", "copy")
    files.write_file(tmp_path / "site/pkg/__init__.py", "another package's")
    os.link(tmp_path / "site/pkg/__init__.py", tmp_path / "cached")
    unpacked.link_members(entry.folder / "site", entry.manifest.site, tmp_path / "site")
    assert {name: (tmp_path / "site" / name).read_text() for name in FILES} == FILES
    assert (tmp_path / "cached").read_text() == "another package's"
    assert (tmp_path / "site/pkg/big.txt").stat().st_nlink == 1 + links


def test_nothing_more_is_linked_once_the_install_stops(entry, tmp_path):
    (stop := threading.Event()).set()
    unpacked.link_members(entry.folder / "site", entry.manifest.site, tmp_path / "site", stop)
    assert [*(tmp_path / "site").iterdir()] == []


def test_a_bad_wheel_is_refused_and_leaves_nothing(tmp_path):
    wheel = deflated(tmp_path, FILES)
    with zipfile.ZipFile(wheel) as zipped:
        crc = zipped.getinfo("pkg/big.txt").CRC.to_bytes(4, "little")
    for data in (wheel.read_bytes().replace(crc, bytes(4)), b"no zip file"):
        wheel.write_bytes(data)
        with pytest.raises(InputError, match="is not a wheel"):
            unpack(wheel, tmp_path / "entry")
    with pytest.raises(InputError, match="would write outside"):
        unpack(deflated(tmp_path, {"../../stray.py": "1"}), tmp_path / "entry")
    assert not (tmp_path / "entry").exists()


def awkward_wheel(folder):
    """The names that end in .sh are executable."""
    members = {
        "own/__init__.py": "def main():\n    print('point')\n",
        'own/a,b "c".txt': "comma",
        "own/Jörg/tool.sh": "#!/bin/sh\n",
        "own/empty.py": "",
        "own-1.0.data/purelib/own_pure.py": "PURE = 1\n",
        "own-1.0.data/platlib/own/plat.py": "PLAT = 1\n",
        "own-1.0.data/data/share/own/run,1.sh": "data",
        "own-1.0.data/headers/own.h": "int own;",
        "own-1.0.data/scripts/own-script.sh": "#!python\nimport own_pure\nprint('script')\n",
        "own-1.0.dist-info/entry_points.txt": "[console_scripts]\nown-point = own:main\n",
        "own-1.0.dist-info/licenses/LICENSE": "free",
        "own-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: own\nVersion: 1.0\n",
        "own-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = [(name, f"sha256={channel._digest(text)}", len(text)) for name, text in members.items()]
    record = "own-1.0.dist-info/RECORD"
    members[record] = unpacked.record_rows([*rows, (record, "", "")])
    folder.mkdir()
    with zipfile.ZipFile(folder / "own-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
            wheel.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return folder


def own_files(prefix):
    """Their modes and lines. uv's own note holds the time of the wheel's file."""
    paths = (path for path in prefix.rglob("*") if "own" in str(path.relative_to(prefix)))
    return {
        path: (path.stat().st_mode, sorted(x for x in lines if b"uv_cache.json" not in x))
        for path in paths
        if path.is_file() and path.name != "uv_cache.json" and path.suffix != ".pyc"
        for lines in [path.read_bytes().splitlines()]
    }


def test_an_awkward_wheel_comes_out_as_from_uv_and_pip_can_take_it_out(recipe, tmp_path):
    links, prefix = awkward_wheel(tmp_path / "links"), tmp_path / "env"
    create(recipe('[packages]\npypi = ["own"]'), prefix, env={"PIP_FIND_LINKS": links})
    ours, python = own_files(prefix), ["--python", prefix / "bin/python"]
    assert run(prefix / "bin/own-point").stdout == "point\n"
    assert run(prefix / "bin/own-script.sh").stdout == "script\n"
    assert not users_part(prefix).additions
    run(sys.executable, "-m", "pip", *python, "uninstall", "-y", "own").check_returncode()
    assert own_files(prefix) == {}
    run(
        find_uv_bin(), "pip", "install", *python, "--no-index", "--find-links", links, "own"
    ).check_returncode()
    assert own_files(prefix) == ours
    assert len(ours) == 17


def test_a_large_wheel_is_kept_once_and_a_cache_of_archives_serves_offline(recipe, tmp_path):
    create(recipe(BOTH), first := tmp_path / "first")
    large, plain = read_lock(first / "etc/envkit/lock.json").pypi
    assert (cache.cached_path(large).exists(), cache.cached_path(plain).exists()) == (False, True)
    right = contents(first)
    same_size(site_packages(first) / "large.py")
    assert contents(install(first, tmp_path / "second")) == right
    # Release 0.1 left each wheel with its seal, and no unpacked files beside it.
    envkit("pack", recipe(BOTH), "-o", tmp_path / "all.pack")
    for folder in folders.cache_dir().glob("wheels/*/unpacked"):
        files.remove_tree(folder)
    create(recipe(BOTH), tmp_path / "third", "--offline")
    assert contents(tmp_path / "third") == right


def test_a_wheels_pth_file_and_egg_info_do_not_reach_uv(recipe, tmp_path):
    members = {
        "own.pth": "import sys; open(sys.prefix + '/started', 'a').close()\n",
        "own-1.0.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: own\nVersion: 1.0\n",
    }
    links = {"PIP_FIND_LINKS": channel.wheel(tmp_path, "own", "1.0", members).parent}
    create(recipe('[packages]\npypi = ["own"]'), first := tmp_path / "first", env=links)
    second = install(first, tmp_path / "second")
    site = site_packages(second)
    assert not (second / "started").exists()
    record = (site / "own-1.0.dist-info/RECORD").read_text()
    for name in ("own.pth", "own-1.0.egg-info/PKG-INFO"):
        assert (site / name).is_file() and name in record
    run(second / "bin/python", "-c", "pass").check_returncode()
    assert (second / "started").exists()
