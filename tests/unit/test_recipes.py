import codecs
import random

import pytest

from envkit import InputError, Machine, shipped_recipes
from envkit.recipe.load import load_recipe
from envkit.stack.choose import choose
from tests.support.tools import ROOT, envkit, envkit_json

GOOD = """\
name = "tracker"
description = "Für Mäuse"
[stack]
tensorflow = "2.10"
[packages]
pypi = ["scipy>=1.7"]
[packages.win-64]
conda = ["ffmpeg"]
"""


def load(tmp_path, text):
    path = tmp_path / "app.toml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return load_recipe(path)


def test_shipped_recipes_are_listed():
    names = [recipe["name"] for recipe in envkit_json("recipes")["recipes"]]
    assert {"sleap", "sleap-cpu", "sleap-gpu", "tensorflow-cpu", "jax-gpu"} < set(names)
    assert names == [recipe.path.stem for recipe in shipped_recipes()]


def test_packages_go_by_platform(tmp_path):
    recipe = load(tmp_path, GOOD)
    assert recipe.packages_for("win-64").conda == ("ffmpeg",)
    assert recipe.packages_for("linux-64").conda == ()
    assert recipe.packages_for("win-64").pypi == ("scipy>=1.7",)
    assert (recipe.device, recipe.smoke.workload) == ("auto", "convnet")


def test_extending_adds_packages_and_overrides_values(tmp_path):
    recipe = load(tmp_path, 'extends = "sleap-gpu"\ndevice = "cpu"\npackages.pypi = ["tqdm"]')
    assert recipe.packages_for("linux-64").pypi[:: len(recipe.packages[""].pypi) - 1] == (
        "sleap==1.4.1",
        "tqdm",
    )
    assert (recipe.name, recipe.device, recipe.smoke.script) == ("app", "cpu", "smoke.py")
    assert recipe.smoke_files == load_recipe("sleap").smoke_files


def test_direct_packages_start_at_the_recipe_that_lists_them(tmp_path):
    (tmp_path / "base").mkdir()
    urls = ["git+https://example.org/a.git@v1#egg=a", "b[x] @ https://example.org/b.zip"]
    (tmp_path / "base/base.toml").write_text('packages.direct = ["-e .[gui]"]')
    recipe = load(tmp_path, f'extends = "base/base.toml"\npackages.direct = {["a b.whl", *urls]}')
    expected = (f"-e {tmp_path / 'base'}[gui]", str(tmp_path / "a b.whl"), *urls)
    assert choose(recipe, Machine("linux-64"))[1].packages.direct == expected


def test_with_no_framework_cuda_and_pytorch_are_plain_packages(tmp_path):
    recipe = load(tmp_path, 'stack.cuda = "12.4"\npackages.conda = ["cudnn", "pytorch"]')
    plan, request = choose(recipe, Machine("linux-64"))
    assert (plan.framework, plan.cuda, request.cuda) == (None, None, "12.4")
    assert request.packages.conda[-2:] == ("cudnn", "pytorch")


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + GOOD.encode(),
        GOOD.encode("utf-16"),
        GOOD.encode("utf-16-be"),
        GOOD.encode("cp1252"),
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        GOOD.replace("\n", " \t\n\n").rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    assert load(tmp_path, data) == load(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[pakages]", ["pakages", "'packages'"]),
        ('[packages]\npip = ["a"]', ["packages.pip", "'pypi'"]),
        ('[packages.win64]\npypi = ["a"]', ["packages.win64", "'win-64'"]),
        ('[stack]\ntensorflw = "2"', ["stack.tensorflw", "'tensorflow'"]),
        ('python = "3.9"', ["python", "under [stack]"]),
        ('[stack]\nname = "a"', ["stack.name", "to the top"]),
        ("[stack]\npython = 3.10", ["stack.python", "quotes"]),
        ('[stack]\ncuda = "new"', ["stack.cuda", "range"]),
        ('device = "gpy"', ["device", "'gpu'"]),
        ('device = "gpu"', ["device", "needs TensorFlow"]),
        ('[smoke]\nworkload = "slaep"', ["smoke.workload", "'sleap'"]),
        ('[smoke]\ncommands = ["ls"]', ["smoke.commands", "list of lists"]),
        ('[packages]\npypi = "numpy"', ["packages.pypi", "must be a list"]),
        ('[packages]\npypi = ["--index-url x"]', ["packages.pypi", "as pip takes it"]),
        ('[packages]\npypi = ["tensorflow<3"]', ["packages.pypi", "under [stack]"]),
        ('stack.jax = "*"\npackages.conda = ["c::cudnn 9"]', ["packages.conda", "cudnn under"]),
        ('stack.jax = "*"\nsmoke.workload = "sleap"', ["smoke.workload", "stack.torch"]),
        ('[packages]\npypi = ["a @ file:///a.whl"]', ["packages.pypi", "`direct`"]),
        ('[packages]\ndirect = ["numpy>=1"]', ["packages.direct", "`pypi`"]),
        ('[packages]\ndirect = ["-r more.txt"]', ["packages.direct", "one path or URL"]),
        ('[packages]\ndirect = ["a.whl\\n--pre"]', ["packages.direct", "one path or URL"]),
        ('[packages]\nconstraints = ["a==1 --hash=md5:0"]', ["packages.constraints", "sha256"]),
        ('[packages]\npip_options = ["--find-links"]', ["packages.pip_options", "a value"]),
        ('[packages]\npip_options = ["--no-indx"]', ["packages.pip_options", "'--no-index'"]),
        ('[variables]\nPATH = "x"', ["variables.PATH", "activation"]),
        ('[variables]\n"A;B" = "x"', ["variables.A;B", "letters"]),
        ('[spare_libraries]\n"../x" = []', ["spare_libraries", "'..'"]),
        ('[files.linux-64]\n"/etc/x" = ""', ["files.linux-64./etc/x", "relative path"]),
        ('name = "../up"', ["name", "letters"]),
        ('extends = "sleep"', ["extends", "'sleap'"]),
        ('extends = "app.toml"', ["extends", "leads back"]),
        ("version = 2", ["version", "upgrade envkit"]),
        ("name = \u201ca\u201d", ["line 1", "curly quotes"]),
        ('description = "C:\\Users"', ["single quotes"]),
        ("", ["is empty"]),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cure(tmp_path, text, expected):
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)
    for part in ["app.toml", *expected]:
        assert part in str(raised.value)


def test_a_misspelt_recipe_name_exits_2():
    assert "did you mean 'sleap-gpu'?" in envkit("create", "sleap_gpu", code=2).stderr


def test_a_mangled_recipe_never_raises_anything_else(tmp_path):
    text, rng, refused = (ROOT / "recipes/sleap/sleap.toml").read_text(), random.Random(1), 0
    for _ in range(400):
        lines = text.splitlines()
        index = rng.randrange(len(lines))
        value = rng.choice(["1", "[]", "[[]]", "{}", "true", '""', "[1]", "2020-01-01", "[{a=1}]"])
        lines[index] = rng.choice([f"{lines[index].partition('=')[0]}= {value}", f"{value},", ""])
        try:
            assert load(tmp_path, "\n".join(lines)).name
        except InputError:
            refused += 1
    assert refused > 100
