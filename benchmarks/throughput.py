"""Hold `envkit bench` and `envkit compare` to account in a TensorFlow environment. Linux only.

python benchmarks/throughput.py PREFIX [accuracy] [same] [slower] [stored] [--trials N]

accuracy  bench's figures beside a bare loop's, taking turns
same      the environment against itself
slower    against a copy in which decoding and every graph call take 20% longer
stored    the last two again, from results that were measured one after another
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import envkit
from envkit.activation.launch import under_hooks
from envkit.benchmark.request import Request
from envkit.benchmark.subject import Subject
from envkit.environment.target import Target, read_target

SLOWER = """
import time, tensorflow as tf
def slowed(function):
    def call(*arguments, **options):
        began = time.perf_counter()
        result = function(*arguments, **options)
        until = began + 1.2 * (time.perf_counter() - began)
        while time.perf_counter() < until:
            pass
        return result
    return call
kind = type(tf.function(abs))
kind.__call__ = slowed(kind.__call__)
tf.io.decode_png = slowed(tf.io.decode_png)
"""


def accuracy(target: Target, folder: Path, kind: str) -> bool:
    script = Path(__file__).with_name("bare_loop.py")
    command, env = under_hooks(
        target.layout, [*map(str, (target.layout.python, script, folder, kind, 8))]
    )
    subject = Subject(target, Request("file", str(folder / f"{kind}.h5")), main_only=True)
    rows = []
    for _ in range(6):
        with subprocess.Popen(
            command,
            env=env,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as bare:
            assert bare.stdin
            assert bare.stdout
            print(1, file=bare.stdin, flush=True)
            bare.stdout.readline()
            subject.start()
            for _ in range(8):
                subject.measure(subject.tallies[0], 0.5)
                print(0.5, file=bare.stdin, flush=True)
                rows.append([*map(float, bare.stdout.readline().split())])
    subject.close()
    run, sums = subject.tallies[0].run(), [*map(sum, zip(*rows, strict=True))]
    met = True
    for what, ours, peer in (
        ("whole pipeline", run.frames_per_second or 0, sums[0] / sums[1]),
        ("model alone", run.inference_frames_per_second or 0, sums[2] / sums[3]),
    ):
        print(
            f"{kind}, {what}: {ours:.1f} frames/s; bare loop {peer:.1f}; {ours / peer - 1:+.1%}",
            flush=True,
        )
        met = met and abs(ours / peer - 1) <= 0.05
    return met


def slower_copy(target: Target, folder: Path) -> Path:
    copy = folder / "slower"
    options = ["--system-site-packages", "--without-pip"]
    subprocess.run([target.layout.python, "-m", "venv", *options, copy], check=True)
    next(copy.glob("lib/*/site-packages")).joinpath("sitecustomize.py").write_text(SLOWER)
    return copy


def score(what: str, comparisons: Sequence[envkit.Comparison], expected: str) -> bool:
    right = sum(comparison.verdict == expected for comparison in comparisons)
    ratios = sorted(comparison.ratio for comparison in comparisons)
    span = f"ratios {ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(
        f"{what}: {expected!r} in {right} of {len(ratios)}; {span}",
        flush=True,
    )
    return right >= 0.95 * len(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("parts", nargs="*", default=["accuracy", "same", "slower", "stored"])
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    target, trials, met = read_target(given.prefix.resolve()), range(given.trials), []

    def turns(other: Path) -> list[envkit.Comparison]:
        return [envkit.compare(target.prefix, other, workload="convnet") for _ in trials]

    def alone(prefix: Path) -> envkit.BenchResult:
        return envkit.bench(prefix=prefix, workload="convnet", batch_sizes=[8], modes=["graph"])

    with tempfile.TemporaryDirectory() as name:
        slower = slower_copy(target, Path(name))
        if "accuracy" in given.parts:
            met += [accuracy(target, Path(name), kind) for kind in ("small", "mobilenet")]
        if "same" in given.parts:
            met.append(score("itself, in turns", turns(target.prefix), "no difference"))
        if "slower" in given.parts:
            met.append(score("20% slower, in turns", turns(slower), "slower"))
        if "stored" in given.parts:
            rows = [(alone(target.prefix), alone(target.prefix), alone(slower)) for _ in trials]
            met.append(
                score("itself, stored", [envkit.compare(a, b) for a, b, _ in rows], "no difference")
            )
            met.append(
                score("20% slower, stored", [envkit.compare(b, c) for _, b, c in rows], "slower")
            )
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
