"""What to do about a fault, in the words of the user's system and shell."""

from __future__ import annotations

import re

from envkit.activation.shells import CMD, POWERSHELL, SHELLS
from envkit.faults.outcome import RECREATE
from envkit.probe.facts import Facts

_CUDA_PARTS = (
    "libdevice_missing", "ptxas_missing", "ptxas_too_old", "ptxas_too_new",
    "cuda_library_missing", "cudnn_version_mismatch", "cuda_version_mismatch",
)  # fmt: skip
REPAIRABLE = frozenset(
    (
        *_CUDA_PARTS, "hooks_missing", "numpy_abi_mismatch", "protobuf_mismatch", "keras_mismatch",
        "h5py_mismatch", "opencv_duplicate", "opencv_mismatch", "qt_plugin_conflict",
        "onednn_fault",
    )
)  # fmt: skip
# In envkit's own environments, these can only mean that something has been changed or lost.
_INSIDE = ("zlibwapi_missing", "msvc_runtime_missing", "cpu_only_build")
_OWN = {
    "timeout": "try again on an idle machine, or raise ENVKIT_STEP_TIMEOUT",
    "system_cuda": "nothing, while that CUDA stays as it is",
    "hooks_failed": "correct or remove the hook that the evidence names",
}


def usual_cure(fault: str, facts: Facts) -> str:
    from envkit.logs.catalogue import known_faults

    ours = bool(facts.target.plan)
    if fault in _OWN:
        return _OWN[fault]
    known = known_faults().get(fault)
    general = known.cure("windows" if facts.target.windows else "linux") if known else ""
    cuda = (facts.get("build") or {}).get("cuda") or "11"
    if fault.startswith(("libdevice", "ptxas", "cuda_", "cudnn")) and cuda.startswith(
        ("9.", "10.")
    ):
        libraries = conda(facts, f"cudatoolkit={cuda}", "cudnn=7")
        return f"run {libraries}; for XLA, install NVIDIA's whole CUDA {cuda} toolkit"
    if fault in _CUDA_PARTS and not facts.get("build") and facts.build:
        return RECREATE  # The repairs know TensorFlow's needs alone.
    if fault == "python_failed" and "PYTHONHOME = '" in (facts.activated["python"].error or ""):
        unset = set_variable(facts, "PYTHONHOME", None)
        return f"run {unset}: that variable sends Python to another Python's library"
    if fault == "onednn_fault":  # A new environment would give way to the user's variable too.
        by_hand = set_variable(facts, "TF_ENABLE_ONEDNN_OPTS", "0")
        return f"run {repair_command(facts)}; or, for this shell alone, {by_hand}"
    if fault in REPAIRABLE - {"qt_plugin_conflict"}:  # That one, only where OpenCV causes it.
        by_hand = "".join(known.fix.partition(" By hand,")[1:]) if known else ""
        return f"run {repair_command(facts)}" + (f", or {RECREATE}" if ours else f".{by_hand}")
    if general and not (ours and fault in _INSIDE):
        return general
    return RECREATE if ours else f"send support what {_envkit(facts, 'report')} writes"


def repair_command(facts: Facts) -> str:
    return _envkit(facts, "doctor", "--fix")


def _envkit(facts: Facts, name: str, *options: str) -> str:
    return command(facts, "envkit", name, "-p", str(facts.target.prefix), *options)


def command(facts: Facts, *words: str) -> str:
    shell = SHELLS.get(facts.target.shell, SHELLS["sh"])
    plain = r"[\w@+=:./\\-]+" if facts.target.windows else r"[\w@+=:./-]+"

    def quoted(word: str) -> str:
        if re.fullmatch(plain, word):
            return word
        if shell is POWERSHELL:  # Typed at a prompt, letters outside ASCII need no escape.
            return "'" + word.replace("'", "''") + "'"
        return f'"{word}"' if shell is CMD else shell.quote(word)

    return f"`{' '.join(map(quoted, words))}`"


def set_variable(facts: Facts, name: str, value: str | None) -> str:
    """None unsets it."""
    shell = SHELLS.get(facts.target.shell, SHELLS["sh"])
    if shell is POWERSHELL:
        return f"`$env:{name} = {'$null' if value is None else shell.quote(value)}`"
    return f"`{shell.set_variable(name, value).lstrip('@')}`"


def pip(facts: Facts, *words: str) -> str:
    return command(facts, "python", "-m", "pip", *words)


def conda(facts: Facts, *words: str) -> str:
    return command(
        facts, "conda", "install", "-p", str(facts.target.prefix), "-c", "conda-forge", *words
    )
