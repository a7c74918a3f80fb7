"""Give source files their bytecode, as importing them would, without running them.

Usage: python -I -S precompile.py

Each line of stdin is a file's path, in JSON. The answer is the path of its bytecode, or null if the
file does not compile, or has bytecode that does not load.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from typing import Any


class _Loader(SourceFileLoader):
    def set_data(self, path: str, data: Any, *, _mode: int = 0o666) -> None:
        """On a full disk, the usual method can leave half a file, which then stops the import."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        temporary = f"{path}.{os.getpid()}"
        try:
            with open(temporary, "wb") as file:
                file.write(data)
            os.replace(temporary, path)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            raise


def main() -> None:
    gc.disable()
    for source in map(json.loads, sys.stdin):
        answer = None
        with contextlib.suppress(Exception):
            _Loader("module", source).get_code("module")
            answer = cache_from_source(source)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
