from __future__ import annotations

from envkit.faults.outcome import Outcome, failed, passed
from envkit.probe.facts import Facts

# As a share of the frames' brightness. Compression costs about 0.2, and a wrong frame about 2.
TOLERANCE = 0.6


def video(facts: Facts) -> Outcome:
    """The application reads the right frames from an H.264 MP4."""
    found = facts.get("video")
    if found["read"] != found["written"]:
        return failed("video_failed", f"{found['read']} of {found['written']} frames were found")
    if found["difference"] > TOLERANCE:
        return failed("video_failed", "the decoded frames are not those that were encoded")
    evidence = [f"the frames differ from the originals by {found['difference']:.0%}"]
    return passed("decoded an H.264 MP4, seeking out of order", evidence)
