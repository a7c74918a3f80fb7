"""With real TensorFlow and no GPU, an installer that leaves out libdevice turns its cells red."""

import json
from xml.etree import ElementTree

from tests.support.tools import check_of, envkit, statuses

# The stack of sleap-gpu, whose large files the other tests leave in the cache.
RECIPE = 'device = "gpu"\nstack = {python = "3.8", tensorflow = "2.10"}\nsmoke.workload = "none"\n'


def test_an_installer_without_libdevice_is_red_beside_a_green_one(tmp_path, heavy):
    (tmp_path / "whole.toml").write_text(RECIPE)
    # As in the usual guide: conda's CUDA and cuDNN, and nothing that puts libdevice in XLA's way.
    (tmp_path / "short.toml").write_text(RECIPE + 'packages.exclude = ["nvidia-cuda-nvcc-cu11"]')
    options = ["--platform=host", "--profile=pascal,hopper", "--junit=junit.xml", "--json"]
    with heavy:
        done = envkit("matrix", "short.toml", "whole.toml", *options, code=1, cwd=tmp_path)
    red, also_red, pascal, hopper = json.loads(done.stdout)["cells"]

    for cell in (red, also_red):
        assert (cell["status"], cell["level"]) == ("failed", "files")
        assert cell["fault"] == "libdevice_missing"
        assert "envkit create short.toml --driver 580" in cell["findings"][0]["fix"]
        # It imports and computes, which is all that a CI with no GPU usually asks.
        assert statuses(cell)["tensorflow"] == statuses(cell)["math_cpu"] == "passed"
    failures = ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")
    assert "XLA never looks at $PREFIX/lib/libdevice.10.bc" in failures[0].text
    assert [failure.get("type") for failure in failures] == ["libdevice_missing"] * 2
    grid = [line.split() for line in done.stderr.splitlines()]
    assert ["short.toml", "linux-64", "FAILED", "FAILED"] in grid
    assert ["whole.toml", "linux-64", "verified", "verified"] in grid

    # One install and one run of TensorFlow, but ptxas and the kernels are tried for each GPU.
    assert done.stderr.count("Installing whole.toml") == 1
    assert check_of(pascal, "ptxas")["summary"].endswith("compute capability 6.1")
    assert check_of(hopper, "ptxas")["summary"].endswith("compute capability 9.0")
    assert (statuses(pascal)["kernels"], statuses(hopper)["kernels"]) == ("passed", "warned")
    assert (
        "compiled for compute capability 6.1, but not run"
        in check_of(pascal, "rehearsal")["summary"]
    )
    assert (
        "compiled for compute capability 9.0, but not run"
        in check_of(hopper, "rehearsal")["summary"]
    )
    assert "JIT compilation failed" in check_of(also_red, "rehearsal")["summary"]
    assert statuses(hopper)["jit_gpu"] == "skipped"
    assert not hopper["gpu_proved"]
