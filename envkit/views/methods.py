"""An environment's versions, as a paragraph for the methods section of a paper."""

from __future__ import annotations

from collections.abc import Sequence

from packaging.utils import canonicalize_name

from envkit.machine.platforms import platform_named
from envkit.progress import joined
from envkit.recipe.pins import package_name
from envkit.views.info import Info, gpu_words, stack_words


def methods_text(info: Info, added: Sequence[str]) -> str:
    """`added` holds requirements. The paragraph claims only what the last checks have shown."""
    first, *rest = stack_words(info.stack)
    last = info.last_checks
    system = last.machine.system if last else ""
    system = system or platform_named(info.platform).system.title
    system += " under WSL" if last and last.machine.wsl else ""
    software = f"{first} with {joined(rest)}" if rest else first
    sentences = [f"We used {software}, on {system}."]
    versions = {canonicalize_name(each.name): each for each in info.packages}
    named = {*map(package_name, added)} - {*map(canonicalize_name, info.stack)}
    if more := [f"{p.name} {p.version}" for name, p in versions.items() if name in named]:
        sentences.append(f"The environment also held {joined(more)}.")
    if last and info.status == "passed" and not info.changed_since_checks:
        where = f"the {gpu_words(last.machine)}" if info.gpu_proved else "the CPU"
        sentences.append(f"The installation was made with envkit, and verified on {where}.")
    else:
        sentences.append("The installation was made with envkit.")
    return " ".join(sentences)
