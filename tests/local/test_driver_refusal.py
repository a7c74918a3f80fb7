"""The probe's own look at the driver, against a library that answers as CUDA's stub does."""

import ctypes
import sys

import pytest

from envkit.probe.inside import cuda_libraries, surroundings
from tests.support.tools import need, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the stub")


def test_a_stub_that_is_linked_into_another_folder_is_found_and_refuses(tmp_path, monkeypatch):
    stubs, other = tmp_path / "stubs", tmp_path / "lib"
    stubs.mkdir(), other.mkdir()
    (source := tmp_path / "stub.c").write_text(
        "int cuInit() { return 34; } int cuGetErrorString() { return 34; }"
    )
    assert run(need("gcc"), "-shared", "-fPIC", source, "-o", stubs / "libcuda.so").returncode == 0
    (other / "libcuda.so.1").symlink_to(stubs / "libcuda.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{other}")
    assert surroundings.loader({"prefix": str(tmp_path)})["stubs"] == [str(other)]
    assert cuda_libraries._refusal(ctypes.CDLL(f"{other}/libcuda.so.1")) == "cuInit returned 34"
