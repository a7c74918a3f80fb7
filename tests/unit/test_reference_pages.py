"""The hand-written reference names all that the code accepts, and nothing that it does not."""

import re

import pytest
import yaml

import envkit
from envkit.machine.platforms import ALL_PLATFORMS
from envkit.matrix.file import read_matrix
from envkit.recipe.load import load_recipe, shipped_names
from envkit.recipe.table import Table
from tests.support.tools import ROOT

PLATFORM = "|".join(ALL_PLATFORMS)


def section(page, heading):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    level = heading.count("#")
    return re.split(rf"(?m)^#{{2,{level}}} ", text.split(f"\n{heading}\n")[1])[0]


def first_column(text):
    cells = re.findall(r"(?m)^\| ([^|]*)\|", text)
    return {name for cell in cells for name in re.findall(r"`([^`]+)`", cell)}


def examples(text, language):
    found = re.findall(rf"```{language}\n(.*?)```", text, re.S)
    assert found
    return found


@pytest.fixture
def accepted_keys(monkeypatch):
    """Gives the full name of each key that a reader has allowed, without the tables around them."""
    seen, allow = set(), Table.allow

    def noting(table, keys, homes):
        seen.update(map(table.name_of, keys))
        allow(table, keys, homes)

    def innermost():
        names = {re.sub(rf"({PLATFORM}).*", "PLATFORM", name) for name in seen}
        return names - {name.partition(".")[0] for name in names if "." in name}

    monkeypatch.setattr(Table, "allow", noting)
    return innermost


def test_the_recipe_keys_are_the_schemas(tmp_path, accepted_keys):
    for example in examples(section("recipes.md", "## Writing your own"), "toml"):
        (tmp_path / "tracker.toml").write_text(example)
        load_recipe(tmp_path / "tracker.toml")
    assert first_column(section("recipes.md", "## Keys")) == accepted_keys()


def test_the_shipped_recipes_are_listed():
    assert first_column(section("recipes.md", "## Shipped recipes")) == {*shipped_names()}


def test_the_matrix_keys_are_the_readers(tmp_path, accepted_keys):
    text = section("locks.md", "### The matrix file")
    (tmp_path / "envkit-matrix.toml").write_text(*examples(text, "toml"))
    read_matrix(tmp_path / "envkit-matrix.toml")
    keys = {key.replace("[1]", "").replace("cluster", "NAME") for key in accepted_keys()}
    assert first_column(text) == keys - {"exclude", "expect"}


def test_the_inputs_are_the_actions():
    action = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    assert first_column(section("locks.md", "### The GitHub action")) == {*action["inputs"]}


def test_the_variables_are_those_that_envkit_reads():
    sources = [*ROOT.glob("envkit/**/*.py"), *ROOT.glob("install.*")]
    code = "\n".join(path.read_text(encoding="utf-8") for path in sources)
    read = re.findall(r"""(?:"|\$\{?|\$env:)(ENVKIT_[A-Z_]+)\b""", code)
    listed = first_column(section("settings.md", "## Variables"))
    assert {name for name in listed if name.startswith("ENVKIT_")} == {*read}


def test_the_api_is_the_packages():
    text = section("api.md", "## Python")
    classes = re.findall(r"`([A-Z][a-z]\w*)`", text)
    assert first_column(text) | {*classes} == {*envkit.__all__}
