"""`install`, `uninstall`, `update` and `restore`, on real environments from the small channel."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

import envkit as api
from envkit.environment.history import revisions_of
from envkit.system import folders
from tests.support import channel
from tests.support.changing import moved
from tests.support.scenes import contents
from tests.support.tools import envkit, need, run

APP = '[packages]\npypi = ["tool", "base<3"]\n[smoke]\nimports = ["tool"]'
BREAKS = {"sitecustomize.py": "import sys; sys.modules['tool'] = None\n"}


@pytest.fixture
def app(shop):
    """An application on base 1.0, after which base 2.0 and 3.0 have come out."""
    shop.release("base", "1.0")
    shop.release("tool", "1.0", ["base"])
    shop.create(APP)
    shop.release("base", "2.0")
    shop.release("base", "3.0")
    return shop


def refusal(shop, command, *arguments, **options):
    before = contents(shop.prefix.parent)
    with pytest.raises(api.EnvkitError) as raised:
        command(*arguments, **shop.where, **options)
    assert contents(shop.prefix.parent) == before
    return str(raised.value)


def test_as_little_as_possible_moves_and_the_recipes_pins_hold(app):
    app.release("modest", "1.0", ["base"])
    app.release("modest", "2.0", ["base>=2"])
    app.release("eager", "1.0", ["base>=2"])
    app.release("greedy", "1.0", ["base>=3"])
    python = (app.prefix / "pyvenv.cfg").stat().st_ino, app.prefix.stat().st_ino
    assert moved(api.install("modest", **app.where)) == ["modest 1.0 added"]
    assert moved(api.install("eager", **app.where)) == ["base 1.0 -> 2.0", "eager 1.0 added"]
    assert python == ((app.prefix / "pyvenv.cfg").stat().st_ino, app.prefix.stat().st_ino)
    for line in ("base<3", "base"):
        assert api.install(line, **app.where).changes == ()
    said = refusal(app, api.install, "greedy")
    assert "greedy" in said and "base<3" in said
    assert app.has() == {"base": "2.0", "eager": "1.0", "modest": "1.0", "tool": "1.0"}


def test_an_extra_of_a_package_that_is_there_brings_its_needs(app):
    app.release("tables", "1.0", ['plain; extra == "excel"', 'large; extra == "big"'])
    app.release("report", "1.0", ["tables[big]"])
    api.install("tables", **app.where)
    assert moved(api.install("tables[excel]", **app.where)) == ["plain 1.0 added"]
    assert moved(api.install("report", **app.where)) == ["large 1.0 added", "report 1.0 added"]
    assert moved(api.uninstall("report", **app.where)) == [
        "large 1.0 removed",
        "report 1.0 removed",
    ]


@pytest.mark.parametrize(
    ("word", "says"),
    [
        ("opencv-python", "cv2"),
        ("python=2.7", "python"),
        ("python=3.7", "does not replace the stack"),
        ("nothing", "index has no package called nothing"),
        ("conda-forge::nothing", "conda has no package called nothing"),
        ("picky", "picky cannot be added"),
        ("impostor", "would overwrite conda's py-shared"),
        ("two words", "is not a package"),
        ("requirements.txt", "put -r before it"),
        ("./absent", "does not exist"),
    ],
)
def test_what_cannot_be_added_changes_nothing(shop, word, says):
    shop.create('[packages]\nconda = ["py-shared"]\npypi = ["opencv-python-headless"]')
    assert says in refusal(shop, api.install, word)


@pytest.mark.parametrize("with_conda", [[], ["scripted=1.0"]], ids=["in place", "built anew"])
def test_what_came_by_hand_survives_a_failure_and_a_success(app, with_conda, tmp_path):
    app.release("saboteur", "1.0", contents=BREAKS)
    private = channel.wheel(tmp_path / "usb", "private", "1.0", {"private.py": ""})
    app.pip("install", "plain", "base==2.0", private)
    private.unlink()
    (app.site / "private-1.0.dist-info/WHEEL").unlink()  # As Poetry installs its own project.
    for name in ("notes.txt", f"{channel.SITE}/mine.py"):
        (app.prefix / name).write_text("")
    before = contents(app.prefix.parent)
    failed = api.install(["saboteur", *with_conda], **app.where)
    assert (failed.status, failed.rolled_back, failed.revision) == ("failed", True, None)
    assert contents(app.prefix.parent) == before
    passed = api.install(["h5py", *with_conda], **app.where)
    assert moved(passed) == ["h5py 3.0 added"] + ["scripted 1.0 added"] * len(with_conda)
    assert (Path.home() / "by-script").exists() == bool(with_conda)
    assert app.imports("h5py, plain, private, mine") and app.has()["base"] == "2.0"
    assert moved(api.restore(**app.where)) == ["private 1.0 removed"]
    assert app.imports("plain, mine") and (app.prefix / "notes.txt").exists()


def test_conda_packages_come_and_go(app):
    assert moved(api.install("greeter", conda=True, **app.where)) == ["greeter 1.0 added"]
    assert envkit("run", "-p", app.prefix, "--", "greet").stdout == "hello world\n"
    run(need("micromamba"), "install", "-y", "-p", app.prefix, "-c", "conda-forge", "py-shared")
    assert app.imports("shared")
    assert moved(api.uninstall("greeter", **app.where)) == ["greeter 1.0 removed"]
    assert app.imports("shared") and not (app.prefix / "bin/greet").exists()
    assert moved(api.uninstall("shared", **app.where)) == ["py-shared 1.0 removed"]


def test_a_wheel_gives_way_to_the_conda_package_of_its_version(app):
    app.release("shared", "1.0")
    api.install("shared<2", **app.where)
    folder = app.prefix.stat().st_ino
    report = api.install("py-shared", conda=True, **app.where)
    assert moved(report) == ["py-shared 1.0 added", "shared 1.0 removed"]
    assert "conda" in (app.site / "shared.py").read_text() and app.prefix.stat().st_ino == folder


def test_projects_and_lists(app, tmp_path):
    wheel = channel.wheel(tmp_path / "dist", "own", "1.0", {"own.py": ""}, ["plain"])
    (tmp_path / "more packages.txt").write_text("# for plots\nlarge\n")
    envkit("install", wheel, "-r", "more packages.txt", "-y", "-p", app.prefix, cwd=tmp_path)
    assert app.imports("own, plain, large")
    assert moved(api.install("h5py", **app.where)) == ["h5py 3.0 added"]
    assert moved(api.uninstall("own", **app.where)) == ["own 1.0 removed", "plain 1.0 removed"]


def test_uninstall_refuses_what_is_needed_and_keeps_an_edited_file(app):
    assert "these need it: tool" in refusal(app, api.uninstall, "base")
    assert "part of the stack" in refusal(app, api.uninstall, "python")
    assert "did you mean tool?" in refusal(app, api.uninstall, "tol")
    assert api.uninstall("tool", **app.where).rolled_back and app.imports("tool")
    api.install("plain", **app.where)
    (app.site / "plain.py").write_text("# my patch")
    shutil.rmtree(app.index)
    [saved] = api.uninstall("plain", **app.where).saved_in
    assert (saved / channel.SITE / "plain.py").read_text() == "# my patch"
    assert not app.imports("plain")


def test_update_moves_what_is_named_or_everything_within_the_pins(app):
    app.release("tool", "2.0", ["base"])
    assert moved(api.update("tool", **app.where)) == ["tool 1.0 -> 2.0"]
    assert moved(api.update(**app.where)) == ["base 1.0 -> 2.0"]
    again = api.update(**app.where)
    assert (again.changes, again.revision) == ((), 3)


def test_update_takes_up_a_newer_shipped_recipe(shop, tmp_path, monkeypatch):
    shipped = tmp_path / "recipes/demo/demo.toml"
    shipped.parent.mkdir(parents=True)
    monkeypatch.setattr(folders, "recipes_dir", lambda: shipped.parents[1])
    for version in ("1.0", "2.0"):
        shop.release("tool", version)
    shutil.copy(shop.recipe('[packages]\npypi = ["tool==1.0", "large", "h5py"]'), shipped)
    api.create("demo", **shop.where)
    api.install("plain", **shop.where)
    api.uninstall("large", **shop.where)
    newer = '[packages]\npypi = ["tool==2.0", "large"]\n[variables]\nEDITION = "2"'
    shutil.copy(shop.recipe(newer), shipped)
    assert moved(api.update(**shop.where)) == ["h5py 3.0 removed", "tool 1.0 -> 2.0"]
    assert envkit("run", "-p", shop.prefix, "--", "printenv", "EDITION").stdout == "2\n"
    assert shop.has() == {"plain": "1.0", "tool": "2.0"}


def test_restore_mends_files_and_goes_further_back_with_no_network(app, mirror):
    api.install("plain", kernel=True, **app.where)
    kernel = Path.home() / ".local/share/jupyter/kernels"
    assert len([*kernel.glob("*/kernel.json")]) == 1
    app.pip("install", "base==3.0")
    (app.site / "tool.py").unlink()
    (app.prefix / "etc/conda/activate.d/envkit.sh").unlink()
    shutil.rmtree(app.index)
    asked = len(mirror.requests)
    last = api.restore(**app.where)
    assert (moved(last), last.revision, last.passed) == (["base 3.0 -> 1.0"], 2, True)
    first = api.restore(revision=1, **app.where)
    assert (first.revision, app.has()) == (3, {"base": "1.0", "tool": "1.0"})
    assert not [*kernel.glob("*/kernel.json")] and len(mirror.requests) == asked
    assert "1, 2, 3" in refusal(app, api.restore, revision=7)
    assert api.restore(revision=2, **app.where).launchers and app.imports("plain, ipykernel")


def test_an_environment_with_no_history_is_revision_1_unless_it_never_passed(app):
    own = app.prefix / "etc/envkit"
    shutil.rmtree(own / "revisions")
    assert api.install("plain", **app.where).revision == 2
    (own / "revisions/2.json").write_text("{")  # The environment's own lock stands for it.
    assert api.restore(**app.where).changes == ()
    assert moved(api.restore(revision=1, **app.where)) == ["plain 1.0 removed"]
    api.remove(**app.where)
    assert not app.create('[smoke]\nimports = ["plain"]').passed
    assert "never passed" in refusal(app, api.restore)
    assert api.install("plain", **app.where).revision == 1


def test_an_earlier_releases_lock_has_no_recipe_and_its_checks_and_variables_stay(shop):
    shop.create(
        '[packages]\npypi = ["plain"]\n[variables]\nRIG = "2"\n[smoke]\nimports = ["plain"]'
    )
    own = shop.prefix / "etc/envkit"
    shutil.rmtree(own / "revisions")
    lock = json.loads((own / "lock.json").read_text())
    del lock["recipe"], lock["versions"]
    (own / "lock.json").write_text(json.dumps(lock))
    for change in (partial(api.install, "h5py"), partial(api.restore, revision=1)):
        assert "imports" in [check.id for check in change(**shop.where).checks]
        assert envkit("run", "-p", shop.prefix, "--", "printenv", "RIG").stdout == "2\n"
    assert shop.has() == {"plain": "1.0"}


def test_create_names_what_was_added_and_its_result_is_a_revision_too(app):
    api.install("plain", **app.where)
    assert "plain (envkit install)" in refusal(app, api.create, app.recipe(APP))
    assert app.create(APP, confirm=bool).revision == 3 and not app.imports("plain")
    actions = [revision.action for revision in revisions_of(app.prefix)]
    assert actions == ["create", "install plain", "create"]
    assert api.restore(revision=2, **app.where).passed and app.imports("plain")


def test_create_adds_a_kernel_to_what_is_there(app):
    app.pip("install", "plain")
    folder = app.prefix.stat().st_ino
    report = app.create(APP, kernel=True)
    assert moved(report) == ["ipykernel 1.0 added"] and report.launchers[0].exists()
    assert app.prefix.stat().st_ino == folder and app.imports("plain")
    assert app.create(APP, kernel=True).unchanged_since
    assert "no window" in refusal(app, api.install, shortcut=True)


def test_a_change_made_while_the_question_waits_is_not_lost(app):
    with pytest.raises(api.InputError, match="changed just now"):
        api.restore(confirm=lambda _: app.pip("install", "plain") or True, **app.where)
    assert app.imports("plain")


def test_an_environment_from_another_tools_lock(app, tmp_path):
    api.lock(app.recipe(APP), output=tmp_path / "conda-lock.yml", platforms=["linux-64"])
    text = (tmp_path / "conda-lock.yml").read_text()
    (tmp_path / "conda-lock.yml").write_text(text.replace("envkit", "other"))
    api.create(tmp_path / "conda-lock.yml", **app.where)
    assert json.loads((app.prefix / "etc/envkit/lock.json").read_text())["versions"] == {}
    assert moved(api.install(["greeter=1.0", "plain"], **app.where)) == [
        "greeter 1.0 added",
        "plain 1.0 added",
    ]
    assert moved(api.update("base", **app.where)) == ["base 2.0 -> 3.0"]
    assert moved(api.uninstall("plain", **app.where)) == ["plain 1.0 removed"]


@pytest.mark.parametrize("how", ["environment.json", "no environment.json", "revisions/2.json"])
def test_restore_mends_envkits_own_records(app, how):
    api.install("plain", **app.where)
    (app.prefix / "notes.txt").write_text("mine")
    path = app.prefix / "etc/envkit" / how.removeprefix("no ")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"conda": 3, "plan": 3}))
    if how.startswith("no "):
        path.unlink()
    if "environment" in how:
        assert "envkit restore" in refusal(app, api.install, "h5py")
    before = contents(app.prefix.parent)
    assert api.restore(dry_run=True, **app.where).changes == ()
    assert contents(app.prefix.parent) == before
    report = api.restore(**app.where)
    assert report.passed and not report.saved_in and api.verify(**app.where).passed
    assert app.imports("plain") and (app.prefix / "notes.txt").read_text() == "mine"


def test_a_change_to_a_damaged_environment_drops_no_package(app):
    (app.prefix / "etc/envkit/lock.json").write_text("{")
    (app.site / "base-1.0.dist-info/METADATA").unlink()
    shutil.copytree(app.site / "tool-1.0.dist-info", app.site / "~ool-0.1.dist-info")
    (app.site / "~ool-0.1.dist-info/METADATA").write_text("Name: tool\nVersion: 0.1\n")
    assert moved(api.install("plain", **app.where)) == ["plain 1.0 added"]
    assert (app.site / "base-1.0.dist-info/METADATA").exists()
    (app.prefix / "bin/python").unlink()
    assert api.install("h5py", **app.where).passed
    assert revisions_of(app.prefix)[-1].changes == ("h5py 3.0 added",)


def test_a_package_that_was_taken_out_by_hand_is_named_and_keeps_its_pin(app):
    api.install("plain", **app.where)
    app.pip("uninstall", "base", "plain")
    [warning] = api.uninstall("plain", dry_run=True, **app.where).plan.warnings
    assert "base 1.0 removed" in warning
    assert moved(api.install("base", **app.where)) == ["base 2.0 added"]


def test_a_file_that_a_wheel_overwrote_comes_back_when_that_goes(app):
    app.release("clash", "1.0", contents={"base.py": "CLASH = 1\n"})
    api.install("clash", **app.where)
    assert not api.uninstall("clash", **app.where).saved_in
    assert "VERSION" in (app.site / "base.py").read_text()


def test_a_wheel_whose_file_is_gone_is_restored_from_the_cache(app, tmp_path):
    wheel = channel.wheel(tmp_path / "downloads", "own", "1.0", {"own.py": ""})
    api.install(str(wheel), **app.where)
    wheel.unlink()
    (app.site / "own.py").unlink()
    assert api.restore(**app.where).revision == 2 and app.imports("own")
    assert "envkit uninstall -n demo own" in refusal(app, api.update)
    moved_to = channel.wheel(tmp_path / "usb", "own", "2.0", {"own.py": ""})
    assert moved(api.install(str(moved_to), **app.where)) == ["own 1.0 -> 2.0"]


def test_a_release_from_the_index_replaces_a_wheel_of_another_version(app, tmp_path):
    wheel = channel.wheel(tmp_path / "dist", "plain", "7.0", {"plain.py": ""})
    api.install(str(wheel), **app.where)
    assert api.install("plain>=2", dry_run=True, **app.where).changes == ()
    assert api.install("plain==1.0", **app.where).passed and app.has()["plain"] == "1.0"


def test_restore_names_a_projects_folder_that_is_gone(app, tmp_path):
    wheel = channel.wheel(tmp_path / "dist", "own", "1.0", {"own.py": ""})
    (folder := tmp_path / "own").mkdir()
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "maker"\nbackend-path = ["."]'
    )
    (folder / "maker.py").write_text(
        f"import shutil\ndef build_wheel(to, *_, **__):\n"
        f"    shutil.copy({str(wheel)!r}, to)\n    return {wheel.name!r}\n"
    )
    api.install(str(folder), **app.where)
    shutil.rmtree(folder)
    assert "envkit uninstall -n demo own" in refusal(app, api.restore)
    assert api.uninstall("own", **app.where).passed


def test_conda_may_not_take_over_a_package_of_the_stack(app, monkeypatch):
    """The small channel has no framework, so `shared` is counted as one."""
    app.release("shared", "1.0")
    api.install("shared<2", **app.where)
    monkeypatch.setattr("envkit.workflows.refusals.is_in_stack", "shared".__eq__)
    assert "in the place of PyPI's shared" in refusal(app, api.install, "py-shared", conda=True)


def test_after_conda_has_changed_pythons_series_the_way_on_is_restore(app):
    [record] = (app.prefix / "conda-meta").glob("python-*.json")
    other = record.rename(record.with_name("python-3.7.0-0.json"))
    other.write_text(json.dumps(json.loads(other.read_text()) | {"version": "3.7.0"}))
    assert "envkit restore demo" in refusal(app, api.install, "plain")
    assert api.restore(**app.where).passed and record.exists()


def test_an_update_keeps_what_a_projects_extra_brought(app, tmp_path):
    needs = ['plain; extra == "plots"', 'large; extra == "big"']
    wheel = channel.wheel(tmp_path / "dist", "own", "1.0", {"own.py": ""}, needs)
    api.install(f"{wheel}[plots]", **app.where)
    assert moved(api.update(**app.where)) == ["base 1.0 -> 2.0"] and app.imports("plain")


def test_it_asks_again_if_building_anew_turns_out_to_cost_a_package(shop):
    shop.create('[packages]\nconda = ["py-shared"]')
    (shop.site / "shared-1.0.dist-info/RECORD").write_text("shared-1.0.dist-info/METADATA,,\n")
    shop.pip("install", "shared==2.0")
    asked = []
    api.install("scripted=1.0", confirm=lambda r: asked.append(r) or not asked[1:], **shop.where)
    assert [len(r.changes) for r in asked] == [1, 2]
    assert "pypi" in (shop.site / "shared.py").read_text()


def test_names_that_look_like_files_or_addresses(app, mirror):
    app.release("ruamel-yaml", "1.0")
    app.release("web-py", "1.0")
    url = mirror.url.replace("://", "://me:hunter22@")
    report = api.install(["ruamel.yaml", "web.py>=0", f"{url}/conda-forge::greeter"], **app.where)
    assert [change.name for change in report.changes] == ["greeter", "ruamel-yaml", "web-py"]
    assert "hunter22" not in repr(report) + run("grep", "-r", "hunter22", app.prefix).stdout
