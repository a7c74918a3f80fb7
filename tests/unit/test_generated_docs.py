import json
import runpy

import pytest

from envkit.faults.model import faults
from tests.support.tools import ROOT

PAGES = runpy.run_path(str(ROOT / "scripts/generate_docs.py"))["pages"]()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_page_is_up_to_date(path):
    assert path.read_text(encoding="utf-8") == PAGES[path], "run `make docs`"


def test_a_fault_whose_name_is_made_from_a_frameworks_is_on_the_page():
    page = PAGES[ROOT / "docs/faults.md"]
    assert "| `tensorflow_mismatch` | TensorFlow is not the version" in page


def test_every_fault_in_the_sample_logs_is_on_the_page():
    samples = ROOT.parent / "shared/logs.jsonl"
    if not samples.exists():
        pytest.skip("the sample logs are not here")
    lines = samples.read_text(encoding="utf-8").splitlines()
    wanted = {json.loads(line)["fault"] for line in lines}
    assert wanted - faults().keys() == {"unrelated"}
