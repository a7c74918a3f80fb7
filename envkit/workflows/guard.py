"""Keep every workflow's failures to envkit's own errors."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from envkit.errors import from_os_error
from envkit.system import folders
from envkit.system.ulimits import blamed_on_a_limit


@contextlib.contextmanager
def translate_errors() -> Iterator[None]:
    try:
        folders.ensure_home()
        yield
    except Exception as error:
        if blamed := blamed_on_a_limit(error):
            raise blamed from error
        if isinstance(error, OSError):
            raise from_os_error(error) from error
        raise
