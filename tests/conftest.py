import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from uv import find_uv_bin

from envkit.environment.speed import Speed, read_speed, write_speed
from tests.support import channel, guides
from tests.support.changing import Workshop
from tests.support.server import serving
from tests.support.tools import ROOT, STANDIN, envkit, envkit_json, need, run

# The other tests use Linux shells, compilers and Wine.
PORTABLE = (
    "test_explain_faults.py",
    "test_explain_pasted.py",
    "test_matrix_shards.py",
    "test_recipes.py",
    "test_resolver.py",
    "test_formats.py",
    "test_tensorflow_cpu.py",
)
if sys.platform != "linux":
    collect_ignore = [p for p in Path(__file__).parent.rglob("test_*.py") if p.name not in PORTABLE]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two processes run the tests. Those that change one environment must share a process."""
    sharing = ("test_bench", "test_matrix_libdevice", "test_rehearsal", "test_sleap", "test_truth")
    groups = dict.fromkeys((*sharing, "test_guides"), "sleap")
    for item in items:
        if item.path.parent.name == "heavy":
            item.add_marker(pytest.mark.slow)
        shared = next((name for name in ("lab", "wine") if name in item.fixturenames), None)
        # A test on the small channel stands alone. These run last, so both processes end together.
        if shared or "mirror" not in item.fixturenames:
            group = shared or groups.get(item.path.stem, item.path.stem)
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def heavy(tmp_path_factory):
    """A lock that keeps the large installs to one at a time."""
    return FileLock(tmp_path_factory.getbasetemp().parent / "heavy.lock")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Keep the tests out of the user's folders, but on the user's mirrors."""
    home, real = tmp_path_factory.mktemp("home"), Path.home()
    with pytest.MonkeyPatch.context() as patch:
        if (real / ".condarc").exists() and "CONDARC" not in os.environ:
            patch.setenv("CONDARC", str(real / ".condarc"))
        patch.setenv("ENVKIT_TORCH_INDEX", "none")
        patch.setenv("XDG_CONFIG_HOME", os.environ.get("XDG_CONFIG_HOME", str(real / ".config")))
        for name in os.environ.copy():
            if name.startswith(
                ("CONDA_PREFIX", "CONDA_SHLVL", "NO_COLOR", "_ENVKIT", "XDG_DATA", "JUPYTER")
            ):
                patch.delenv(name)
        for name in ("XLA_FLAGS", "DISPLAY", "CUDA_VISIBLE_DEVICES", "PYTHONDONTWRITEBYTECODE"):
            patch.delenv(name, raising=False)
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)  # The page of the job that runs these.
        patch.setenv("HOME", str(home))
        patch.setenv("USERPROFILE", str(home))
        patch.setenv("ENVKIT_HOME", os.environ.get("ENVKIT_TEST_HOME", str(home / "envkit")))
        patch.setenv("UV_CACHE_DIR", str(home / "uv"))
        yield home


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    channel.build_channel(folder / "conda-forge")
    channel.build_index(folder / "simple")
    return folder


@pytest.fixture
def mirror(packages, tmp_path, monkeypatch):
    """A new user whose conda and pip settings lead to the small channel and index alone."""
    for name in os.environ.copy():
        if name.upper().startswith(("PIP_", "UV_", "CONDA", "MAMBA")) or name.upper().endswith(
            "_PROXY"
        ):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    (home / ".config/pip").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("ENVKIT_HOME", str(home / "envkit"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(home))
    with serving(packages) as server:
        server.condarc, server.pip_conf = home / ".condarc", home / ".config/pip/pip.conf"
        server.condarc.write_text(f"channel_alias: {server.url}\n")
        server.pip_conf.write_text(
            f"[global]\nindex-url = {server.url}/simple\nextra-index-url =\n"
        )
        yield server


@pytest.fixture
def recipe(mirror, tmp_path):
    """Write a recipe for the small channel."""

    def write(body="", name="demo"):
        path = tmp_path / f"{name}.toml"
        path.write_text(f'version = 1\n[stack]\npython = "{channel.SERIES}"\n{body}\n')
        return path

    return write


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    """Variables that give a process the stand-in's NVML. Its gpus.h explains them."""
    folder = tmp_path_factory.mktemp("nvml")
    (folder / "libnvidia-ml.so.1").symlink_to(STANDIN)

    def variables(gpus="8.6", driver="550.54.14", init=0, cuda=12040):
        steering = {"GPUS": gpus, "DRIVER": driver, "INIT": init, "CUDA": cuda}
        return {"LD_LIBRARY_PATH": folder} | {f"STANDIN_{k}": v for k, v in steering.items()}

    return variables


@pytest.fixture(scope="session")
def gpu(nvml, tmp_path_factory):
    """Variables that give TensorFlow a stand-in GPU, on which its real compiler runs."""
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    library.symlink_to(STANDIN)
    driver = {"LD_PRELOAD": library, "STANDIN_MULTIPLY": 0}
    return lambda *arguments, **options: nvml(*arguments, **options) | driver


@pytest.fixture(scope="session")
def sleap_gpu(tmp_path_factory, heavy):
    """The report of creating the real sleap-gpu, with no compiler, under an awkward prefix."""
    prefix = tmp_path_factory.mktemp("sleap") / "First Läst & (日)" / "sleap-gpu"
    env = {"CUDA_VISIBLE_DEVICES": "", "CC": "false", "CXX": "false"}
    with heavy:
        options = ["-y", "-p", prefix, "--kernel", "--shortcut"]
        report = envkit_json("create", "sleap-gpu", *options, env=env)
    # A busy machine must not add a warning to what the tests expect.
    speed = read_speed(prefix)
    write_speed(prefix, Speed(speed.floors, dict.fromkeys(speed.baselines, 1e-3)))
    yield report
    envkit("remove", "-p", prefix, "-y")


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A healthy environment for the CPU, made with micromamba and pip."""
    folder = tmp_path_factory.mktemp("lab")
    yield guides.a_labs_guide(folder / "lab")
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def source_copy(tmp_path_factory):
    """The project's files alone, as a download of it would hold them."""
    folder = tmp_path_factory.mktemp("source") / "envkit (copy)"
    leftovers = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", "__pycache__", "build", "*.egg-info"
    )
    return shutil.copytree(ROOT, folder, ignore=leftovers)


@pytest.fixture(scope="session")
def wheel(source_copy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    options = ["--system-certs", "--python", sys.executable, "--out-dir", folder]
    built = run(find_uv_bin(), "build", *options, source_copy)
    assert built.returncode == 0, built.stderr
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def wine(wheel, tmp_path_factory):
    """Wine, with envkit's wheel installed in Windows Python."""
    from tests.support.wine import Wine

    need("wine")
    need("x86_64-w64-mingw32-gcc")
    windows = Wine(tmp_path_factory.mktemp("wine"))
    try:
        windows.start()
        windows.install_python()
        windows.install_envkit(wheel)
        windows.hold_desktop()
        yield windows
    finally:
        windows.stop()
        shutil.rmtree(windows.folder)


@pytest.fixture
def shop(recipe, packages, tmp_path, monkeypatch):
    return Workshop(recipe, packages, tmp_path, monkeypatch)
