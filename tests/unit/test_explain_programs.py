"""What stops an installed program: its windows, its helpers, and libraries that have moved on."""

import io

import pytest

from envkit.logs.diagnose import causes_in
from envkit.workflows.explain import explain
from tests.unit.test_explain_faults import LOGS, TRACE, found

FRAME = TRACE + '  File "C:\\envs\\lab\\Lib\\site-packages\\viewer\\core.py", line 4'
SPAWN = "    _winapi.CreateProcess(program)\nFileNotFoundError: [WinError 2] nicht gefunden"
NO_WINDOW = LOGS["opencv_headless"]


@pytest.mark.parametrize(
    ("log", "fault", "words"),
    [
        ("Could not initialize GLX\nAborted (core dumped)", "opengl_unavailable", "VNC"),
        (LOGS["libstdcxx_too_old"] + "\nCould not initialize GLX", "libstdcxx_too_old", ""),
        (TRACE + "cv2.error: " + NO_WINDOW, "opencv_headless", "install opencv-python`"),
        ("This program needs access to the screen.", "display_unreachable", "pythonw"),
        (TRACE + "  File whisper\\audio.py\n" + SPAWN, "command_not_found", "conda-forge ffmpeg"),
        (TRACE + SPAWN, "command_not_found", "another program"),
        (
            TRACE + "    raise child_exception_type(errno_num, err_msg)\n"
            "FileNotFoundError: [Errno 2] No such file or directory: 'stitcher'",
            "command_not_found",
            "install stitcher",
        ),
        (
            FRAME + "\nAttributeError: module 'skimage.lab' has no attribute 'ring'",
            "requirements_conflict",
            "skimage has no ring",
        ),
        (
            TRACE + "AttributeError: module 'tensorflow' has no attribute 'ConfigProto'",
            "requirements_conflict",
            "TensorFlow 1",
        ),
        ("WeightsUnpickler error: Unsupported global: lab", "requirements_conflict", "PyTorch 2.6"),
        (
            TRACE + "ImportError: cannot import name 'ring' from 'viewer.gui' (unknown location)",
            "files_damaged",
            "uninstall viewer",
        ),
        (
            TRACE + "ImportError: Please add the windows, with pip install viewer[gui]",
            "module_missing",
            'install "viewer[gui]"',
        ),
        (
            FRAME + "\n    if (n := 3):\nSyntaxError: invalid syntax",
            "wrong_python",
            "another version",
        ),
        (
            FRAME + "\nImportError: DLL load failed while importing _fast: nicht gefunden",
            "system_library_missing",
            "_fast",
        ),
        (
            TRACE + "ImportError: libcufft.so.10: cannot open shared object file",
            "cuda_library_missing",
            "the CUDA library libcufft.so.10",
        ),
        (TRACE + "RuntimeError: CUDA error: unknown error", "gpu_unusable", "nvidia-smi"),
        ("error: No interpreter found for Python 3.6 in PATH", "package_not_found", "install 3.6`"),
        ("Unable to load configuration file.\n  path: lab", "conda_broken", ".condarc"),
        (
            "The conflict is caused by:\n  tracker 0.3 depends on jaxlib\n"
            "To fix this you could try to:\nERROR: ResolutionImpossible",
            "package_not_found",
            "jaxlib, which another package needs,",
        ),
        (
            "tracker 0.3 does not provide the extra 'gui'\nCould not build wheels for fast, which",
            "build_failed",
            "fast had to be built",
        ),
        (TRACE + "ImportError: C extension: lab not built.", "files_damaged", "compiled part"),
        ("reading frames\nKilled\n$ ", "host_out_of_memory", "probably"),
        ("Could not open lock file a (13: Permission denied)", "permission_denied", "`sudo`"),
        (
            FRAME + "\n    from scipy.lab import ring\nImportError: cannot import name 'ring'",
            "requirements_conflict",
            "scipy has no ring",
        ),
        ("tracker only supports torch < 2 for now", "requirements_conflict", "Upgrade tracker"),
        ("bash: lab/bin/python: No such file or directory", "command_not_found", "Activate"),
        ("Successfully installed UNKNOWN-0.0.0", "build_failed", "too old"),
        ("-r option requires 1 argument", "invalid_spec", "names nothing"),
        ("SpecNotFound: environment.yml file not found", "not_a_project", "`cd`"),
    ],
)
def test_the_cause_and_what_is_said_of_it(log, fault, words):
    cause = causes_in(log)[0]
    assert (cause.fault, cause.severity) == (fault, "error")
    assert words in f"{cause.summary} {cause.fix}"


@pytest.mark.parametrize(
    "log",
    [
        "Environment does not support cv2.imshow() here\n" + NO_WINDOW,
        "libGL error: failed to load driver: lab",
        LOGS["installer_locked"] + "\nExecuting transaction: done",
        "Viewer 2 Python-3.11.2 torch-2.4.0+cpu CPU",
        "FFmpeg not found, so no previews are made. Finish 1: cache not found.",
        "The script fit is installed in '/srv/bin' which is not on PATH.",
        TRACE + "FileNotFoundError: [Errno 2] No such file or directory: 'conda.csv'",
        TRACE + "AttributeError: module 'lab' has no attribute 'ring'",
        TRACE + "UnicodeDecodeError: 'utf-8' codec can't decode the labels",
        TRACE + "TypeError: unsupported operand type(s) for +: 'NoneType' and 'int'",
        TRACE + "ValueError: a mask is required for this model",
        TRACE + "ValueError: second channel not allowed",
        "Killed 3 idle workers\nNone Killed\n",
        "Unable to initialize backend 'rocm': module 'jaxlib.lab' has no attribute 'Pool'",
        "ModuleNotFoundError: No module named 'fast'. Falling back to the slow way.",
        FRAME + '\n  File "<string>", line 1\nSyntaxError: invalid syntax',
        "DEBUG No interpreter found for Python 3.6 in managed installations",
        TRACE + "    print 'done'\nSyntaxError: invalid syntax",
        LOGS["opengl_unavailable"] + "\n" + TRACE + "KeyError: 'fps'",
    ],
)
def test_look_alikes_are_no_error(log):
    assert "error" not in {severity for _, severity in found(log)}


@pytest.mark.parametrize("padding", [0, 20, 40, 200])
def test_a_long_line_that_two_phrases_match_is_quoted_once(padding):
    words = "word " * padding
    line = f"{words}no kernel image is available {words} CUDA_ERROR_NO_BINARY_FOR_GPU {words}"
    assert causes_in(f"start\n{line}\nend")[0].line_numbers == (2,)


def test_a_line_that_is_both_a_message_and_a_list_is_quoted_once():
    log = b"ERROR:  tracker 0.3 requires attrs<22, but you have attrs 23.1.0 which is incompatible."
    assert explain(io.BytesIO(log)).findings[0].line_numbers == (1,)


def test_an_early_jax_for_windows_is_not_called_a_cpu_build():
    listed = b"jax 0.3.22\njaxlib 0.3.22\npywin32 306.0\n"
    assert not explain(io.BytesIO(listed)).findings


def test_a_list_does_not_pass_for_isolated():
    checks = explain(io.BytesIO(b"numpy 1.26.4\ntorch 2.5.1\n")).checks
    assert [check.status for check in checks if check.id == "isolation"] == ["skipped"]


RETRIES = (
    "Solving environment: failed with initial frozen solve.\n"
    "Collecting package metadata (repodata.json): done\nSolving environment: "
)
USER_FOLDER = "Defaulting to user installation because normal site-packages is not writeable"
NO_LIBRARIES = "W Cannot dlopen some GPU libraries.\n"


@pytest.mark.parametrize(
    ("log", "fault", "severity"),
    [
        ("ModuleNotFoundError: No module named 'scipy.misc'", "requirements_conflict", "error"),
        (
            "symbol lookup error: /srv/a.so: undefined symbol: ring",
            "requirements_conflict",
            "error",
        ),
        (
            "Failed to import lab.ring because of the following error",
            "requirements_conflict",
            "error",
        ),
        ("RuntimeError: rings is not installed.", "module_missing", "error"),
        ("importlib.metadata.PackageNotFoundError: rings", "module_missing", "error"),
        ("RuntimeError: CUDA is not available here", "gpu_unusable", "error"),
        (">>> torch.cuda.is_available()\nFalse", "gpu_unusable", "warning"),
        ("RuntimeError: Not compiled with GPU support", "cpu_only_build", "error"),
        ("Distributed package doesn't have NCCL built in", "cpu_only_build", "error"),
        ("docker: unknown or invalid runtime name: nvidia", "driver_missing", "error"),
        ("clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR", "driver_missing", "warning"),
        ("libcurand.so.10 => not found", "cuda_library_missing", "warning"),
        (NO_LIBRARIES, "cuda_library_missing", "error"),
        (NO_LIBRARIES + "GPU available: True, used: True", "cuda_library_missing", "warning"),
        ("CUDA compiler CUDA 10.2\nPyTorch 1.9.0+cu111", "cuda_version_mismatch", "warning"),
        ("Exception: Unable to find JAVA_HOME", "command_not_found", "error"),
        ("audioread.exceptions.NoBackendError", "command_not_found", "error"),
        ("ImportError: cannot import name 'ring' from 'jax'", "requirements_conflict", "warning"),
        ("TypeError: ring(): incompatible function arguments.", "requirements_conflict", "warning"),
        ("partially initialized module 'rings' has no attribute 'a'", "import_failed", "warning"),
        ("ImportError: Rings is not correctly installed.", "import_failed", "error"),
        ("ModuleNotFoundError: No module named 'scipy'", "module_missing", "error"),
        ("bfc_allocator.cc:9] 2 Chunks of size 256", "gpu_out_of_memory", "warning"),
        ("Building wheel for rings (setup.py) ... error", "build_failed", "error"),
        ("error: invalid command 'bdist_wheel'", "build_failed", "error"),
        ("ModuleNotFoundError   Traceback (most recent call last)", "module_missing", "error"),
        ("'rings' returned non-zero exit status 127.", "command_not_found", "warning"),
        ("def ring() -> None:\n    ^\nSyntaxError: invalid syntax", "wrong_python", "warning"),
        ("TypeError: metaclass conflict", "requirements_conflict", "warning"),
        ("NumPy fails to pass simple sanity checks", "files_damaged", "error"),
        (
            "ERROR: Ignored the following versions that require a different python version: 1.0",
            "package_not_found",
            "error",
        ),
        (RETRIES, "unsolvable", "warning"),
        (RETRIES + "done", "harmless", "info"),
        ("NoChannelsConfiguredError: none", "channel_unavailable", "error"),
        ("ClobberError: The package 'rings' cannot be installed", "files_damaged", "error"),
        (
            "WARNING: Location ' http://a.invalid' is ignored: it is either a non-existing path\n"
            "ERROR: No matching distribution found for rings",
            "shell_quoting",
            "error",
        ),
        ("(lab) me@desk:~$ pip install rings\n" + USER_FOLDER, "wrong_python", "warning"),
    ],
)
def test_the_first_cause_of_a_kind(log, fault, severity):
    assert found(log)[0] == (fault, severity)


@pytest.mark.parametrize("prompt", ["(base) me@desk:~$", "me@desk:~$"])
def test_a_user_install_is_no_fault_outside_an_environment(prompt):
    assert found(f"{prompt} pip install rings\n{USER_FOLDER}") == []
