"""Frameworks that no plan names are found and probed, each in processes of its own."""

import pytest

from envkit.probe.inside.linking import cuda_libraries_of, linked_by
from tests.support.channel import SITE
from tests.support.tools import ROOT, check_of, envkit, envkit_json, failures, need, run, statuses

# Just what the probe asks of each as it starts. Neither imports once the other has.
TORCH = """
import sys
from types import SimpleNamespace as Of
from . import version
assert "jax" not in sys.modules
__version__ = version.__version__
backends = Of(cuda=Of(is_built=lambda: False), mkldnn=Of(is_available=lambda: False))
"""
JAX = "import sys\nassert 'torch' not in sys.modules\n__version__ = '0.3.25'\ndevices = list\n"
FILES = {
    "torch/__init__.py": TORCH,
    "torch/version.py": "__version__ = '2.5.1.post306'\ncuda = None\n",
    "jax/__init__.py": JAX,
    "jax/version.py": '__version__ = "0.3.25"\n',
    "jaxlib/__init__.py": "",
    "jaxlib/version.py": "__version__ = '0.3.25'\n",
}


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_frameworks_that_were_added_later_are_checked(recipe, tmp_path):
    prefix = tmp_path / "env"
    write(tmp_path / "outside", FILES)
    outside = {"PYTHONPATH": tmp_path / "outside"}
    report = envkit_json("create", recipe(), "-y", "-p", prefix, env=outside)
    assert report["plan"]["frameworks"] == []
    assert "that PyTorch works: it was not checked." in report["not_proved"]

    write(prefix / SITE, FILES)
    report = envkit_json("verify", "-p", prefix)
    assert report["plan"]["frameworks"] == ["jax", "torch"]
    assert (statuses(report)["jax"], statuses(report)["torch"]) == ("passed", "passed")
    too_old = "envkit's operations need JAX 0.4.7, and this is 0.3.25"
    assert check_of(report, "math_cpu")["summary"] == too_old
    assert statuses(report)["torch:inference"] == "skipped"
    said = envkit("doctor", "-p", prefix).stdout.splitlines()[-1]
    assert "Not proved: that PyTorch gives correct results (envkit's operations need NumPy" in said

    write(prefix / SITE, {"torch/__init__.py": "import os; os.abort()"})
    assert failures(envkit_json("verify", "-p", prefix, code=1)) == ["torch"]


@pytest.mark.parametrize(
    ("compiler", "cuda", "other"),
    [
        ("cc", "libcudart-e409450e.so.11.0", "libcuda.so.1"),
        ("x86_64-w64-mingw32-gcc", "nvrtc64_120_0.dll", "nvcuda.dll"),
    ],
)
def test_the_libraries_that_a_build_links(compiler, cuda, other, tmp_path):
    sources = {"a.c": "int a(){return 1;}", "b.c": "int b(){return 2;}"}
    write(tmp_path, sources | {"own.c": "int a(), b(); int own(){return a() + b();}"})
    for output, *inputs in ((cuda, "a.c"), (other, "b.c"), ("own.dll", "own.c", cuda, other)):
        done = run(need(compiler), "-shared", "-fPIC", "-o", output, *inputs, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    own = tmp_path / "own.dll"
    assert {cuda, other} <= {*linked_by(own)}
    assert cuda_libraries_of([own]) == [cuda]
    own.write_bytes(own.read_bytes()[:200])
    assert cuda_libraries_of([own, tmp_path / "absent", ROOT / "LICENSE"]) == []
