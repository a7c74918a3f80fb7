"""Write out what an environment really holds, and say what the chosen form cannot."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement

from envkit.environment.find import StrPath
from envkit.environment.installed import Distribution, Installed
from envkit.errors import EnvkitError, InputError, bad_usage, without_credentials
from envkit.net import torch_index
from envkit.net.urls import local_path
from envkit.progress import Progress, listed
from envkit.recipe.model import ADDED, NAME
from envkit.recipe.pins import package_name
from envkit.solve.lock import Lock, json_lines
from envkit.solve.project_lock import folder_of, project_data
from envkit.source.lock_file import lock_named, read_any_lock
from envkit.system import files, folders
from envkit.views.info import Info
from envkit.views.methods import methods_text
from envkit.views.package_lists import MARK, environment_text, requirements_text
from envkit.views.terminal import command_line
from envkit.workflows.guard import translate_errors
from envkit.workflows.info import described
from envkit.workflows.present import Present, State, read_present

Form = Literal["lock", "conda-lock", "environment", "requirements", "methods"]
FORMS: dict[Form, str] = {
    "lock": "an envkit lock",
    "conda-lock": "a lock for conda-lock",
    "environment": "an environment file",
    "requirements": "a requirements file",
}
_SECRET = re.compile(r"(?i)(^|_)(token|passw(or)?d|secret|(api|access)_?key|credentials?)(_|$)")


@dataclass(frozen=True)
class Exported:
    name: str
    form: Form
    path: Path | None = None
    text: str | None = None
    """The paragraph, where no file was named."""
    conda_packages: int = 0
    pypi_packages: int = 0
    notes: tuple[str, ...] = ()
    """What no file of this form can hold."""
    warnings: tuple[str, ...] = ()
    """What may keep this file from giving a working copy on another machine."""
    left_out: tuple[str, ...] = ()
    """The names of the packages that were installed by hand, and that the file lacks."""
    install: str | None = None
    """The command that installs the file."""


@translate_errors()
def export(
    name: str | None = None,
    *,
    prefix: StrPath | None = None,
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Exported:
    """Write an environment's packages, with those installed by hand; by default, the active one's.

    The name of `output` picks the form. Without it, the result has a paragraph for a paper.
    Unless `force`, only an earlier export, or a lock that would lose no platform, is replaced.
    """
    if output is None:
        return _methods(read_present(name, prefix))
    form, path = _form_of(Path(output)), folders.absolute(output)
    present, progress = read_present(name, prefix), progress or Progress()
    _require_free(path, form, present, force=force)
    state, warnings = to_give_away(present, progress)
    done = Exported(
        present.environment.name, form, path, warnings=(*state.recipe.warnings, *warnings)
    )
    if form == "requirements":
        text, done = _as_requirements(present, state, done)
    elif form == "environment":
        text, done = _as_an_environment(present, state, done)
    else:
        text, done = _as_a_lock(present, state, done, progress)
    files.write_output(path, text)
    return done


def to_give_away(present: Present, progress: Progress) -> tuple[State, tuple[str, ...]]:
    """The state under the environment's own name and with no secret, and what it leaves behind."""
    state, info = present.with_what_was_done_by_hand(progress), described(present)
    recipe, hand = state.recipe, info.by_hand
    secrets = [name for name in recipe.variables if _SECRET.search(name)]
    recipe = replace(
        recipe,
        name=info.name if NAME.fullmatch(info.name) else recipe.name,
        variables={k: value for k, value in recipe.variables.items() if k not in secrets},
    )
    left = {
        "These variables look like secrets, and are left out": secrets,
        "Your edits to these files are left out": hand.edited,
        "Your own files are left out": hand.added,
    }
    warnings = (
        *_doubts(info),
        *(f"{what}: {listed(names)}" for what, names in left.items() if names),
    )
    return replace(state, recipe=recipe), warnings


def _doubts(info: Info) -> Iterator[str]:
    if info.status == "failed":
        yield f"{info.name} failed its last checks. `envkit doctor` says why."
    elif info.changed_since_checks:
        yield f"{info.name} was changed by hand after its last checks. `envkit verify` runs them."


def _methods(present: Present) -> Exported:
    info = described(present)
    # Without the network they count as loose, so their names come from the differences.
    wishes = present.with_what_was_done_by_hand(Progress(), offline=True).wishes
    wheels = present.installed.wheels
    by_hand = [c.name for c in info.by_hand.packages if c.name in wheels]
    added = [*info.added, *wishes.conda, *wishes.projects]
    added += [n for n in by_hand if wheels[n].was_requested or not _is_needed(n, present, by_hand)]
    notes = ["To let a reader install the same files, publish a lock: add -o NAME.lock.json"]
    if info.device == "gpu" and not info.gpu_proved:
        notes.insert(0, "No GPU is named, since none is proved. Run `envkit verify` on one first.")
    text, warnings = methods_text(info, added), (*_doubts(info),)
    return Exported(info.name, "methods", text=text, notes=(*notes,), warnings=warnings)


def _is_needed(name: str, present: Present, by: Sequence[str]) -> bool:
    return any(user in by for user in present.installed.users_of("pypi", name))


def _form_of(path: Path) -> Form:
    name, suffix = path.name.lower(), path.suffix.lower()
    if suffix in (".yml", ".yaml"):
        return "conda-lock" if re.search(r"conda-lock|(^|[._-])lock\.", name) else "environment"
    if suffix in (".json", ".txt"):
        return "lock" if suffix == ".json" else "requirements"
    raise bad_usage(
        f"envkit cannot tell from the name {path.name!r} what to write",
        "end it in .json for an envkit lock, or name it conda-lock.yml, environment.yml or "
        "requirements.txt\nor write the packages themselves, with `envkit pack -n NAME`",
    )


def _require_free(path: Path, form: Form, present: Present, *, force: bool) -> None:
    if files.is_inside(path, present.environment.layout.own_files):
        raise bad_usage(f"{path} is among envkit's own records", "name a file in another folder")
    files.require_writable(str(path))
    if force or not path.is_file() or not path.stat().st_size:
        return
    problem = f"it is not {FORMS[form]}"
    if form in ("environment", "requirements"):
        with path.open("rb") as file:
            if file.read(len(MARK)) == MARK.encode() and not lock_named(path):
                return
        problem = "`envkit export` did not write it"
    elif lock_named(path):
        with contextlib.suppress(InputError):
            others = sorted(read_any_lock(path).platforms.keys() - {present.proved.lock.platform})
            if not others:
                return
            problem = f"its packages for {', '.join(others)} would be lost"
    raise bad_usage(f"{path} exists, and {problem}", "name another file, or add --force")


def _as_a_lock(
    present: Present, state: State, done: Exported, progress: Progress
) -> tuple[str, Exported]:
    from envkit.solve.complete import completed_project
    from envkit.solve.conda_lock_write import conda_lock_text

    project, path, lock, notes = state.source.locks, done.path, state.lock, list[str]()
    assert project and path
    if done.form == "lock":
        text = json_lines(project_data(completed_project(project), folder_of(path))) + "\n"
    else:
        progress.step("Finding the URL of each file")
        text = conda_lock_text(completed_project(project), None, path, "export")
        notes.append(f"`conda-lock install` does not add {_own_part(present, state)}.")
        notes.append("It holds the addresses of the channels and indexes that this machine uses.")
    warnings = (*done.warnings, *(not_held(each, lock) for each in state.loose))
    done = replace(done, notes=(*notes,), warnings=warnings, left_out=_names(state.loose))
    return text, _with_counts(done, lock, ["envkit", "create"])


def _as_requirements(present: Present, state: State, done: Exported) -> tuple[str, Exported]:
    lock, links, done = _for_a_list(present, state, done)
    python = present.installed.python
    from_conda = {name: p.version for name, p in python.items() if p.conda and name != "pip"}
    done = replace(done, notes=(_without_conda(state), *done.notes))
    done = _with_counts(done, replace(lock, conda=()), ["pip", "install", "--no-deps", "-r"])
    done = replace(done, pypi_packages=done.pypi_packages + len(from_conda))
    remarks = [*done.notes, "Install it with --no-deps: it lists every package."]
    return requirements_text(lock, links, from_conda, remarks), done


def _as_an_environment(present: Present, state: State, done: Exported) -> tuple[str, Exported]:
    (lock, links, done), recipe = _for_a_list(present, state, done), state.recipe
    given, notes = recipe.variables, [*done.notes]
    plain = {k: without_credentials(v) for k, v in given.items() if ADDED not in k and "{" not in v}
    if lost := [name.removesuffix(ADDED) for name in given if name not in plain]:
        notes.append(f"It cannot hold these variables, which depend on the place: {listed(lost)}")
    if unmet := _unmet(present.installed):
        notes.append(
            f"The packages ask for {listed(unmet)}, which the environment does without. "
            "Set PIP_NO_DEPS=1 for conda or mamba, so that pip adds nothing."
        )
    done = _with_counts(replace(done, notes=(*notes,)), lock, ["conda", "env", "create", "-f"])
    return environment_text(recipe.name, lock, recipe.channels, links, plain, notes), done


def _for_a_list(present: Present, state: State, done: Exported) -> tuple[Lock, list[str], Exported]:
    """A list needs only names and versions, so it lacks only the projects that have gone.

    Also returns the pages that list the wheels which PyPI lacks.
    """
    gone, found = [each for each in state.loose if each.origin], present.as_found
    lock = replace(found, direct=tuple(p for p in found.direct if p.name not in _names(gone)))
    # A list cannot ask for two versions, and pip's is the one that is there.
    conda = tuple(f for f in lock.conda if all(w.name not in f.provides for w in lock.pypi))
    over = {name for file in lock.conda if file not in conda for name in file.provides}
    lock = replace(lock, conda=conda)
    links, loose = _links(lock), {*_names(state.loose)} - over
    unsure = [
        f"{file.name} {file.version}"
        for file in lock.pypi
        if file.name not in links and (file.name in loose or "+" in file.version)
    ]
    warnings = [*done.warnings, *(not_held(each, lock) for each in gone)]
    if unsure:
        warnings.append(f"These are listed, but envkit knows no index for them: {listed(unsure)}")
    note = f"It cannot hold {_own_part(present, state)}. An envkit lock can: -o NAME.lock.json"
    done = replace(done, notes=(note,), warnings=(*warnings,), left_out=_names(gone))
    return lock, [*links.values()], done


def _with_counts(done: Exported, lock: Lock, command: Sequence[str]) -> Exported:
    """`lock` is what the file holds, and `command` installs the file whose name follows it."""
    assert done.path
    near = done.path.is_relative_to(here := Path.cwd())
    return replace(
        done,
        conda_packages=len(lock.conda),
        pypi_packages=len(lock.pip_packages),
        warnings=(*done.warnings, *_local(lock)),
        install=command_line([*command, str(done.path.relative_to(here) if near else done.path)]),
    )


def not_held(package: Distribution, lock: Lock) -> str:
    """Why a package that was installed by hand is not in a file that holds `lock`."""
    of_conda = {name: version for file in lock.conda for name, version in file.provides.items()}
    versions = of_conda | {each.name: each.version for each in lock.pip_packages}
    if package.name in of_conda:
        why = "pip installed it over conda's"
    elif package.origin:
        why = f"{local_path(package.origin.url) or package.origin.url} is gone, or may have changed"
    else:
        why = "no index that envkit could reach has it"
    instead = f", and {versions[package.name]} takes its place" if package.name in versions else ""
    return f"{package.name} {package.version} is left out{instead}: {why}."


def _own_part(present: Present, state: State) -> str:
    """What envkit adds to the packages."""
    cuda = any(part.ptxas for part in present.environment.plan.parts)
    hooks = "the hooks that lead the framework to CUDA" if cuda else "envkit's hooks"
    more = state.recipe.files.get(state.lock.platform) or state.recipe.spare_libraries
    return f"{hooks}{', the files that the recipe adds' * bool(more)} or the recipe's checks"


def _without_conda(state: State) -> str:
    lock = state.lock
    cuda = [f.name for f in lock.conda if f.name.startswith(("cuda", "cudnn"))]
    asked = sorted({re.split(r"[\s=<>!~\[]", line)[0] for line in state.packages.conda})
    others = {f.name for f in lock.conda if not f.provides}
    named = [f"Python {lock.series}", *cuda, *(name for name in asked if name in others)]
    return f"It cannot hold {len(others)} of conda's packages, such as {listed(named)}."


def _local(lock: Lock) -> Iterator[str]:
    places = {file.channel: "A channel" for file in lock.conda}
    places |= {project.url: project.name for project in lock.direct}
    for url, what in places.items():
        if path := local_path(url.removeprefix("git+")):
            yield f"{what} comes from {path}, which another machine needs too."


def _links(lock: Lock) -> dict[str, str]:
    """By package, its page on PyTorch's index. The whole index would hide PyPI's newer files."""
    found = {}
    for file in lock.pypi:
        if build := torch_index.build_named([f"{file.name}=={file.version}"]):
            with contextlib.suppress(EnvkitError):
                found[file.name] = without_credentials(torch_index.page_of(file.name, build, ()))
    return found


def _unmet(installed: Installed) -> list[str]:
    """What the wheels ask for and the environment does without, as it does a second OpenCV."""
    found = set()
    for line in (line for wheel in installed.wheels.values() for line in wheel.wants):
        with contextlib.suppress(ValueError, KeyError):
            wanted = Requirement(line)
            if wanted.marker and not wanted.marker.evaluate({**installed.markers, "extra": ""}):
                continue
            have = installed.python.get(package_name(wanted.name))
            if not have or not wanted.specifier.contains(have.version, prereleases=True):
                found.add(f"{wanted.name}{wanted.specifier}")
    return sorted(found)


def _names(packages: Sequence[Distribution]) -> tuple[str, ...]:
    return tuple(package.name for package in packages)
