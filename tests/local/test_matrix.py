"""The matrix, on real installs from the small channel."""

import json
import os
import shutil
import signal
import subprocess
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from envkit import Check, InputError, Progress, list_environments
from envkit.matrix.grid import matrix_lines, word
from envkit.matrix.outputs import matrix_junit, matrix_markdown
from envkit.workflows.matrix import run_matrix
from tests.support import channel
from tests.support.tools import ENVKIT, ROOT, envkit, envkit_json

LINUX = {"platforms": ["linux-64"], "profiles": ["no-gpu"]}


class Steps(Progress):
    def __init__(self):
        self.heard = []

    def step(self, text):
        self.heard.append(text)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outcomes(result):
    return [(cell.status, cell.level, cell.fault) for cell in result.cells]


def scratch():
    return sorted(Path(os.environ["ENVKIT_HOME"], "matrix").iterdir())


def assert_nothing_is_listed():
    assert list_environments() == []
    registry = Path.home() / ".conda/environments.txt"
    assert not registry.exists() or not registry.read_text().strip()


def test_cells_share_a_solve_and_an_install_but_not_another_recipes_checks(recipe):
    packages = '[packages]\npypi = ["plain"]\n[smoke]\nimports = ["{}"]'
    sources = [recipe(packages.format("plain"), name) for name in ("one", "twin")]
    sources.append(recipe(packages.format("absent"), "other"))
    steps = Steps()
    result = run_matrix(sources, platforms=["host"], profiles=["no-gpu", "ada"], progress=steps)
    assert [o[:2] for o in outcomes(result)] == [("passed", "verify")] * 4 + [
        ("failed", "files")
    ] * 2
    starts = (
        "Choosing the versions of the conda",
        "Looking for the files",
        f"Installing {sources[0].parent}",
    )
    assert [sum(text.startswith(start) for text in steps.heard) for start in starts] == [1, 1, 2]
    assert not result.gpu_proved
    assert scratch() == []
    assert_nothing_is_listed()


def test_one_failure_stops_no_other_cell_and_every_view_agrees(recipe, tmp_path):
    recipe('[packages]\nconda = ["bad-script"]', "script")
    recipe('[packages]\nconda = ["absent"]', "unsolvable")
    recipe("[packages", "broken")
    recipe("", "good")
    Path("envkit-matrix.toml").write_text(
        'recipes = ["script.toml", "unsolvable.toml", "broken.toml", "good.toml", "sleap-gpu"]\n'
        'platforms = "linux-64"\nprofiles = "blackwell"\n'
        '[[expect]]\nrecipe = "sleap-*"\nfault = "gpu_arch_unsupported"'
    )
    Path("summary.md").write_text("earlier")
    options = ["--json", "--junit", "out/junit.xml", "-o", "out/all.json"]
    done = envkit("matrix", *options, code=1, env={"GITHUB_STEP_SUMMARY": "summary.md"})
    result = json.loads(done.stdout)
    assert result == json.loads(Path("out/all.json").read_text())
    assert [(cell["status"], cell["level"]) for cell in result["cells"]] == [
        ("error", "files"),
        ("failed", None),
        ("failed", None),
        ("passed", "verify"),
        ("refused", None),
    ]
    stored = json.loads((ROOT / "tests/formats/1/matrix.json").read_text())
    assert stored.keys() <= result.keys()
    assert stored["cells"][0].keys() <= result["cells"][0].keys()
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "2", "1"]
    assert [e.get("type") for e in suite.iter("failure")] == ["unsolvable", "bad_recipe"]
    assert Path("summary.md").read_text().startswith("earlier\n### envkit matrix")
    grid = [line.split() for line in done.stderr.splitlines()]
    assert ["good.toml", "linux-64", "verified"] in grid
    assert ["sleap-gpu", "linux-64", "refused"] in grid
    assert scratch() == []


@pytest.fixture
def own_packages(mirror, packages, tmp_path):
    """A copy of the channel that a test may change, with its packages on win-64 too."""
    mirror.folder = shutil.copytree(packages, tmp_path / "served")
    linux = mirror.folder / "conda-forge/linux-64"
    windows = shutil.copytree(linux, linux.with_name("win-64"), dirs_exist_ok=True)
    listing = (linux / "repodata.json").read_text()
    (windows / "repodata.json").write_text(listing.replace("linux-64", "win-64"))
    return mirror.folder


def test_another_platform_stops_at_files_and_is_never_called_verified(recipe, own_packages):
    options = {"sources": recipe(), "platforms": ["win-64"], "profiles": ["ada"]}
    result = run_matrix(**options)
    assert outcomes(result) == [("passed", "files", None)]
    text = "\n".join(matrix_lines(result))
    assert "a linux-64 host cannot install for win-64" in text
    assert "No cell was verified." in text
    assert ElementTree.fromstring(matrix_junit(result)).find(".//skipped") is not None
    strict = run_matrix(**options, require_level="verify")
    assert outcomes(strict) == [("failed", "files", "level_not_reached")]


def test_a_lock_for_a_newer_linux_is_not_installed_here(recipe):
    recipe()
    Path("m.toml").write_text('recipes = "demo.toml"\nprofile.next.glibc = "2.99"')
    (cell,) = run_matrix("m.toml", platforms=["linux-64"], profiles=["next"]).cells
    assert (cell.status, cell.level) == ("passed", "files")
    assert "needs glibc 2.99" in cell.reason


def test_a_file_that_is_gone_is_named(recipe, own_packages):
    (own_packages / "conda-forge/linux-64/greeter-1.0-0.tar.bz2").unlink()
    result = run_matrix(recipe('[packages]\nconda = ["greeter"]'), profiles=["ada"], level="files")
    assert outcomes(result) == [("failed", "resolve", "files_missing"), ("passed", "files", None)]
    assert "greeter-1.0-0.tar.bz2" in result.cells[0].reason


def test_a_channel_that_does_not_answer_is_an_error_and_never_a_refusal(recipe, mirror):
    mirror.interfere = lambda handler, name, data: handler.reply(403)
    options = ["--platform", "linux-64", "--profile", "ada", "--expect", "ada=network"]
    assert "ERROR" in envkit("matrix", recipe(), *options, code=3).stdout


def test_a_refusal_must_be_declared_with_its_fault_and_must_happen():
    Path("m.toml").write_text('recipes = "sleap-gpu"\nplatforms = "linux-64"')

    def outcome(profile, *expect):
        options = {"level": "resolve", "require_level": "resolve"}
        return outcomes(run_matrix("m.toml", profiles=[profile], expect=expect, **options))[0]

    fault = "gpu_arch_unsupported"
    assert outcome("blackwell") == ("failed", None, fault)
    assert outcome("blackwell", f"blackwell={fault}") == ("refused", None, fault)
    assert outcome("blackwell", "blackwell=driver_too_old") == ("failed", None, fault)
    assert outcome("hopper", f"hopper={fault}") == ("failed", "resolve", "refusal_missing")


def test_a_platform_that_the_recipe_lacks_fails_only_where_the_file_promises_it():
    Path("only.toml").write_text('extends = "sleap-cpu"\nplatforms = ["linux-64"]')
    Path("m.toml").write_text('recipes = "only.toml"\nplatforms = ["linux-64", "win-64"]')
    for source, status in (("only.toml", "skipped"), ("m.toml", "failed")):
        result = run_matrix(source, profiles=["ada"], level="resolve")
        assert [cell.status for cell in result.cells] == ["passed", status]


def test_require_gpu_is_not_met_by_a_declared_refusal(nvml):
    options = ["sleap-gpu", "sleap-cpu", "--require-gpu", "--expect=host=gpu_arch_unsupported"]
    gpu, cpu = envkit_json("matrix", *options, env=nvml("12.0", "580.65.06"), code=1)["cells"]
    assert (gpu["fault"], gpu["compute_capabilities"]) == ("gpu_required", ["12.0"])
    assert cpu["status"] == "skipped"


def test_only_this_hosts_own_cell_is_ever_proved_on_a_gpu(tmp_path):
    ran = (Check("jit_gpu", "passed", "right on GPU:0"),)
    cells = run_matrix(
        "sleap-gpu", platforms=["host"], profiles=["host,ada"], level="resolve"
    ).cells
    assert [word(cell.checked(ran, (), tmp_path)) for cell in cells] == ["on GPU", "verified"]


def test_a_described_profile_never_sees_this_hosts_gpu(recipe, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    hidden = "import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == '-1'"
    source = recipe(f'[smoke]\ncommands = [["python", "-c", "{hidden}"]]')
    result = run_matrix(source, platforms=["host"], profiles=["ada", "host"])
    assert [cell.status for cell in result.cells] == ["passed", "failed"]
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


def test_an_environment_file_and_its_lock_are_sources_and_a_pack_is_not(mirror):
    Path("environment.yml").write_text(f"dependencies: [python={channel.SERIES}, greeter]")
    envkit("lock", "environment.yml", "--platform", "linux-64", "-o", "conda-lock.yml")
    result = run_matrix(["environment.yml", "conda-lock.yml"], **LINUX)
    assert outcomes(result) == [("passed", "verify", None)] * 2
    assert [cell.lock for cell in result.cells] == ["fresh solve", "lock file"]
    with zipfile.ZipFile("all.pack", "w") as pack:
        pack.writestr("index.json", "{}")
    with pytest.raises(InputError, match="is a pack"):
        run_matrix("all.pack")


def test_with_installs_the_release_candidate(recipe, tmp_path):
    source = recipe('[packages]\npypi = ["plain"]\n[smoke]\nimports = ["plain"]')
    wheel = channel.wheel(tmp_path, "plain", "2.0rc1", {"plain.py": "raise OSError('in the rc')"})
    (cell,) = run_matrix(source, **LINUX, with_packages=[str(wheel)]).cells
    assert cell.status == "failed"
    assert "in the rc" in repr(cell.checks)


def test_fresh_catches_the_drift_that_a_lock_hides(recipe, own_packages):
    source = recipe('[packages]\npypi = ["plain"]\n[smoke]\nimports = ["plain"]')
    envkit("lock", source, "--platform", "linux-64")
    page = own_packages / "simple/plain/index.html"
    before = page.read_text()
    channel.wheel(own_packages / "simple", "plain", "2.0", {"plain.py": "raise OSError('drift')"})
    page.write_text(before + page.read_text())
    assert outcomes(run_matrix(source, **LINUX)) == [("passed", "verify", None)]
    (cell,) = run_matrix(source, **LINUX, fresh=True).cells
    assert (cell.status, cell.lock) == ("failed", "fresh solve")


@pytest.fixture
def stuck(recipe, tmp_path):
    """A run that has verified one recipe, and is in the checks of a second."""
    wait = f"import time; open('{tmp_path}/waiting', 'w'); time.sleep(300)"
    slow = recipe(f'[smoke]\ncommands = [["python", "-c", "{wait}"]]', "slow")
    options = ["--platform=host", "--profile=ada", "-o", "so-far.json", "--junit", "so-far.xml"]
    # A test runner in the background ignores SIGINT, and its children would too.
    with subprocess.Popen(
        [*ENVKIT, "matrix", recipe(), slow, *options],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not (tmp_path / "waiting").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def test_ctrl_c_writes_the_results_so_far(stuck):
    stuck.send_signal(signal.SIGINT)
    assert stuck.wait() == 130
    result = json.loads(Path("so-far.json").read_text())
    assert result["status"] == "interrupted"
    cells = [(cell["status"], cell["level"]) for cell in result["cells"]]
    assert cells == [("passed", "verify"), ("interrupted", "files")]
    assert ElementTree.parse("so-far.xml").getroot().get("errors") == "1"
    assert scratch() == []


def test_a_live_runs_scratch_is_left_alone_and_a_killed_ones_is_swept(stuck, recipe):
    theirs = scratch()
    assert theirs
    assert run_matrix(recipe(), **LINUX).passed
    assert scratch() == theirs
    stuck.kill()
    stuck.wait()
    assert_nothing_is_listed()
    assert run_matrix(recipe(), **LINUX).passed
    assert scratch() == []


def test_users_text_stays_text():
    name = "a|b\\|`` <img src=x> [l](u) *e* @me \x1b[31m\n# h ]]>&\ufffe\udcff.toml"
    Path(name).write_text('"```\\n<script>" = 1')
    result = run_matrix([name, "sleap-cpu"], **LINUX, level="resolve")
    assert ElementTree.fromstring(matrix_junit(result).encode()).get("failures") == "1"
    assert "\x1b[31m\n" not in "\n".join(matrix_lines(result))
    tokens = MarkdownIt("commonmark").enable("table").parse(matrix_markdown(result))
    parts = [child for token in tokens for child in token.children or [token]]
    assert [token.type for token in tokens].count("td_open") == 6
    holders = {part.type for part in parts if "<img" in part.content or "<script" in part.content}
    assert holders == {"code_inline", "fence"}
    assert not {"link_open", "em_open", "html_inline", "html_block"} & {part.type for part in parts}


def test_an_output_never_replaces_an_input(recipe):
    source = recipe()
    before = source.read_text()
    assert "named twice" in envkit("matrix", source, "--junit", "demo.toml", code=2).stderr
    assert source.read_text() == before


def test_a_gpu_profile_that_gets_the_cpu_build_is_not_called_verified(tmp_path):
    profiles = ["no-gpu", "ampere", "blackwell"]
    result = run_matrix("sleap", platforms=["linux-64"], profiles=profiles, level="resolve")
    checked = [
        cell.checked((Check("python", "passed", ""),), (), tmp_path) for cell in result.cells
    ]
    assert [*map(word, checked)] == ["verified", "verified", "CPU only"]
    for view in (matrix_junit(result), matrix_markdown(result), "\n".join(matrix_lines(result))):
        assert "The GPU will not be used" in view


def test_a_cell_outside_its_lock_and_a_platform_with_no_cell_are_named(recipe):
    source, options = recipe(), ["--profile=no-gpu", "--platform=linux-64", "--level=files"]
    envkit("lock", source, "--platform", "linux-64")
    assert "warning" not in envkit("matrix", source, *options).stdout
    recipe('[packages]\npypi = ["plain"]')
    source.write_text(f'platforms = ["linux-64", "osx-64"]\n{source.read_text()}')
    shown = envkit("matrix", source, *options).stdout
    assert ("is stale" in shown, "solved anew" in shown, "locked file" in shown) == (
        True,
        True,
        False,
    )
    assert f"not tested: {source} on osx-64" in shown
    untested = envkit_json("matrix", source, *options)["untested"]
    assert untested == [{"recipe": str(source), "platform": "osx-64"}]
    assert "osx-64" in envkit("matrix", source, "--github-jobs").stderr
