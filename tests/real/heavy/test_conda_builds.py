"""conda-forge's CUDA builds of PyTorch and JAX, each judged by its own files."""

import pytest

from tests.support.tools import NEED_A_GPU, check_of, damaged, failures, problems, unproved

QUICK = ("--skip=compute,application,unactivated", "--compute-capability=8.6")


def build(*packages):
    text = f"dependencies: {[*packages]}"
    return pytest.mark.parametrize("created", [text], ids=packages[:1], indirect=True)


@build("pytorch=2.5.1=cuda126*", "python=3.11")
def test_pytorch(created):
    assert (created.report["plan"]["build"], unproved(created.report)) == ("listed", NEED_A_GPU)
    assert problems(created.verify(command="doctor")) == []
    # The tests' prefix has a space in its path.
    assert "Triton misreads" in check_of(created.verify(*QUICK), "rehearsal")["summary"]
    lib = created.prefix / "lib"
    with damaged(lib / "libcudnn_engines_precompiled.so.9"):
        assert failures(created.verify(*QUICK)) == ["cuda_libraries"]
    with damaged(min(lib.glob("libnvrtc-builtins.so.*"), key=lambda path: len(path.name))):
        said = check_of(created.verify(*QUICK), "rehearsal")["summary"]
        assert "lgamma (NVRTC) does not compile for compute capability 8.6" in said
    kepler = created.verify(QUICK[0], "--compute-capability=3.7")
    assert failures(kepler) == ["kernels", "rehearsal"]


@build("jaxlib=0.10.2=cuda*", "jax", "python=3.12")
def test_jax(created):
    assert (created.report["plan"]["build"], unproved(created.report)) == ("listed", NEED_A_GPU)
    with damaged(created.prefix / "cuda/nvvm/libdevice/libdevice.10.bc"):
        assert failures(created.verify(*QUICK)) == ["libdevice", "rehearsal"]
    with damaged(next(created.site.glob("jax_plugins/*/xla_cuda_plugin.so")), "not a library"):
        assert failures(created.verify(*QUICK)) == ["cuda_libraries"]
