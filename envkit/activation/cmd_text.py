"""Get any text into a batch file, whatever the console's code page."""

from __future__ import annotations

import re

from envkit.activation.shells import escape_cmd
from envkit.system import files
from envkit.system.layout import Layout


class BatchTexts:
    """cmd decodes a batch file in the console's code page, but reads file names as Unicode. So
    each run of non-ASCII letters is stored as the name of an empty file."""

    def __init__(self, layout: Layout) -> None:
        self._folder = layout.own_files / "text"
        self._runs: dict[str, int] = {}

    def literal(self, text: str) -> str:
        """The text as it must stand between the quotes of a `set`."""
        return re.sub(r"[^\0-\x7f]{1,30}", self._store, escape_cmd(text))

    def loading(self) -> str:
        reads = [rf'for %%F in ({n}\*) do set "_ek_{n}=%%~nF"' for n in self._runs.values()]
        return "\n".join([r'pushd "%~dp0..\..\envkit\text"', *reads, "popd"] if reads else [])

    def forgetting(self) -> str:
        return "\n".join(f'set "_ek_{number}="' for number in self._runs.values())

    def _store(self, run: re.Match[str]) -> str:
        number = self._runs.setdefault(run[0], len(self._runs))
        files.write_file(self._folder / str(number) / f"{run[0]}.txt", "")
        return f"%_ek_{number}%"
