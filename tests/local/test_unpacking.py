"""A large conda package is unpacked while it arrives, and its hash still decides."""

import os

import pytest

from envkit import Progress, WorkError
from envkit.installer import cache, unpacking
from envkit.installer.supply import Supply
from envkit.net.conda import running_rattler
from envkit.solve.lock import CondaFile
from tests.support import channel
from tests.support.stops import wait_until


class Copies(Supply):
    """Each copy stops short of its end until `midway` returns."""

    def __init__(self, *copies, midway=lambda: None):
        self._copies, self._midway = copies, midway

    def copies(self, file):
        for data in self._copies:

            def copy(part, report, data=data):
                with part.open("wb", buffering=0) as target:
                    report(target.write(data[:-100]))
                    self._midway()
                    target.write(data[-100:])

            yield copy


def package(folder, members):
    name, record = channel._conda(folder, "own", "1.0", members)
    known = {key: record[key] for key in ("name", "version", "build", "sha256", "size", "subdir")}
    rest = dict.fromkeys(("md5", "noarch", "license")) | {"depends": (), "constrains": ()}
    file = CondaFile(**known, **rest, build_number=0, channel="own", filename=name, provides={})
    return file, (folder / "linux-64" / name).read_bytes()


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVKIT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(unpacking, "LARGE", 1)

    def run(file, supply):
        with running_rattler() as rattler:  # noqa: SIM117
            with unpacking.Unpacker([file], supply, Progress(), rattler) as fetcher:
                fetcher.wait()

    return run


def test_files_appear_before_the_last_byte(fetch, tmp_path):
    file, data = package(tmp_path, {"first": "1", "second": os.urandom(700_000).hex()})
    first = cache.cached_path(file) / "first"
    fetch(file, Copies(data, midway=lambda: wait_until(first.exists, "nothing was unpacked")))
    assert cache.is_whole(file) and not cache.part_path(file).exists()


@pytest.mark.parametrize("kind", ["another package", "half", "no archive"])
def test_nothing_stays_of_a_wrong_copy(fetch, tmp_path, kind):
    file, data = package(tmp_path, {"right": "1"})
    other = package(tmp_path, {"wrong": "1"})[1]
    wrong = {"another package": other, "half": data[:150], "no archive": bytes(300)}[kind]
    with pytest.raises(WorkError, match="wrong hash"):
        fetch(file, Copies(wrong))
    assert not cache.cached_path(file).exists()
    fetch(file, Copies(wrong, data))
    assert sorted(os.listdir(cache.cached_path(file))) == ["info", "right"]
