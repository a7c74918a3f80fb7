"""Facts that the probe collected in real environments, healthy and broken.

Each recording in tests/recorded/facts.json holds what differs from the one that it is `like`. Paths
are shortened, and times left out. Those that name an H100 or H200 come from a real card, and list
only the packages that bear on the GPU. Any other card was the stand-in driver.
"""

import copy
import json
from functools import cache

from envkit.probe.stored import facts_from
from tests.support.tools import ROOT

RECORDINGS = json.loads((ROOT / "tests/recorded/facts.json").read_bytes())


@cache
def _flat(name):
    recording = RECORDINGS[name]
    whole = (_flat(recording["like"]) if recording["like"] else {}) | recording["facts"]
    return {key: value for key, value in whole.items() if value is not None}


def recorded(name, changes=None):
    """`changes` gives new values by path, such as `activated/xla/value/libdevice/owned`."""
    data = {"activated": {}, "unactivated": {}}
    for path, value in (*copy.deepcopy(_flat(name)).items(), *(changes or {}).items()):
        *parents, last = path.split("/")
        place = data
        for parent in parents:
            place = place[parent]
        place[last] = value
    return facts_from(data)
