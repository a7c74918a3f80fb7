"""Bytecode that is compiled ahead of the checks, and shared through the cache."""

import json
import os
import subprocess
import sys
import time
import zipfile
import zlib
from importlib.util import cache_from_source
from pathlib import Path

import psutil
import pytest

from envkit.environment.additions import CACHED
from envkit.environment.record import Environment, write_record
from envkit.installer.bytecode import Bytecode
from envkit.installer.imports import sources_to_import
from envkit.probe import gather
from envkit.recipe.load import load_recipe
from envkit.recipe.model import Smoke, Start
from envkit.stack.plan import Plan
from envkit.system import files, folders

SERIES = f"{sys.version_info[0]}.{sys.version_info[1]}"
SOURCES = {
    "app/__init__.py": "from . import core\ndef later():\n    import unused\n",
    "app/core.py": "ANSWER = 1\ndef fail():\n    raise ValueError\n",
    "plugin.py": "NAME = 'plugin'\n",
    "unused.py": "",
}


class Made:
    """A prefix with this Python, and an application in it."""

    def __init__(self, prefix, sources=SOURCES, build="h0", age=1000):
        plan = Plan("cpu", "linux-64", SERIES)
        self.record = Environment("x", prefix, "x", "", plan, Smoke(imports=("app",)), Start())
        self.site, self.python = self.record.layout.site_packages(SERIES), prefix / "bin/python"
        files.write_file(prefix / f"conda-meta/python-{SERIES}.0-{build}.json", "{}")
        files.write_file(self.python, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        self.python.chmod(0o755)
        write_record(self.record)
        for name, text in sources.items():
            files.write_file(self.site / name, text)
            os.utime(self.site / name, (age, age))

    def bytecode(self):
        return Bytecode(self.record, load_recipe("tensorflow-cpu"))

    def check(self, checks=lambda: None):
        with self.bytecode() as bytecode, bytecode.beside_checks():
            if done := gather._OTHER_WORK_DONE.get():
                assert done.wait(60)
            checks()
        return self

    def without_a_compiler(self):
        self.python.unlink()
        return self

    def compiled(self):
        return {path.name.partition(".")[0] for path in self.site.rglob("*.pyc")}

    def run(self, code):
        start = f"import sys; sys.path.insert(0, {str(self.site)!r}); {code}"
        command = [sys.executable, "-I", "-S", "-v", "-c", start]
        return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVKIT_HOME", str(tmp_path / "home"))
    return lambda: sorted((folders.cache_dir() / "bytecode").glob("*"))


@pytest.fixture
def first(tmp_path, stored):
    made = Made(tmp_path / "first ä")
    return made.check(lambda: made.run("__import__('plugin')"))


def test_only_what_is_imported_is_compiled_and_it_is_envkits_own(first):
    assert first.compiled() == {"__init__", "core", "plugin"}
    written = [p for p in first.site.rglob("*") if p.is_file() and p.suffix != ".py"]
    assert all(CACHED.fullmatch(p.relative_to(first.site).as_posix()) for p in written)


def test_another_environment_runs_it_under_its_own_name(first, stored, tmp_path):
    before = stored()
    second = Made(tmp_path / "second", age=2000).without_a_compiler().check()
    assert second.compiled() == {"__init__", "core", "plugin"}
    assert stored() == before
    core, ran = second.site / "app/core.py", second.run("import app; app.core.fail()")
    assert f"{cache_from_source(core)} matches {core}" in ran.stderr
    assert f'File "{core}", line 3' in ran.stderr
    assert "first" not in ran.stderr


def test_a_source_that_names_its_prefix_does_not_make_the_cache_grow(first, stored, tmp_path):
    before, prefix = stored(), tmp_path / "second"
    second = Made(prefix, SOURCES | {"app/core.py": f"PREFIX = '{prefix}'\n"})
    second.check(lambda: second.run("import app"))
    assert "core" in second.compiled()
    assert stored() == before


def test_a_source_with_the_same_size_and_time_gets_its_own_bytecode(first, tmp_path):
    edited = SOURCES | {"app/core.py": SOURCES["app/core.py"].replace("1", "2")}
    second = Made(tmp_path / "second", edited).check()
    assert second.run("import app; print(app.core.ANSWER)").stdout == "2\n"


def test_an_edit_during_the_checks_does_not_reach_the_cache(stored, tmp_path):
    made, edited = Made(tmp_path / "first"), SOURCES | {"plugin.py": "NAME = 'edited'\n"}
    plugin, second = made.site / "plugin.py", int(time.time()) + 1

    def edit_within_one_second():
        os.utime(plugin, (second, second))
        made.run("import plugin")
        os.utime(cache_from_source(plugin), (second + 0.1, second + 0.1))
        plugin.write_text(edited["plugin.py"])
        os.utime(plugin, (second + 0.2, second + 0.2))

    made.check(edit_within_one_second)
    other = Made(tmp_path / "second", edited).check()
    assert other.run("import plugin; print(plugin.NAME)").stdout == "edited\n"


def test_bytecode_that_was_cut_short_does_not_reach_the_cache(stored, tmp_path):
    made = Made(tmp_path / "first")

    def as_on_a_full_disk():
        made.run("import plugin")
        os.truncate(cache_from_source(made.site / "plugin.py"), 30)

    made.check(as_on_a_full_disk)
    assert Made(tmp_path / "second").without_a_compiler().check().compiled() == {"__init__", "core"}


def test_another_build_of_python_gets_none(first, tmp_path):
    assert Made(tmp_path / "second", build="h1").without_a_compiler().check().compiled() == set()


def _rezipped(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(
                name, zlib.compress(zlib.decompress(data).replace(b"ANSWER", b"ANSWEX"))
            )


@pytest.mark.parametrize("damage", [_rezipped, lambda path: os.truncate(path, 100)])
def test_a_damaged_cache_harms_no_environment_and_heals(first, stored, tmp_path, damage):
    for path in stored():
        damage(path)
    for made in (first, Made(tmp_path / "second").check()):
        assert made.run("import app; print(app.core.ANSWER)").stdout == "1\n"
    assert Made(tmp_path / "third").without_a_compiler().check().compiled() == {"__init__", "core"}


def test_a_cache_that_takes_no_files_and_a_syntax_error_fail_nothing(stored, tmp_path):
    files.write_file(folders.cache_dir() / "bytecode", "")
    sources = SOURCES | {"app/core.py": "import plugin\nprint 'old'\n"}
    assert Made(tmp_path / "env", sources).check().compiled() == {"__init__", "plugin"}


def test_an_application_that_arrives_last_is_compiled_too(stored, tmp_path):
    made = Made(tmp_path / "env", {})
    with made.bytecode() as bytecode:
        bytecode.begin()
        assert bytecode._work.done.wait(60)
        for name, text in SOURCES.items():
            files.write_file(made.site / name, text)
        with bytecode.beside_checks():
            assert gather._OTHER_WORK_DONE.get().wait(60)
            assert made.compiled() == {"__init__", "core"}


def test_it_uses_idle_time_and_ends_with_the_install(stored, tmp_path):
    made = Made(tmp_path / "env")
    made.python.write_text(f"#!/bin/sh\nread line\necho $$ > {tmp_path}/pid\nexec sleep 100\n")
    with pytest.raises(KeyboardInterrupt), made.bytecode() as bytecode:
        bytecode.begin()
        deadline, note = time.monotonic() + 60, tmp_path / "pid"
        while not (note.exists() and note.read_text()) and time.monotonic() < deadline:
            time.sleep(0.01)
        compiler = psutil.Process(json.loads(note.read_text()))
        assert os.sched_getscheduler(compiler.pid) == os.SCHED_IDLE
        raise KeyboardInterrupt
    assert not compiler.is_running()
    assert stored() == []


def test_the_imports_that_are_followed(tmp_path):
    text = '''"""
import in_a_docstring
"""
import plain, dotted.inner as alias
from package import (  # a comment
    one,
    not_a_module,
)
try:
    import guarded
except ImportError:
    def fallback():
        import in_a_function
    import absent
if TYPE_CHECKING:
    import for_types
def function():
    import in_a_function
from namespace.part import name
'''
    followed = ["plain", "dotted/__init__", "dotted/inner", "package/__init__", "package/one"]
    followed += ["package/two", "guarded", "namespace/part", "start", "by_the_script"]
    for name in (*followed, "in_a_docstring", "for_types", "in_a_function", "package/three"):
        files.write_file(tmp_path / f"{name}.py", "")
    (tmp_path / "start.py").write_bytes(text.replace("\n", "\r\n").encode())
    (tmp_path / "package/one.py").write_text("from .two import *")
    script = b"def check_it():\n    import by_the_script"
    found = sources_to_import([str(tmp_path)], ["package"], ["start"], [script], ())
    names = [Path(path).relative_to(tmp_path).with_suffix("").as_posix() for path in found]
    assert sorted(names) == sorted(followed)
    assert all(name.startswith("package/") for name in names[-3:])
