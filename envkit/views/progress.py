"""Progress on stderr: bars on a terminal, and a line now and then in a log."""

from __future__ import annotations

import sys
import threading
import time
from typing import TYPE_CHECKING

import click

from envkit.progress import Progress
from envkit.system.streams import wants_plain_text
from envkit.views.terminal import size

if TYPE_CHECKING:
    import rich.progress


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._bars: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._logged: dict[str, tuple[float, int]] = {}
        self._closed = False

    def step(self, text: str) -> None:
        with self._turn:
            self._end_bars()
            click.echo(click.style(f"{text}...", dim=True), err=True)

    def transfer(self, name: str, done: int, total: int) -> None:
        with self._turn:
            if not self._closed:
                bars = sys.stderr.isatty() and not wants_plain_text()
                (self._draw if bars else self._log)(name, done, total)

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._end_bars()

    def _draw(self, name: str, done: int, total: int) -> None:
        from rich import progress
        from rich.console import Console

        if not self._bars:
            self._bars = progress.Progress(
                progress.TextColumn("  {task.description}"),
                progress.BarColumn(),
                progress.DownloadColumn(),
                progress.TransferSpeedColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
            )
            self._bars.start()
        if name not in self._tasks:
            self._tasks[name] = self._bars.add_task(name, total=total)
        self._bars.update(self._tasks[name], completed=done, total=total)

    def _log(self, name: str, done: int, total: int) -> None:
        now = time.monotonic()
        then, before = self._logged.setdefault(name, (now, -1))
        if done > before and (done == total or now - then > 10):
            left = (total - done) * (now - then) / (done - before)
            rest = f" of {size(total)}, about {left:.0f} s left" if left >= 1 else ""
            click.echo(f"  {name}: {size(done)}{rest}", err=True)
            self._logged[name] = (now, done)

    def _end_bars(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._tasks = None, {}
