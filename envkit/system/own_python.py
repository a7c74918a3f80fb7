"""Keep the packages on the user's PYTHONPATH out of envkit's own Python.

The variable itself stays set, so that an environment is checked as its user would start it.
"""

from __future__ import annotations

import os
import sys


def ignore_pythonpath() -> None:
    """Unless envkit itself was found there, as with a cluster's modules or `pip --target`."""
    named = os.environ.get("PYTHONPATH", "")
    if not named or sys.flags.ignore_environment:
        return
    entries = {os.path.abspath(entry) for entry in named.split(os.pathsep)}
    if os.path.abspath(os.path.join(__file__, "../../..")) not in entries:
        own = (os.path.join(sys.prefix, ""), os.path.join(sys.base_prefix, "lib", ""))
        sys.path[:] = [path for path in sys.path if path not in entries or path.startswith(own)]
