"""Install one recipe's locked files with envkit and with each peer, in one run. Linux only.

python benchmarks/peers.py [RECIPE] [--rounds N] [--only NAME]... [--folder FOLDER]
                           [--throttle MBITS] [--overlap]

After its cold install, each fast tool runs one batch of the recipe's workload. That is then done
once more through a slow proxy, however many rounds there are, even none.

It needs micromamba, conda, conda-lock, pixi and curl on PATH, and 20 GB of disk (30 to overlap).
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from installers import ENVKIT, RUNNERS, Installer, installers, variables, write_inputs
from meter import Cost, disk_used, measure
from packaging.utils import canonicalize_name
from speed import medians, report
from throttle import throttled

from envkit import detect_machine
from envkit.net.indexes import read_indexes
from envkit.recipe.model import Recipe
from envkit.recipe.smoke import write_files
from envkit.solve.lock import Lock
from envkit.system import files
from envkit.workflows.planning import make_plan
from envkit.workflows.solving import known_lock

Figures = dict[str, list[float]]
Table = dict[str, dict[str, float]]
FIRST_INFERENCE = Path(__file__).with_name("first_inference.py")
COLUMNS = {
    "cold": "Cold, s", "warm": "Warm, s", "repeat": "Nothing to do, s", "cold cpu": "Cold CPU, s",
    "warm cpu": "Warm CPU, s", "memory": "Peak memory, MB", "downloaded": "Downloaded, MB",
    "disk": "Disk, MB", "second": "Second environment, %",
}  # fmt: skip
WAITS = {
    "inference": "To the first inference, s", "cold": "Install, s", "checks": "Checks, s",
    "script": "Script, s", "own inference": "The checks had inferred after, s",
    "last byte": "Last byte after, s", "passed": "Through the proxy, MB",
}  # fmt: skip


@dataclass(frozen=True)
class Task:
    lock: Lock
    index: str
    sizes: dict[str, int]
    """Of the locked files, by URL."""
    script: Path | None
    """The recipe's smoke script, if it has a workload."""


def install(name: str, how: Installer, prefix: Path, env: dict[str, str]) -> tuple[Cost, float]:
    """envkit's checks are taken out of its cost, since no peer has any. Their seconds follow."""
    cost = measure(how(prefix, prefix.exists()), env, b"Starting Python" * (name == "envkit"))
    seconds = json.loads(cost.output)["seconds"] if name == "envkit" else None
    checks = seconds["verify"] if seconds else 0.0
    return replace(cost, seconds=cost.seconds - checks), checks


def infer(name: str, prefix: Path, env: dict[str, str], script: Path) -> float:
    command = [*RUNNERS[name](prefix), "python", FIRST_INFERENCE, script]
    cost = measure([command], env, settle=False)
    if "inferred" not in cost.output:
        raise SystemExit(f"the inference in {name}'s environment gave no answer")
    return cost.seconds


def own_inference(create: Cost) -> dict[str, float]:
    """When envkit's check of inference had ended, from the start of `create`."""
    began = create.said.get(b"Checking inference...")
    seconds = {check["id"]: check["seconds"] for check in json.loads(create.output)["checks"]}
    return {"own inference": began + seconds["inference"]} if began else {}


def one_round(name: str, how: Installer, task: Task, home: Path, into: Figures) -> None:
    home.mkdir()
    env = variables(home, task.index)
    cold, checks = install(name, how, home / "first", env)
    disk = disk_used(home)
    found = {"cold": cold.seconds, "cold cpu": cold.cpu, "memory": cold.memory / 1e6}
    found |= {"downloaded": cold.downloaded / 1e6, "disk": disk / 1e6}
    if task.script and name in RUNNERS:
        found["script"] = infer(name, home / "first", env, task.script)
        found["inference"] = cold.seconds + checks + found["script"]
    if not name.startswith("floor"):
        require_same_packages(name, task.lock, home / "first")
        before = disk_used(home)  # With the bytecode that the inference wrote.
        warm, warm_checks = install(name, how, home / "second", env)
        found |= {"warm": warm.seconds, "warm cpu": warm.cpu}
        found["second"] = 100 * (disk_used(home) - before) / disk
        found["repeat"] = install(name, how, home / "second", env)[0].seconds
    if name == "envkit":
        found |= {"checks": checks, "warm checks": warm_checks, **own_inference(cold)}
        found |= use(home / "second", env)
    note(name, found, into)
    files.remove_tree(home)


def slow_round(name: str, how: Installer, task: Task, home: Path, mbits: float) -> dict[str, float]:
    """From nothing to the first inference, through a proxy that limits the download."""
    assert task.script
    home.mkdir()
    remote = {url: size for url, size in task.sizes.items() if not url.startswith("file:")}
    with throttled(mbits, [task.index, *remote]) as proxy:
        env = variables(home, task.index) | proxy.variables
        cold, checks = install(name, how, home / "first", env)
        script = infer(name, home / "first", env, task.script)
    if proxy.passed < sum(remote.values()):
        passed = f"{proxy.passed:,} of {sum(remote.values()):,} bytes"
        raise SystemExit(f"{name} went round the proxy, which passed only {passed}")
    if proxy.refused:
        print(f"The proxy did not let {name} reach {', '.join(sorted(proxy.refused))}")
    require_same_packages(name, task.lock, home / "first")
    files.remove_tree(home)
    found = {"cold": cold.seconds, "script": script}
    found |= {"inference": cold.seconds + checks + script, "passed": proxy.passed / 1e6}
    found |= {"last byte": proxy.last_byte - cold.began}
    found |= {"checks": checks, **own_inference(cold)} if name == "envkit" else {}
    return {f"slow {key}": value for key, value in found.items()}


def slow_rounds(
    tools: dict[str, Installer], task: Task, folder: Path, mbits: float, *, overlap: bool
) -> Iterator[tuple[str, dict[str, float]]]:
    """Where they overlap, each has a proxy of its own, and they end a minute apart.

    The last seconds of the earlier ones then share the processors with a download, which
    counts against them. envkit is first.
    """

    def run(turn: int, name: str) -> tuple[str, dict[str, float]]:
        time.sleep(60 * turn * overlap)
        return name, slow_round(name, tools[name], task, folder / f"slow-{turn}", mbits)

    with ThreadPoolExecutor(len(RUNNERS)) as pool:
        yield from (pool.map if overlap else map)(run, range(len(tools)), tools)


def note(name: str, found: dict[str, float], into: Figures) -> None:
    for key, value in found.items():
        into[key].append(value)
    print(name, {key: round(value, 2) for key, value in found.items()}, flush=True)


def use(prefix: Path, env: dict[str, str]) -> dict[str, float]:
    python = prefix / "bin/python"
    module = json.loads((prefix / "etc/envkit/environment.json").read_text())["smoke"]["imports"]
    importing = [str(python), "-W", "ignore", "-c", f"import {[*module, 'tensorflow'][0]}"]
    bare = [str(python), "-c", "pass"]
    run, alone = medians([[ENVKIT, "run", "-p", prefix, "--", *bare], bare], 20, env)
    verify = measure([[ENVKIT, "verify", "-p", prefix]], env).seconds
    return {"run": run - alone, "verify": verify, "import": measure([importing], env).seconds}


def require_same_packages(name: str, lock: Lock, place: Path) -> None:
    prefix = next(place.glob(".pixi/envs/default"), place)
    conda = {record.stem for record in prefix.glob("conda-meta/*.json")}
    folders = prefix.glob("lib/python*/site-packages/*.*-info")
    python = {canonicalize_name(folder.name.split("-")[0]) for folder in folders}
    wanted = {f"{file.name}-{file.version}-{file.build}" for file in lock.conda}
    provided = {name for file in lock.conda for name in file.provides}
    if odd := (conda ^ wanted) | (python - provided ^ {file.name for file in lock.pypi}):
        raise SystemExit(f"{name} did not install the locked packages: {sorted(odd)}")


def show(results: dict[str, Figures], mbits: float) -> None:
    table = {n: {k: statistics.median(v) for k, v in f.items()} for n, f in results.items()}
    print(f"\n| Installer | Rounds | {' | '.join(COLUMNS.values())} |\n|{'---|' * 11}")
    for name, row in table.items():
        if "cold" in row:
            print(f"| {name} | {len(results[name]['cold'])} | {cells(row, COLUMNS)} |")
    networks = {"": "direct", "slow ": f"{mbits:g} Mbit/s"}
    waits = [
        f"| {name} | {network} | {cells(row, [slow + key for key in WAITS])} |"
        for slow, network in networks.items()
        for name, row in table.items()
        if f"{slow}inference" in row
    ]
    if waits:
        print(f"\n| Installer | Network | {' | '.join(WAITS.values())} |\n|{'---|' * 9}")
        print(*waits, sep="\n")
    if "cold" in table.get("envkit", ()):
        show_targets(table)
    for slow, network in networks.items():
        compare(f"inference, {network}", table, f"{slow}inference", "s", 1.05)


def cells(row: dict[str, float], keys: Iterable[str]) -> str:
    texts = (f"{row[k]:,.{(row[k] < 100) + (row[k] < 1)}f}" if k in row else "" for k in keys)
    return " | ".join(texts)


def show_targets(table: Table) -> None:
    """A line is left out if the run had nothing to compare it with."""
    ours = table["envkit"]
    peers = [row for name, row in table.items() if name != "envkit" and "warm" in row]
    if peers:
        cold, warm = (ours[key] / min(peer[key] for peer in peers) for key in ("cold", "warm"))
        if "floor" in table:
            floor = ours["cold"] / table["floor"]["cold"]
            found = f"{cold:.2f}x the fastest peer; {floor:.2f}x the floor"
            report("cold", found, floor <= 1.05, "1.05x the floor")
        report("warm", f"{warm:.2f}x the fastest peer", warm <= 1, "1x")
    report("second environment", f"{ours['second']:.1f}% more disk", ours["second"] < 10, "10%")
    report("nothing to do", f"{ours['repeat']:.2f} s", ours["repeat"] < 1, "1 s")
    report("envkit run", f"{ours['run']:.0f} ms over the command", ours["run"] < 100, "100 ms")
    verify = ours["verify"] / ours["import"]
    found = f"{ours['verify']:.1f} s; import {ours['import']:.1f} s; {verify:.2f}x"
    report("verify", f"{found}; in create {ours['checks']:.1f} s", verify <= 2.5, "2.5x")
    with_pixi = {name: row for name, row in table.items() if name in ("envkit", "pixi")}
    compare("cold CPU", table, "cold cpu", "s", 1.15)
    compare("peak memory", with_pixi, "memory", "MB", 1.25)
    compare("disk", with_pixi, "disk", "MB", 1.03)
    for what, key in (("checks in create", "checks"), ("checks in warm create", "warm checks")):
        ratio = ours[key] / ours["verify"]
        found = f"{ours[key]:.1f} s; a later verify {ours['verify']:.1f} s; {ratio:.2f}x"
        report(what, found, ratio <= 1.3, "1.3x")


def compare(what: str, table: Table, key: str, unit: str, target: float) -> None:
    """With the best of the peers."""
    figures = {n: row[key] for n, row in table.items() if key in row and not n.startswith("floor")}
    if (ours := figures.pop("envkit", None)) and figures:
        best, name = min((figure, name) for name, figure in figures.items())
        digits = int(unit == "s")
        found = f"{ours:,.{digits}f} {unit}; {name} {best:,.{digits}f} {unit}; {ours / best:.2f}x"
        report(what, found, ours <= target * best, f"{target}x")


def write_script(recipe: Recipe, folder: Path) -> Path | None:
    write_files(recipe, folder)
    has_workload = b"def workload(" in recipe.smoke_files.get(recipe.smoke.script, b"")
    return folder / recipe.smoke.script if has_workload else None


def why_not_throttled(task: Task) -> str:
    if not task.script:
        return "the recipe has no smoke script of its own with a workload"
    if any(url.startswith("http:") for url in (task.index, *task.sizes)):
        return "the proxy carries only HTTPS"
    if {"https", "all"} & urllib.request.getproxies().keys():
        return "this machine already goes through a proxy"
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", nargs="?", default="sleap-gpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", metavar="NAME")
    parser.add_argument("--folder", help="Where to work. The default is the temporary folder.")
    parser.add_argument(
        "--throttle",
        type=float,
        default=100,
        metavar="MBITS",
        help="The speed of the slow network, in Mbit/s. The default is 100, and 0 leaves it out.",
    )
    parser.add_argument(
        "--overlap",
        action="store_true",
        help="Let the installs on the slow network overlap, which is quicker and less exact.",
    )
    given = parser.parse_args()
    chosen = make_plan(given.recipe, detect_machine())
    lock, index = known_lock(chosen), read_indexes().main
    if not lock or not index:
        raise SystemExit("it needs a recipe with a lock, and a package index")
    results: dict[str, Figures] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(dir=given.folder) as temporary:
        inputs = Path(temporary).resolve()
        export = ["lock", given.recipe, "--platform", "linux-64", "-o", "conda-lock.yml"]
        env = variables(inputs / "export", index)
        subprocess.run([ENVKIT, *export], cwd=inputs, env=env, check=True)
        sizes = {f.sha256: f.size for f in lock.conda} | {f.sha256: f.size for f in lock.pypi}
        script = write_script(chosen.recipe, inputs / "smoke")
        task = Task(lock, index, write_inputs(inputs, sizes), script)
        every = installers(given.recipe, inputs)
        names = given.only or [*every]
        fast = {name: every[name] for name in RUNNERS if name in names}
        if not given.only:  # Unmeasured, so that a mirror holds every file before the first turn.
            one_round("floor", every["floor"], task, inputs / "home", defaultdict(list))
        for _ in range(given.rounds):
            for name in names:
                one_round(name, every[name], task, inputs / "home", results[name])
            # The order turns round. A peer that took half as long again as envkit is not repeated.
            limit = 1.5 * max(results.get("envkit", {}).get("cold", [float("inf")]))
            names = [name for name in reversed(names) if min(results[name]["cold"]) < limit]
        if given.throttle and (reason := why_not_throttled(task)):
            print(f"The slow network is left out, because {reason}.")
        elif given.throttle:
            for name, found in slow_rounds(
                fast, task, inputs, given.throttle, overlap=given.overlap
            ):
                note(name, found, results[name])
    show(results, given.throttle)


if __name__ == "__main__":
    main()
