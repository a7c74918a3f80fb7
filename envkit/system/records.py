"""Build frozen records from parsed JSON, checking each value against the record's own types."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

T = TypeVar("T")
_hints = functools.cache(typing.get_type_hints)


def build(kind: type[T], data: object) -> T:
    """Raises ValueError, naming the key. Keys that the record does not have are passed over."""
    return typing.cast(T, _convert(kind, data, ""))


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or (origin is Literal and value in parts):
        return value
    if origin in (typing.Union, types.UnionType):  # Always with None, in these records.
        return None if value is None else _convert(parts[0], value, where)
    if origin is tuple and isinstance(value, list):
        return tuple(_convert(parts[0], item, f"{where}[{n}]") for n, item in enumerate(value))
    if origin is Mapping and isinstance(value, dict):
        return {key: _convert(parts[1], item, f"{where}.{key}") for key, item in value.items()}
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _record(kind, value, where)
    whole = type(value) in (int, float) and abs(value) < 1e300 and value == int(value)
    if type(value) is (str if kind is Path else kind) or (kind in (int, float) and whole):
        return kind(value)
    raise ValueError(f"{where.lstrip('.') or 'the file'} cannot be {repr(value)[:60]}")


def _record(kind: Any, data: dict[str, Any], where: str) -> Any:
    hints, found = _hints(kind), {}
    for field in dataclasses.fields(kind):
        place = f"{where}.{field.name}"
        if field.name in data:
            found[field.name] = _convert(hints[field.name], data[field.name], place)
        elif field.default is field.default_factory:  # Both are MISSING.
            raise ValueError(f"{place.lstrip('.')} is missing")
    return kind(**found)
