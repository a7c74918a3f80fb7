"""Install both halves of a lock side by side: conda's packages with rattler, and the wheels."""

from __future__ import annotations

import contextlib
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from envkit.environment.contents import record_output_of_scripts
from envkit.errors import WorkError
from envkit.installer import cache, sources
from envkit.installer.cache import File, using_cache
from envkit.installer.fetch import LARGE
from envkit.installer.network import Network
from envkit.installer.pypi import install_wheels, refuse_overwrites, stage_wheels
from envkit.installer.space import check_space
from envkit.installer.supply import Supply
from envkit.installer.unpacking import Unpacker
from envkit.net.conda import Rattler, install_error, running_rattler
from envkit.net.condarc import read_conda_settings
from envkit.progress import Progress
from envkit.solve.lock import CondaFile, Lock, PypiFile
from envkit.system import files
from envkit.system.layout import Layout

_WORKER = "envkit.installer.worker"


def install_packages(
    lock: Lock,
    layout: Layout,
    progress: Progress,
    supply: Supply | None = None,
    while_waiting: Callable[[], None] = lambda: None,
) -> dict[str, str]:
    """Python and the wheels are put in place while the largest conda packages still arrive.

    `while_waiting` is called then, if there are any. Returns the stamps of the wheels' files.
    """
    supply = supply or Network(lock.pip_options)
    prefix, site = layout.prefix, _site_packages(lock, layout)
    archives = [file for file in lock.pypi if not cache.is_wheel(file)]

    def build(wanted: Iterable[PypiFile]) -> dict[str, str]:
        built = {}
        for file in wanted:
            built[file] = sources.build(file, lock, layout, offline=supply.offline)
        refuse_overwrites(built, (), prefix)
        stamps = install_wheels(built, layout, site)
        wheels.update(built)
        return stamps

    with using_cache(), contextlib.closing(supply), contextlib.ExitStack() as working:
        rattler = working.enter_context(running_rattler(module=_WORKER))
        fetcher = Unpacker(lock.downloads, supply, progress, rattler)
        early = _needed_early(lock, fetcher.missing)
        check_space(lock, fetcher.missing, prefix)
        announce(fetcher.missing, supply, progress)
        working.enter_context(fetcher)
        fetcher.wait([*early, *(file for file in fetcher.missing if isinstance(file, PypiFile))])
        with _linking(rattler, early, lock.platform, prefix):
            fetcher.wait(lock.pypi)
            wheels = fetcher.wheels()
            wheels |= {f: found for f in archives if (found := sources.built_before(f, lock))}
            refuse_overwrites(wheels, early)
        stamps = install_wheels(wheels, layout, site)
        if len(early) < len(lock.conda):
            # A build may need one of the late packages. It is then tried again, with them.
            unbuilt = (file for file in archives if file not in wheels and fetcher.is_busy())
            with contextlib.suppress(WorkError):
                stamps |= build(file for file in unbuilt if not sources.has_code_to_compile(file))
            while_waiting()
            fetcher.wait()
            refuse_overwrites(wheels, (file for file in lock.conda if file not in early))
            with _linking(rattler, lock.conda, lock.platform, prefix):
                pass
        working.close()  # A build then has the memory that rattler took.
        write_history(lock, prefix)
        # The PyPI half is built for this Python, and conda does not know of it.
        files.write_file(prefix / "conda-meta" / "pinned", f"python {lock.series}.*\n")
        stamps |= build([file for file in archives if file not in wheels])
        if lock.direct:
            from envkit.installer.direct import install_direct

            install_direct(lock, layout, progress, offline=supply.offline)
    return stamps


def announce(missing: Iterable[File], supply: Supply, progress: Progress) -> None:
    downloads = any(missing) and not supply.offline
    progress.step("Downloading packages" if downloads else "Installing packages")


def stage_packages(
    wanted: Sequence[File],
    layout: Layout,
    stage: Path,
    progress: Progress,
    supply: Supply,
    platform: str,
    *,
    over_conda: bool = True,
) -> None:
    """Lay packages out in another folder, as they would lie in the environment.

    No post-link script is run. Unless `over_conda`, a wheel with a file of conda's is refused.
    """
    if not wanted:
        return
    conda = [file for file in wanted if isinstance(file, CondaFile)]
    pypi = [file for file in wanted if isinstance(file, PypiFile)]
    with _unpacked(wanted, supply, progress) as (rattler, fetcher):
        if conda:
            with _linking(rattler, conda, platform, layout.prefix, stage):
                pass
            for name in ("CACHEDIR.TAG", "conda-meta/history"):
                (stage / name).unlink(missing_ok=True)
        if not over_conda:
            refuse_overwrites(fetcher.wheels(), conda, layout.prefix)
        archives = {file: cache.cached_path(file) for file in pypi if not cache.is_wheel(file)}
        stage_wheels(fetcher.wheels(), archives, layout, stage)


def stage_members(
    wanted: Sequence[PypiFile], place: Callable[[str], Path | None], progress: Progress
) -> list[Path]:
    """Copy single files out of wheels. `place` gives each member's path, or None."""
    if not wanted:
        return []
    with _unpacked(wanted, Network(), progress) as (_, fetcher):
        return [
            shutil.copyfile(files.long_form(folder / "site" / member.name), path)
            for folder, manifest in fetcher.wheels().values()
            for member in manifest.site
            if (path := place(member.name))
        ]


@contextlib.contextmanager
def _unpacked(
    wanted: Sequence[File], supply: Supply, progress: Progress
) -> Iterator[tuple[Rattler, Unpacker]]:
    """The damage that is being repaired may have reached the cache, so each wheel is read."""
    with (
        using_cache(),
        contextlib.closing(supply),
        running_rattler(module=_WORKER) as rattler,
        Unpacker(wanted, supply, progress, rattler, read_all=True) as fetcher,
    ):
        fetcher.wait()
        yield rattler, fetcher


def _site_packages(lock: Lock, layout: Layout) -> Path:
    python = next(file for file in lock.conda if file.name == "python")
    if python.python_site_packages_path:
        return layout.prefix / python.python_site_packages_path
    return layout.site_packages(lock.series)


def _needed_early(lock: Lock, missing: Iterable[File]) -> list[CondaFile]:
    """All but the large packages that must be fetched and that nothing linked early needs."""
    needs = {f.name: {re.split(r"[\s<>=!~\[]", n)[0] for n in f.depends} for f in lock.conda}
    users = {name: {user for user in needs if name in needs[user]} for name in needs}
    slow = [f.name for f in missing if isinstance(f, CondaFile) and f.size >= LARGE]
    late = _reach(set(slow) - _reach(["python"], needs), users) if lock.pypi else set()
    return [file for file in lock.conda if file.name not in late]


def _reach(names: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
    found = set(names)
    while more := {other for name in found for other in edges.get(name, ())} - found:
        found |= more
    return found


@contextlib.contextmanager
def _linking(
    rattler: Rattler,
    wanted: Sequence[CondaFile],
    platform: str,
    prefix: Path,
    stage: Path | None = None,
) -> Iterator[None]:
    """During the block, bring the prefix up to these packages, which are whole in the cache."""
    settings = read_conda_settings()
    # rattler locks its first layer for the whole install, so that one is not shared.
    with files.scratch_folder() as own:
        job = {
            "do": "link",
            "prefix": str(prefix),
            "stage": stage and str(stage),
            "platform": platform,
            "files": [asdict(file) for file in wanted],
            "layers": [str(own), *(str(cache.entry(file)) for file in wanted)],
            "channels": {name: settings.locate(name) for name in {f.channel for f in wanted}},
        }
        answer = rattler.begin(job, lambda _, text: install_error("cannot install", text))
        yield
        scripts = answer()
    if times := scripts["times"]:
        record_output_of_scripts(prefix, min(times), max(times))
    if failed := scripts["failed"]:
        raise WorkError(
            f"the post-link script of {failed[0]} failed",
            fault="post_link_failed",
            next="ask for another version of it in the recipe, or tell its maintainers",
        )


def write_history(lock: Lock, prefix: Path) -> None:
    # rattler leaves the history empty, and conda would then drop packages as never asked for.
    lines = [
        f"==> {time.strftime('%Y-%m-%d %H:%M:%S')} <==",
        "# cmd: envkit create",
        *(f"+{f.channel}/{f.subdir}::{f.name}-{f.version}-{f.build}" for f in lock.conda),
        f"# update specs: {[file.name for file in lock.conda]}",
    ]
    files.write_file(prefix / "conda-meta" / "history", "\n".join(lines) + "\n")
