"""The README and the guides, followed in a real shell. tests/support/manual.py has the marks."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from envkit import describe_machine
from tests.support.guides import pip
from tests.support.manual import Reader, blocks_of, file_in
from tests.support.tools import ROOT, need, run

SCIENTISTS = "docs/scientists.md"
in_part_and_whole = pytest.mark.parametrize(
    "slow", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["part", "whole"]
)


@pytest.fixture
def cache():
    """The downloads of the other tests."""
    folder = Path(os.environ["ENVKIT_HOME"], "cache")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def reader(tmp_path, cache, source_copy):
    """A new user with a download of envkit. This envkit answers until they install their own."""
    if describe_machine().gpus:
        pytest.skip("the guides show the output of a machine with no GPU")
    home, programs = tmp_path / "user", tmp_path / "programs"
    shutil.copytree(source_copy, home / "envkit")
    (home / ".cache").mkdir()
    (home / ".cache/envkit").symlink_to(cache)
    programs.mkdir()
    (programs / "envkit").symlink_to(Path(sys.executable).with_name("envkit"))
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "ENVKIT_HOME": None,
        "XDG_CACHE_HOME": None,
    }
    return Reader(home, variables, {"/project": tmp_path / "project", "/opt": tmp_path / "opt"})


def test_the_readme(reader, heavy):
    with heavy:
        reader.follow(blocks_of("README.md"))


@pytest.mark.slow
def test_the_readmes_commands_for_linux(reader, heavy):
    row = re.search(r"^\| Linux \|.*", (ROOT / "README.md").read_text(), re.MULTILINE)[0]
    install, test = re.findall("`(.*?)`", row)
    with heavy:
        assert "sleap-gpu works on the CPU" in reader.must(f"cd envkit && {install}")
    assert " passed" in reader.must(f"{test} tests/unit/test_recipes.py --basetemp ~/t")


@in_part_and_whole
def test_the_guide_for_scientists(reader, heavy, slow):
    with heavy:
        reader.follow(blocks_of(SCIENTISTS), slow=slow)


@in_part_and_whole
def test_the_guide_for_maintainers(reader, heavy, slow):
    with heavy:
        reader.follow(blocks_of("docs/maintainers.md"), slow=slow)


@in_part_and_whole
def test_the_guide_for_support_staff(reader, lab, slow):
    reader.must(f"mkdir -p miniforge3/envs && ln -s '{lab}' miniforge3/envs/lab")
    try:
        reader.follow(blocks_of("docs/support.md"), slow=slow)
    finally:
        pip(lab, "install", "protobuf==3.19.6")


@pytest.mark.slow
def test_the_page_on_changes(reader, heavy):
    with heavy:
        reader.follow(blocks_of("docs/changing.md"))


def dockerfile_steps(text):
    """The shell commands that build the image, and those that set a container's variables."""
    as_shell = {"FROM": ": ", "ENV": "export ", "COPY": "cp -r ", "RUN": ""}
    lines = [line.split(" ", 1) for line in text.splitlines()]
    steps = [as_shell[word] + rest for word, rest in lines]
    return steps, [step for step in steps if step.startswith("export ")]


def definition_steps(text):
    """The same, from an Apptainer definition file."""
    _, *parts = re.split(r"^%(\w+)\n", text, flags=re.MULTILINE)
    sections = dict(
        zip(parts[::2], (part.strip().splitlines() for part in parts[1::2]), strict=True)
    )
    assert sections.keys() == {"files", "post", "environment"}
    copies = [f"cp -r {line}" for line in sections["files"]]
    return copies + sections["post"], sections["environment"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "read"), [("Dockerfile", dockerfile_steps), ("sleap.def", definition_steps)]
)
def test_the_steps_of_a_container_file(name, read, reader, cache, heavy):
    build, start = read(file_in(SCIENTISTS, name))
    # The steps empty the cache, so they get a copy of it.
    folder = reader.stand_ins["/opt"] / "envkit"
    folder.mkdir(parents=True)
    run(need("cp"), "-al", cache, folder / "cache", check=True)
    with heavy:
        reader.must("\n".join(["(set -e", *build, ")"]))
    shutil.rmtree(reader.stand_ins["/opt"] / "envkit-download")
    reader.must("\n".join(start))
    assert reader.must("command -v envkit") == "/opt/envkit/bin/envkit\n"
    assert "sleap-gpu works on the CPU" in reader.must("envkit verify sleap-gpu")
