"""The StarDist recipe, from a copy of its folder, as its own project would hold it."""

import shutil

from tests.support.tools import (
    ROOT,
    check_of,
    damaged,
    envkit,
    envkit_json,
    failures,
    site_packages,
    unproved,
)

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
FINDS_ONE_LESS = """
_right = StarDist2D.predict_instances

def _wrong(*arguments, **options):
    labels, found = _right(*arguments, **options)
    return labels.clip(0, 2), found

StarDist2D.predict_instances = _wrong
"""


def test_stardist_is_proved_by_its_own_script_and_fails_when_it_is_broken(tmp_path, heavy):
    folder, prefix = shutil.copytree(ROOT / "recipes/stardist", tmp_path / "app"), tmp_path / "env"
    with heavy:
        report = envkit_json("create", folder / "stardist.toml", "-y", "-p", prefix, env=NO_GPU)
    assert unproved(report) == []
    assert [check["id"] for check in report["checks"]][-3:] == ["segments", "trains", "throughput"]
    assert check_of(report, "throughput")["summary"].endswith("(batches of 1)")

    model = site_packages(prefix) / "stardist/models/model2d.py"
    with damaged(model, model.read_text(encoding="utf-8") + FINDS_ONE_LESS):
        broken = envkit_json("verify", "-p", prefix, env=NO_GPU, code=1)
    assert failures(broken) == ["segments"]
    assert broken["findings"][0]["summary"] == "found 2 of 3 discs"
    envkit("remove", "-p", prefix, "-y")
