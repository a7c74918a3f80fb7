"""URLs that name a file."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlsplit


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    if parts.scheme != "file":
        return None
    from urllib.request import url2pathname  # Slow to import.

    share = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return Path(url2pathname(share + parts.path))
