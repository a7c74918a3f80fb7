"""Find envkit's own findings and errors in a log, where they are known by their layout."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from envkit.logs.catalogue import Signature, known_faults

_STOPPED = "envkit_stopped"
_TAG = re.compile(rb"\[(?<= \[)([a-z0-9_]{6,40})\][ `*]{0,200}(?![^\n\v])")
_KEYS = re.compile(rb'"fault": ?"(\w{6,40})",\s{0,40}"severity": ?"(\w{4,7})"')
_LABEL = re.compile(rb".*\b(error|warning|info): ", re.DOTALL)
_NEXT = b"  next    "
_ERROR = re.compile(rb".*(error: )[^\n\v]*[\n\v][> ]{0,4}  [a-z]", re.DOTALL)
_LONGEST_ERROR = 2000
_LONGEST_SUMMARY = 600


def reported(text: bytes) -> Iterator[tuple[str, int, int]]:
    """The key of each finding, as its signature has it, and where the finding stands."""
    findings = [*_tagged(text)]
    known = [(level, name, at) for level, name, at in findings if name in known_faults()]
    for level, fault, place in known:
        yield _key(level, fault), *place
    if _NEXT in text and not any(level == "error" for level, _, _ in known):
        # A check that breaks down names the fault after itself, so the catalogue lacks it.
        for level, fault, place in findings:
            if level == "error" and fault.endswith("_failed"):
                yield _key("symptom", _STOPPED), *place
    for name, severity in dict.fromkeys(_KEYS.findall(text)):
        if name.decode() in known_faults():
            start = text.find(b'"%s"' % name)
            yield _key(severity.decode(), name.decode()), start, start + len(name)
    end = -1 if known else text.find(_NEXT)
    if end > 0 and (error := _ERROR.match(text, max(0, end - _LONGEST_ERROR), end + len(_NEXT))):
        yield _key("symptom", _STOPPED), error.start(1), end


def _tagged(text: bytes) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """The severity, the fault and the place of each line such as `error: ... [fault]`."""
    for name in dict.fromkeys(_TAG.findall(text)):
        if name.decode() in known_faults() or name.endswith(b"_failed"):
            tag = text.find(b" [%s]" % name)
            if label := _LABEL.match(text, max(0, tag - _LONGEST_SUMMARY), tag):
                yield label[1].decode(), name.decode(), (label.start(1), tag + len(name) + 3)


@cache
def own_signatures(name: str) -> tuple[Signature, ...]:
    fault = known_faults()[name]
    summary = fault.summary or f"envkit reported this fault. {fault.meaning[:-1]}"
    fix = "" if fault.cure(None) else known_faults()[_STOPPED].fix
    return tuple(
        Signature(level, "envkit", (_key(level, name),), summary=summary, fix=fix)
        for level in ("error", "symptom", "warning")
    )


def _key(level: str, fault: str) -> str:
    return f"{level} [{fault}]"
