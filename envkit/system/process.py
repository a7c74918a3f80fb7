"""The one place that starts child processes.

A child from `started` cannot outlive envkit, even when envkit is killed outright. An orphaned
installer would go on writing into a prefix that the next command has put back.
"""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Callable, Sequence, Union

from envkit.system import interrupts

Command = Sequence[Union[str, Path]]

# The second `read` returns when envkit's end of the pipe closes, however that comes about.
_WATCH = 'read -r group || exit; read -r nothing; kill -9 "-$group"'

_KILL_ON_CLOSE, _EXTENDED_LIMITS, _SUSPENDED = 0x2000, 9, 0x4
_RIGHTS = 0x1 | 0x100 | 0x800  # PROCESS_TERMINATE, PROCESS_SET_QUOTA, PROCESS_SUSPEND_RESUME


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None when the process ran out of time."""
    stdout: bytes
    stderr: bytes

    @property
    def output(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def errors(self) -> str:
        return self.stderr.decode(errors="replace").strip()

    @property
    def ending(self) -> str:
        if self.code is None:
            return "ran out of time"
        if self.code < 0:
            with contextlib.suppress(ValueError):
                return f"was killed by {signal.Signals(-self.code).name}"
        return f"exited with code {self.code:#x}" if self.code > 255 else f"exited with {self.code}"


def own_command() -> tuple[str, ...]:
    """How the user can call envkit, which may not be on PATH yet."""
    if shutil.which("envkit"):
        return ("envkit",)
    beside = [os.path.dirname(sys.executable)]
    if sys.flags.isolated:  # As the set-up's command starts it.
        beside.insert(0, os.path.join(os.path.dirname(sys.prefix), "bin"))
    script = shutil.which("envkit", path=os.pathsep.join(beside))
    return (script,) if script else (sys.executable, "-m", "envkit")


def own_module(name: str) -> list[str]:
    """Run one of envkit's modules in envkit's Python, whatever the current folder holds."""
    start = (
        "import sys; root = sys.argv.pop(1); "
        "sys.path[:] = [root] * (root not in sys.path) + [p for p in sys.path if p]; "
        "import envkit.system.own_python as own; own.ignore_pythonpath(); "
        f"import {name} as m; m.main()"
    )
    flags = ["-I"] * sys.flags.isolated + ["-E"] * sys.flags.ignore_environment
    flags += ["-S"] * sys.flags.no_site + ["-B"] * sys.dont_write_bytecode
    return [sys.executable, *flags, "-c", start, str(Path(__file__).parents[2])]


def without_python_variables(env: Mapping[str, str]) -> dict[str, str]:
    """For an installer, whose builds and scripts must use their own Python's packages alone."""
    return {name: value for name, value in env.items() if name not in ("PYTHONPATH", "PYTHONHOME")}


@contextlib.contextmanager
def started(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a process, and end it and its children when the block is left."""
    with contextlib.ExitStack() as pipes, contextlib.ExitStack() as stack:
        with interrupts.deferred():  # Between its start and the next line, it would be lost.
            child = _start(stack, command, options)
            pipes.callback(_close_pipes, child)
        yield child


@contextlib.contextmanager
def worker(module: str, log: IO[bytes], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start one of envkit's modules that runs rattler, with pipes to talk to it.

    When one of rattler's threads panics, as under a low `ulimit`, its job never ends. The worker
    is then killed, so that its log is read and reported.
    """
    pipes, over = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, threading.Event()

    def watch(child: subprocess.Popen[bytes]) -> None:
        if sys.platform == "win32":
            return
        while not over.wait(1):
            with contextlib.suppress(OSError, ValueError):  # `tail` would move the child's place.
                start = max(0, os.fstat(log.fileno()).st_size - 20_000)
                if b" panicked at " in os.pread(log.fileno(), 20_000, start):
                    child.terminate()

    with started(own_module(module), stderr=log, **pipes, **options) as child:
        try:
            threading.Thread(target=watch, args=[child], daemon=True).start()
            yield child
        finally:
            over.set()


def run(
    command: Command,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> Finished:
    # Files, not pipes: a grandchild that keeps a pipe open would outlast the timeout.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
        with started(command, env=env, cwd=cwd, **streams) as child:
            meanwhile()
            code = _wait(child, timeout)
        return Finished(code, tail(out), tail(err))


def _wait(child: subprocess.Popen[bytes], timeout: float) -> int | None:
    """With a timeout, `wait` looks only every 50 ms. Linux can tell of the end at once."""
    if sys.platform == "linux":
        too_old = contextlib.suppress(AttributeError, OSError, ValueError)
        with contextlib.ExitStack() as stack, too_old:
            ending = os.pidfd_open(child.pid)  # novermin
            stack.callback(os.close, ending)
            if not select.select([ending], [], [], timeout)[0]:
                return None
    try:
        return child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None


def attached(command: Command, env: Mapping[str, str]) -> int:
    """Run a command on this process's own streams."""
    return subprocess.call(command, env=env)


def in_front(command: Command, env: Mapping[str, str]) -> int:
    """Wait for a command that shares the terminal. Ctrl-C reaches it, and is its business."""
    signal.signal(signal.SIGINT, lambda *_: None)
    return attached(command, env)


def hand_over(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Become the command, so that signals, the terminal and the exit code are its own."""
    sys.stdout.flush()
    if sys.platform == "win32":
        return in_front(command, env)  # Windows has no exec.
    else:
        interrupts.become(command, env)


def tail(file: IO[bytes], limit: int = 1 << 20) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
    return file.read()


def _close_pipes(child: subprocess.Popen[bytes]) -> None:
    for pipe in filter(None, (child.stdin, child.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()


if sys.platform == "win32":

    def _start(
        stack: contextlib.ExitStack, command: Command, options: dict[str, Any]
    ) -> subprocess.Popen[bytes]:
        """Windows ends the members of a job when its last handle closes."""
        import ctypes
        from ctypes.wintypes import HANDLE

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = HANDLE
        job = HANDLE(kernel.CreateJobObjectW(None, None))
        stack.callback(kernel.CloseHandle, job)
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose flags follow two 64-bit times.
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 1 << 32 else 28))()
        limits[4] = _KILL_ON_CLOSE
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        # It joins the job before it runs, so that no process that it starts is missed.
        child = subprocess.Popen(command, creationflags=_SUSPENDED, **options)
        stack.callback(child.wait)
        stack.callback(child.kill)
        stack.callback(kernel.TerminateJobObject, job, 1)
        handle = HANDLE(kernel.OpenProcess(_RIGHTS, False, child.pid))
        if not handle:
            raise ctypes.WinError()
        stack.callback(kernel.CloseHandle, handle)
        kernel.AssignProcessToJobObject(job, handle)
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)
        return child

else:

    def _start(
        stack: contextlib.ExitStack, command: Command, options: dict[str, Any]
    ) -> subprocess.Popen[bytes]:
        """A shell watches, in a session of its own, where a signal to envkit's group misses it."""
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={},
            start_new_session=True,
        )
        stack.enter_context(watcher)
        stack.callback(watcher.kill)
        child = subprocess.Popen(command, start_new_session=True, **options)
        stack.callback(_end_group, child)
        assert watcher.stdin
        watcher.stdin.write(b"%d\n" % child.pid)
        return child

    def _end_group(child: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()
