"""What to do about a fault, in the words of the user's system and shell."""

from __future__ import annotations

import re
from dataclasses import replace

from envkit.activation.shells import CMD, POWERSHELL, SHELLS, Shell
from envkit.faults.model import faults
from envkit.faults.outcome import RECREATE
from envkit.logs.catalogue import FaultText
from envkit.probe import steps
from envkit.probe.facts import Facts
from envkit.recipe.load import shipped_names

_PIP_COMMAND = re.compile(r"`(?:python -m )?pip (install|uninstall|check)([^`]*)`")


def usual_cure(name: str, facts: Facts, last_resort: str = "") -> str:
    """`last_resort` takes the place of creating the environment again."""
    fault, ours = faults().get(name), bool(facts.target.plan)
    if fault and fault.cure and (fitted := fault.cure(facts)):
        return fitted
    if fault and fault.repair and can_repair(facts):
        by_hand = _fitted(replace(fault.text, fix=""), facts)
        other = f", or {RECREATE}" if ours and not last_resort else by_hand and f". {by_hand}"
        return f"run {repair_command(facts)}{other}"
    general = general_cure(name, facts) if fault and not (ours and fault.text.recreate) else ""
    return general or last_resort or _start_over(facts)


def general_cure(name: str, facts: Facts) -> str:
    """What the fault's own text advises, short of a repair."""
    fault = faults()[name]
    text = replace(fault.text, fix="") if fault.repair and fault.text.by_hand else fault.text
    return _fitted(text, facts)


def _fitted(text: FaultText, facts: Facts) -> str:
    """A fault's text is written for a log, which may come from any kind of environment."""
    cure = text.cure("windows" if facts.target.windows else "linux", conda=has_conda(facts))

    def own_installer(found: re.Match[str]) -> str:
        return f"{pip(facts, found[1])[:-1]}{found[2]}`"

    return _PIP_COMMAND.sub(own_installer, cure)


def _start_over(facts: Facts) -> str:
    if facts.target.plan:
        return RECREATE
    report = f"what {_envkit(facts, 'report')} writes" if can_repair(facts) else "this report"
    return f"send support {report}"


def can_repair(facts: Facts) -> bool:
    """A Python that is in no environment is not envkit's to change."""
    return facts.target.kind != "system"


def repair_or(facts: Facts, by_hand: str, does: str = "") -> str:
    """`does` says what the repair does, where that is more than the commands in `by_hand`."""
    if not can_repair(facts):
        return by_hand or _start_over(facts)
    first = f"run {repair_command(facts)}{does and f', which {does}'}"
    return f"{first}. By hand, {by_hand}" if by_hand else first


def once_tried(facts: Facts) -> str:
    """For a fault whose repair has just failed. To make that by hand would be no better."""
    return f"envkit cannot repair this: {_start_over(facts)}"


def has_recipe(facts: Facts) -> bool:
    """Whether a recipe of the user's own is being proved. A diagnosis may be anyone's."""
    target = facts.target
    own = bool(target.plan) and target.recipe not in shipped_names()
    return own and not facts.applies(steps.PACKAGES)


def repair_command(facts: Facts) -> str:
    return _envkit(facts, "doctor", "--fix")


def _envkit(facts: Facts, name: str, *options: str) -> str:
    return command(facts, "envkit", name, *_where(facts), *options)


def _where(facts: Facts) -> tuple[str, ...]:
    """A pasted list does not say where its environment is, so commands take the active one."""
    return () if facts.target.pasted else ("-p", str(facts.target.prefix))


def command(facts: Facts, *words: str) -> str:
    shell = SHELLS.get(facts.target.shell, SHELLS["sh"])
    plain = r"[\w@+=:./\\-]+" if facts.target.windows else r"[\w@+=:./-]+"

    def quoted(word: str) -> str:
        if re.fullmatch(plain, word):
            return word
        if word.startswith(("~/", "~\\")):
            return _from_home(shell, word[1:])
        if shell is POWERSHELL:  # Typed at a prompt, letters outside ASCII need no escape.
            return "'" + word.replace("'", "''") + "'"
        return f'"{word}"' if shell is CMD else shell.quote(word)

    call = "& " if shell is POWERSHELL and quoted(words[0]) != words[0] else ""
    return f"`{call}{' '.join(map(quoted, words))}`"


def _from_home(shell: Shell, rest: str) -> str:
    """A shared report has `~` for the home folder, which no shell expands inside quotes."""
    if shell is CMD:
        return f'"%USERPROFILE%{rest}"'
    if shell is POWERSHELL:
        return f"($HOME + {shell.quote(rest)})"
    return "~/" + (rest[1:] if re.fullmatch(r"[\w./-]*", rest) else shell.quote(rest[1:]))


def set_variable(facts: Facts, name: str, value: str | None) -> str:
    """None unsets it."""
    shell = SHELLS.get(facts.target.shell, SHELLS["sh"])
    if value and value.startswith(("~/", "~\\")):
        return _set_from_home(shell, name, value)
    if shell is POWERSHELL:
        return f"`$env:{name} = {'$null' if value is None else shell.quote(value)}`"
    return f"`{shell.set_variable(name, value).lstrip('@')}`"


def _set_from_home(shell: Shell, name: str, value: str) -> str:
    if shell is POWERSHELL:
        return f"`$env:{name} = {_from_home(shell, value[1:])}`"
    line = shell.set_variable(name, value).lstrip("@")
    if shell is CMD:
        return f"`{line.replace('=~', '=%USERPROFILE%', 1)}`"
    return f"`{line.replace(shell.quote(value), _from_home(shell, value[1:]))}`"


def pip(facts: Facts, action: str, *words: str) -> str:
    """pip's `install` or `uninstall`, with the installer that this environment has."""
    target = facts.target
    if target.system_python:
        user = ["--user"] * (action == "install")
        return command(facts, target.system_python, "-m", "pip", action, *user, *words)
    if target.maker == "pipx":
        return command(facts, "pipx", "runpip", target.name, action, *words)
    if target.maker == "uv tool" or (target.maker == "uv venv" and not target.has_pip):
        where = () if target.pasted else ("--python", str(target.prefix))
        return command(facts, "uv", "pip", action, *where, *(w for w in words if w != "-y"))
    if target.kind == "pixi" and not target.has_pip:
        verb = {"install": "add", "uninstall": "remove"}.get(action)
        named = [word for word in words if not word.startswith("-")]
        return command(facts, "pixi", *([verb, "--pypi", *named] if verb else ["list"]))
    first = "" if target.has_pip else "`python -m ensurepip`, then "
    return first + command(facts, "python", "-m", "pip", action, *words)


def run_inside(facts: Facts, commands: str) -> str:
    """A tool's environment is never activated, nor is a Python that is in none."""
    tool = facts.target.maker in ("uv tool", "pipx") or facts.target.system_python
    return f"run {commands}" if tool else f"activate the environment and run {commands}"


def has_conda(facts: Facts) -> bool:
    return facts.target.kind not in ("venv", "system")


def conda(facts: Facts, *words: str) -> str:
    """Only for an environment that `has_conda`."""
    if facts.target.kind == "pixi":
        again = "--force-reinstall" in words
        names = [re.split(r"[=<> ]", word)[0] for word in words if not word.startswith("-")]
        return command(facts, "pixi", *(["reinstall", *names] if again else ["add", *words]))
    return command(facts, "conda", "install", *_where(facts), "-c", "conda-forge", *words)
