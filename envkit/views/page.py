"""Self-contained HTML pages, in which text can only ever be text."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from envkit.views.terminal import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0; }
td { border-top: 1px solid #8884; overflow-wrap: anywhere; }
td:first-child, td:nth-child(2):not(:last-child) { white-space: nowrap; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8882; padding: .6rem; }
svg { width: 100%; max-width: 44rem; display: block; font-size: 13px; fill: currentColor; }
section { border-left: 4px solid #888; padding-left: 1rem; overflow-wrap: anywhere; }
section.error { border-color: #d33; } section.warning { border-color: #d90; }
"""


class Markup(str):
    """What `tag` has built. Every other string is escaped."""


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """An attribute's underscores become hyphens, and one at its end is dropped, as in class_."""
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{_text(str(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else _text(child) for child in children)
    return Markup(f"<{name}{''.join(pairs)}>{inner}</{name}>")


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    top = [tag("tr", *(tag("th", cell) for cell in header))] if header else []
    return tag("table", *top, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def page(title: str, *body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{tag('title', title)}<style>{_STYLE}</style></head>\n"
        f"{tag('body', tag('h1', title), *body)}\n</html>\n"
    )


def _text(text: str) -> str:
    return html.escape(printable(text.encode(errors="replace").decode()))
