"""What a pixi project adds to its environment's activation, read from its manifest."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from envkit.errors import InputError
from envkit.system.layout import Layout


class Activation(NamedTuple):
    variables: dict[str, str]
    scripts: list[str]


def pixi_activation(layout: Layout, environ: Mapping[str, str]) -> Activation:
    found = Activation({}, [])
    if layout.prefix.parent.parts[-2:] != (".pixi", "envs"):
        return found
    from envkit.system import limits  # `envkit run` seldom needs it.

    project = layout.prefix.parents[2]
    found.variables["PIXI_PROJECT_ROOT"] = str(project)

    def value_of(match: re.Match[str]) -> str:
        known = {**environ, "CONDA_PREFIX": str(layout.prefix), **found.variables}
        return known.get(match[1] or match[2] or match[3], "")

    # pixi itself would refuse a manifest that fails here.
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError, InputError):
        path = project / ("pixi.toml" if (project / "pixi.toml").is_file() else "pyproject.toml")
        manifest = limits.load_toml(limits.read_text(path, limits.SETTINGS), path, limits.SETTINGS)
        manifest = manifest if path.stem == "pixi" else manifest["tool"]["pixi"]
        for table in _tables(manifest, layout):
            found.scripts.extend(str(project / script) for script in table.get("scripts", ()))
            for name, value in table.get("env", {}).items():
                if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                    found.variables[name] = re.sub(r"\$(\w+)|\$\{(\w+)\}|%(\w+)%", value_of, value)
    return found


def _tables(manifest: dict[str, Any], layout: Layout) -> Iterator[dict[str, Any]]:
    entry = manifest.get("environments", {}).get(layout.prefix.name, [])
    names = entry if isinstance(entry, list) else entry.get("features", [])
    default = [] if isinstance(entry, dict) and entry.get("no-default-feature") else [manifest]
    targets = ("win", "win-64") if layout.windows else ("unix", "linux", "linux-64")
    for feature in [*default, *(manifest.get("feature", {}).get(name, {}) for name in names)]:
        for table in [feature, *(feature.get("target", {}).get(name, {}) for name in targets)]:
            yield table.get("activation", {})
