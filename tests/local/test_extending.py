"""The design's promise: each of these is added by new files in one place, and by no edit."""

import json
import re
import shutil
import sys
import textwrap
import venv

import pytest

from tests.support.tools import ROOT, check_of, failures, faults, run, statuses

WITHOUT_ONNX = """
BOTH = {"version": "1.23.2", "cuda_build": False}

def build(job):
    return {**BOTH, "package": "", "cuda": None, "cudnn": None, "operations_lack": "onnx"}

def start(job):
    return {**BOTH, "file": "", "owned": True, "build": {}}
"""
READER = """
import sys
from pathlib import Path
from envkit.recipe.model import Packages, Recipe, StackLimits
from envkit.recipe.schema import validated
from envkit.source.model import Reader, Source

def read(given, platform):
    packages = Packages(pypi=tuple(Path(given).read_text().split()))
    stack = StackLimits(f"==3.{sys.version_info[1]}.*")
    return Source(validated(Recipe("listed", Path(given), stack=stack, packages={"": packages})))

READER = Reader(40, lambda given: given.endswith(".list"), read, lambda given: ["linux-64"])
"""


@pytest.fixture
def extended(mirror, tmp_path):
    """A copy of envkit, and a function that runs it."""
    for name in ("envkit", "recipes", "activate.d"):
        shutil.copytree(ROOT / name, tmp_path / "copy" / name)

    def call(*words, code=0):
        done = run(sys.executable, "-m", "envkit", *words, "--json", cwd=tmp_path / "copy")
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    return tmp_path / "copy/envkit", call


def write_examples(package, folder):
    """Write the files that the contributors' page shows for this folder of the copy."""
    page = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
    (package.parent / folder).mkdir()
    for name, text in re.findall(rf"```\w+\n *# ({folder}/\S+)\n(.*?) *```", page, re.S):
        (package.parent / name).write_text(textwrap.dedent(text))


def test_a_fault_is_one_folder(extended, tmp_path, monkeypatch):
    package, call = extended
    write_examples(package, "envkit/faults/backend")
    venv.create(tmp_path / "venv", symlinks=True)
    monkeypatch.setenv("KERAS_BACKEND", "pytorch")
    report = call("doctor", "-p", tmp_path / "venv", "--quick", code=1)
    assert failures(report) == ["backend"]
    assert report["findings"][0]["fix"] == "Set KERAS_BACKEND to tensorflow, jax or torch."
    (tmp_path / "log").write_text("ValueError: Unsupported backend : pytorch\n")
    assert faults(call("explain", tmp_path / "log", code=1)) == ["keras_backend_unknown"]


def test_an_application_is_one_folder(extended):
    package, call = extended
    write_examples(package, "recipes/trackpy")
    assert "trackpy" in [recipe["name"] for recipe in call("recipes")["recipes"]]


def test_a_framework_whose_operations_lack_a_package_is_not_blamed(extended, tmp_path):
    package, call = extended
    write_examples(package, "envkit/frameworks/onnxruntime")
    (package / "frameworks/onnxruntime/smoke.py").write_text("import onnx")
    (package / "frameworks/onnxruntime/installed.py").write_text(WITHOUT_ONNX)
    venv.create(tmp_path / "venv", symlinks=True)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "numpy.py").touch()
    report = call("doctor", "-p", tmp_path / "venv")
    assert statuses(report)["onnxruntime"] == "passed"
    skipped = check_of(report, "math_cpu")
    assert skipped["summary"] == "envkit's operations need onnx, which is not installed"


def test_a_framework_with_no_gpu_build_yet_is_not_sent_to_wsl(extended, tmp_path):
    package, call = extended
    write_examples(package, "envkit/frameworks/onnxruntime")
    (tmp_path / "app.toml").write_text('device = "gpu"\nstack.onnxruntime = "*"')
    refusal = call("create", tmp_path / "app.toml", "--dry-run", code=2)
    assert faults(refusal) == ["no_stack"]
    assert "WSL" not in json.dumps(refusal)


def test_a_framework_is_one_folder(extended, recipe):
    """Its record is PyTorch's under another name, and its release is a wheel of the small index."""
    package, call = extended
    folder = shutil.copytree(package / "frameworks/torch", package / "frameworks/plain")
    (folder / "framework.toml").write_text(
        'title = "Plain"\norder = 9\nxla = false\ngpu_wheel = "plain"\ncpu_wheel = "plain"\n'
        'windows = "Linux"\nwheels = ["plain"]\nconda = ["plain"]\n'
    )
    (folder / "releases.toml").write_text(
        f'[[release]]\nversion = "1.0.0"\npython = ["3.{sys.version_info[1]}"]\ncuda = "12.1"\n'
        'cudnn = "9.1"\nkernels = ["7.0"]\nglibc = "2.17"\ngpu = []\nsource = "this test"\n'
    )
    with (folder / "installed.py").open("a") as script:
        script.write("def start(job):\n    raise ImportError('its own script')\n")
    report = call("create", recipe('plain = "*"'), "-y", code=1)
    assert (report["plan"]["frameworks"], failures(report)) == (["plain"], ["plain"])
    assert report["findings"][0]["summary"] == "importing Plain failed: ImportError: its own script"


def test_a_kind_of_input_is_one_file(extended, tmp_path):
    package, call = extended
    (package / "source/package_list.py").write_text(READER)
    (tmp_path / "mine.list").write_text("plain\n")
    call("lock", tmp_path / "mine.list")
    report = call("create", tmp_path / "mine.list", "-y")
    assert (report["download"]["source"], report["download"]["pypi_packages"]) == ("lock file", 1)
