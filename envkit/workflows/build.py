"""The steps between a plan and an environment that is ready to be checked."""

from __future__ import annotations

from envkit.activation.hooks import WITHOUT_ONEDNN, write_hooks, write_startup
from envkit.environment.contents import record_contents
from envkit.environment.record import Environment, write_record
from envkit.environment.speed import Speed, write_speed
from envkit.install.supply import Supply
from envkit.machine.model import Machine, numbers
from envkit.progress import Progress
from envkit.recipe.model import Recipe
from envkit.recipe.overlays import ADDED
from envkit.solve.chosen import Chosen
from envkit.solve.lock import Lock
from envkit.stack.frameworks import framework_of, gpu_range, planned
from envkit.stack.plan import Plan
from envkit.system import files

# The installers are imported where they are used, to keep a dry run instant.


def build(
    environment: Environment,
    chosen: Chosen,
    machine: Machine,
    lock: Lock,
    progress: Progress,
    supply: Supply | None = None,
) -> None:
    from envkit.install.cuda_dir import lay_out_cuda
    from envkit.install.packages import install_packages
    from envkit.install.spare_libraries import lend_spare_libraries
    from envkit.source.from_lock import write_own_lock

    layout, plan, recipe = environment.layout, environment.plan, chosen.recipe
    write_record(environment)
    write_own_lock(chosen, lock, layout.own_files / "lock.json")
    write_speed(layout.prefix, Speed(recipe.floors))
    defaults, xla = _cache_size(plan, machine) | _for_sleap(lock), bool(plan.ptxas)
    variables = _variables(plan, recipe)
    # The hooks come first: a prefix that they cannot name is then refused before the download.
    written = write_hooks(layout, variables, cuda=xla, defaults=defaults)
    install_packages(lock, layout, progress, supply)
    if plan.cuda:
        written += lay_out_cuda(layout, plan)
    for path, text in recipe.files.get(plan.platform, {}).items():
        files.write_file(layout.prefix / path, text)
        written.append(layout.prefix / path)
    written += lend_spare_libraries(layout, plan.python, recipe.spare_libraries)
    written += write_startup(
        layout, plan.python, variables, plan.libraries if xla else (), defaults
    )
    record_contents(layout.prefix, written)


def _variables(plan: Plan, recipe: Recipe) -> dict[str, str]:
    """A recipe's value replaces the framework's, and its additions to a list follow them."""
    found = dict(framework_of(plan).variables if plan.cuda else {})
    for name, value in recipe.variables.items():
        adds = name.endswith(ADDED) and name in found
        found[name] = f"{found[name]}\n{value}" if adds else value
    return found


def _cache_size(plan: Plan, machine: Machine) -> dict[str, str]:
    """Raise the driver's cache to its largest, if it may have to compile the framework's PTX."""
    if (rows := planned(plan)) and (ptx := rows[0].ptx):
        gpus = [gpu.compute_capability for gpu in machine.visible_gpus] or gpu_range(*rows)
        if any(numbers(gpu) >= numbers(ptx) for gpu in gpus):
            return {"CUDA_CACHE_MAXSIZE": str(1 << 32)}
    return {}


def _for_sleap(lock: Lock) -> dict[str, str]:
    """It goes by the packages, so that it holds for environment files, locks and packs too."""
    versions = {package.name: package.version for package in (*lock.conda, *lock.pip_packages)}
    on_tensorflow = "sleap" in versions and any(name.startswith("tensorflow") for name in versions)
    return WITHOUT_ONEDNN if on_tensorflow and numbers(versions["sleap"]) < (1, 5) else {}
