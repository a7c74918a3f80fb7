"""The matrix file, and the options that narrow it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envkit import InputError
from envkit.matrix.file import SHIPPED, read_matrix
from envkit.matrix.model import BUILT_IN, Profile
from envkit.matrix.select import find_file, select
from envkit.recipe.load import shipped_names
from envkit.workflows.matrix import run_matrix
from tests.support.tools import ROOT

SAMPLE = ROOT / "tests/formats/1/matrix.toml"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("matrix") / "matrix.toml"

    def read(content):
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return read_matrix(path)

    return read


def test_the_stored_sample_opens_whole():
    matrix = read_matrix(SAMPLE)
    assert matrix.sources[1].location == str(SAMPLE.with_name("recipe.toml"))
    assert matrix.profiles[2] == Profile("cluster", "535.104.05", ("7.0", "8.0"), "2.17")
    assert matrix.runners == {"linux-64": ("self-hosted", "large")}
    assert [(cell.id, cell.expected) for cell in matrix.cells()][:5] == [
        ("sleap-gpu/linux-64/no-gpu", None),
        ("sleap-gpu/linux-64/blackwell", "gpu_arch_unsupported"),
        ("sleap-gpu/linux-64/cluster", None),
        ("sleap-gpu/win-64/no-gpu", None),
        ("sleap-gpu/win-64/blackwell", "gpu_arch_unsupported"),
    ]
    assert len(matrix.cells()) == 10


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_windows_saves_it(encoding, read):
    text = SAMPLE.read_text()
    saved = text.replace(" = ", "\t=\t").replace("\n", "  \r\n").encode(encoding)
    assert read(saved) == read(text)


def test_custom_profiles_join_the_usual_ones(read):
    matrix = read('recipes = "sleap"\n[profile.Lab]\ncompute_capability = "sm_86, 7.5"')
    assert matrix.profiles[-1] == Profile("lab", None, ("8.6", "7.5"))
    assert len(matrix.cells()) == 2 * 10


def test_macos_has_no_cell_with_an_nvidia_gpu(read):
    cells = read('recipes = "sleap-cpu"\nplatforms = "osx-arm64"').cells()
    assert [cell.id for cell in cells] == ["sleap-cpu/osx-arm64/no-gpu"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version = 2", "upgrade envkit"),
        ('profile = ["ada"]', "must be a table"),
        ('platforms = ["windows"]', "did you mean win-64?"),
        ("platforms = []", "is empty"),
        ('profiles = ["blackwel"]', "did you mean 'blackwell'?"),
        ("[profile.ada]", "name of another profile"),
        ("[profile.x]\ncompute_capability = 8.6", "put it in quotes"),
        ('[profile.x]\ndriver = "12.2"', "nvidia-smi prints"),
        ('[profile.x]\nglibc = "new"', "ldd --version"),
        ('[profile.x]\nplatforms = ["win-64"]', "move it to the top"),
        ('[[expect]]\nprofile = "ada"', "expect[1].fault is missing"),
        ('[[expect]]\nfault = "no_stack"', "name a recipe, a platform or a profile"),
        ('[[exclude]]\nrecipe = "slaep"', "did you mean 'sleap'?"),
        ('[[exclude]]\nprofiles = "ada"', "did you mean 'profile'?"),
        ('exclude = ["ada"]', "[[exclude]]"),
        ('[runners]\nlinux = "big"', "did you mean 'linux-64'?"),
        ("platforms = [\u201cwin-64\u201d]", "curly quotes"),
    ],
)
def test_a_mistake_is_named(text, words, read):
    with pytest.raises(InputError) as raised:
        read(f'recipes = ["sleap"]\n{text}')
    assert words in str(raised.value)
    assert raised.value.fault == "bad_matrix"


def test_an_empty_or_huge_file_is_refused(read):
    with pytest.raises(InputError, match=r"locks\.md"):
        read("")
    with pytest.raises(InputError, match="too large"):
        read("#" * 2_000_000)


def test_arguments_narrow_the_file_and_keep_its_rules(monkeypatch):
    monkeypatch.chdir(SAMPLE.parent.parent)
    recipes, file = find_file(["1/matrix.toml", "./1/recipe.toml"], None)
    cells = select(recipes, file, platforms=["win-64"], profiles=["cluster,blackwell"]).cells()
    assert [(c.id, c.expected) for c in cells] == [
        ("recipe.toml/win-64/blackwell", "gpu_arch_unsupported")
    ]


@pytest.mark.parametrize(
    ("text", "count"), [("ada", 2), ("win-64", 9), ("a/b.yml", 18), ("a/b.yml/win-*/*a", 2)]
)
def test_a_refusal_is_declared_on_the_command_line(text, count):
    cells = select(["a/b.yml"], None, expect=[f"{text}=no_stack"]).cells()
    assert [cell.expected for cell in cells].count("no_stack") == count


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"profiles": ["amper"]}, "did you mean 'ampere'?"),
        ({"expect": ["blackwel=no_stack"]}, "names no cell"),
        ({"expect": ["blackwell"]}, "names no cell"),
        ({"shard": "0/2"}, "not a shard"),
        ({"level": "files", "require_level": "verify"}, "stops before"),
        ({"require_gpu": True, "profiles": ["ada"]}, "tests this machine"),
        ({"require_gpu": True}, "runs on the CPU alone"),
        ({"platforms": ["linux-ppc64le"]}, "has no build for linux-ppc64le"),
        ({"with_packages": ["./absent.whl"]}, "absent.whl"),
        ({"file": "absent.toml"}, "does not exist"),
        ({"sources": "sleap-gup"}, "did you mean 'sleap-gpu'?"),
    ],
)
def test_bad_usage_is_refused_before_any_work(options, words):
    with pytest.raises(InputError) as raised:
        run_matrix(**{"sources": "tensorflow-cpu", **options})
    assert words in str(raised.value)


def test_the_projects_matrix_lists_every_shipped_recipe():
    assert sorted(source.label for source in read_matrix(SHIPPED).sources) == sorted(
        shipped_names()
    )


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def document(data):
    return "\n".join(f"{toml(key)} = {toml(value)}" for key, value in data.items())


def some(*names):
    return st.lists(st.sampled_from(names), min_size=1, max_size=4)


_KEYS = "version recipes platforms profiles profile exclude expect runners recipe platform fault"
_WORDS = st.sampled_from([*_KEYS.split(), "driver", "glibc", "compute_capability", "linux-64"])
_VALUES = st.recursive(
    st.sampled_from(["sleap", "ada", "win-64", "8.6", "*", "[", "", "~x", 1, 8.6, True])
    | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(st.dictionaries(st.sampled_from(_KEYS.split()[:8]), _VALUES, max_size=2))
def test_any_table_is_read_or_refused_with_advice(read, data):
    try:
        cells = read(document({"recipes": ["sleap"], **data})).cells()
        assert len({cell.id for cell in cells}) == len(cells)
    except InputError as error:
        assert error.details["next"]


@seeded
@given(st.integers(0, SAMPLE.stat().st_size), st.integers(0, 12), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_with_advice(read, at, cut, put):
    data = SAMPLE.read_bytes()
    try:
        assert read(data[:at] + put + data[at + cut :]).sources
    except InputError as error:
        assert error.details["next"]


_AXES = {"recipe": ("a.yml", "b[1].yml"), "platform": ("linux-64", "win-64"), "profile": BUILT_IN}
_RULES = st.fixed_dictionaries({}, optional={k: some(*v) for k, v in _AXES.items()}).filter(bool)


@seeded
@given(some(*_AXES["platform"]), some(*BUILT_IN), st.lists(_RULES, max_size=3))
def test_the_cells_are_the_product_less_the_exclusions(read, platforms, profiles, rules):
    data = {"recipes": [*_AXES["recipe"]], "platforms": platforms, "profiles": profiles}
    wanted = {(r, s, p) for r in _AXES["recipe"] for s in platforms for p in profiles}
    for rule in rules:
        lists = [rule.get(key, every) for key, every in _AXES.items()]
        wanted -= {(r, s, p) for r in lists[0] for s in lists[1] for p in lists[2]}
    cells = read(document(data | {"exclude": rules})).cells()
    assert sorted(cell.id for cell in cells) == sorted(map("/".join, wanted))
