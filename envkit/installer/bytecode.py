"""Have the application's bytecode ready for its first start, which is in the checks.

Compiling every module would take a minute, so only those that the application imports are compiled.
Each is compiled once: in the processor's idle time while large files are still arriving, or else
on the spare cores while the checks begin. It then joins the cache, for later environments.

Python compiles whatever it finds missing. So nothing here is needed, and every failure is ignored.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from envkit.environment.record import FROM_REPORT, Environment, record_path
from envkit.frameworks.model import frameworks
from envkit.recipe.model import Recipe
from envkit.recipe.workloads import shipped_files
from envkit.system import files, process

if TYPE_CHECKING:
    from envkit.installer.bytecode_store import Store

_COMPILER = Path(__file__).parents[1] / "probe" / "inside" / "precompile.py"
_MOST_COMPILERS = 6
_ROOM_TO_INSTALL, _ROOM_TO_CHECK = 5 << 30, 1 << 29
"""Bytes. With less free on the disk, bytecode might take the room that something needed wants."""


class Bytecode:
    """For one install. Once the block is left, nothing here writes in the prefix."""

    def __init__(self, environment: Environment, recipe: Recipe) -> None:
        self._scripts = [text for name, text in recipe.smoke_files.items() if name.endswith(".py")]
        self._environment, layout = environment, environment.layout
        self._site = str(files.long_form(layout.site_packages(environment.plan.python)))
        self._held = contextlib.ExitStack()
        self._store: Store | None = None
        self._work: _Work | None = None
        self._sources: Iterator[str] = iter(())

    def __enter__(self) -> Bytecode:
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            self._stop()
            with contextlib.suppress(OSError):
                if self._store:
                    self._store.drop_new()

    def begin(self) -> None:
        """Call it when Python and the application are in place, and there is time to spare."""
        with contextlib.suppress(Exception):
            if not self._work and (store := self._open(_ROOM_TO_INSTALL)):
                self._start(lambda work: self._prepare(work, store, 1), idle=True)

    @contextlib.contextmanager
    def beside_checks(self) -> Iterator[None]:
        """Finish the work while the checks begin, and afterwards store what they had to compile."""
        from envkit.probe.gather import beside_other_work
        from envkit.probe.inside.interpreter import usable_cores

        work = None
        with contextlib.suppress(Exception):
            self._stop()
            if store := self._open(_ROOM_TO_CHECK):
                spare = min(max(1, (usable_cores() or 1) - 1), _MOST_COMPILERS)
                work = self._start(lambda work: self._prepare(work, store, spare))
        with beside_other_work(work.done) if work else contextlib.nullcontext():
            yield
        with contextlib.suppress(Exception):
            self._stop()
            if work and store:
                self._start(lambda work: self._store_the_rest(work, store)).done.wait(60)
                self._stop()

    def _open(self, room: int) -> Store | None:
        from envkit.installer.bytecode_store import Store
        from envkit.installer.cache import using_cache

        prefix, plan = self._environment.prefix, self._environment.plan
        # A report's copy gets nothing that the original lacked.
        unwanted = self._environment.recipe == FROM_REPORT or os.environ.get("PYTHONPYCACHEPREFIX")
        if unwanted or shutil.disk_usage(prefix).free < room:
            return None
        if not self._store:
            [python] = prefix.glob("conda-meta/python-[0-9]*.json")
            began = record_path(prefix).stat().st_mtime_ns  # By the clock of this file system.
            self._held.enter_context(using_cache())
            library = os.path.dirname(self._site)
            self._store = Store(prefix, library, f"{plan.platform} {python.stem}", began)
        return self._store

    def _start(self, job: Callable[[_Work], None], *, idle: bool = False) -> _Work:
        self._work = _Work(self._environment.layout.python, job, idle=idle)
        return self._work

    def _stop(self) -> None:
        if self._work:
            self._work.stop()
            self._work = None

    def _prepare(self, work: _Work, store: Store, compilers: int) -> None:
        """It goes on from where an earlier call was stopped, and then looks for later arrivals."""
        store.hand_out(work.stopping)
        self._sources = itertools.chain(self._sources, self._to_import(store.shared))
        work.compile(self._sources, store.add, compilers)
        if not work.stopping.is_set():
            store.keep_new()

    def _store_the_rest(self, work: _Work, store: Store) -> None:
        """The compiler only loads these, which shows that they are whole."""
        work.compile(store.not_shared(), store.add, 1)
        store.keep_new()

    def _to_import(self, ready: set[str]) -> Iterator[str]:
        from envkit.installer.imports import sources_to_import

        smoke, plan = self._environment.smoke, self._environment.plan
        framework = frameworks().get(plan.framework or "")
        shipped = shipped_files(smoke.workload, framework).values()
        folders = [os.path.dirname(self._site), self._site]
        texts = [*self._scripts, *(script.read_bytes() for script in shipped)]
        modules = [*plan.frameworks, *smoke.imports]
        return sources_to_import(folders, plan.frameworks[:1], modules, texts, ready)


class _Work:
    """A job in the background, with the processes that compile for it."""

    def __init__(self, python: Path, job: Callable[[_Work], None], *, idle: bool) -> None:
        self._python, self._idle, self._turn = python, idle, threading.Lock()
        self._children: list[subprocess.Popen[bytes]] = []
        self.stopping, self.done = threading.Event(), threading.Event()

        def run() -> None:
            with contextlib.suppress(Exception):
                job(self)
            self.done.set()

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        for child in self._children:
            with contextlib.suppress(OSError):
                child.kill()
        self._thread.join()

    def compile(self, sources: Iterator[str], take: Callable[[str], None], compilers: int) -> None:
        """`take` is given each file of bytecode, from several threads."""
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(compilers) as pool:
            for _ in range(compilers):
                pool.submit(self._feed_one_compiler, sources, take)

    def _feed_one_compiler(self, sources: Iterator[str], take: Callable[[str], None]) -> None:
        def following() -> str | None:
            with self._turn:
                return None if self.stopping.is_set() else next(sources, None)

        if not (source := following()):
            return
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with process.started([self._python, "-I", "-S", _COMPILER], **pipes) as child:
            assert child.stdin and child.stdout
            self._children.append(child)
            if self._idle:
                _only_when_idle(child.pid)
            made = None
            while (source or made) and not self.stopping.is_set():
                if asked := source:
                    child.stdin.write(json.dumps(source).encode() + b"\n")
                    child.stdin.flush()
                source = following()  # This and the storing are done while the child compiles.
                with contextlib.suppress(OSError):
                    if made:
                        take(made)
                made = json.loads(child.stdout.readline()) if asked else None


def _only_when_idle(pid: int) -> None:
    if sys.platform == "win32":
        import ctypes
        from ctypes.wintypes import HANDLE

        kernel = ctypes.WinDLL("kernel32")
        kernel.OpenProcess.restype = HANDLE
        handle = HANDLE(kernel.OpenProcess(0x200, False, pid))  # PROCESS_SET_INFORMATION
        kernel.SetPriorityClass(handle, 0x40)  # IDLE_PRIORITY_CLASS
        kernel.CloseHandle(handle)
    else:
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, pid, 19)
            if sys.platform == "linux":
                os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
                # Linux may share the processor among sessions first, and the child has its own.
                Path(f"/proc/{pid}/autogroup").write_text("19")
