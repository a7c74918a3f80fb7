"""The JSON views. docs/api.md lists the keys."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict

from envkit.errors import EnvkitError
from envkit.report import Report

VERSION = 1


def document(**fields: object) -> str:
    return json.dumps({"version": VERSION, **fields}, indent=2, default=str)


def report_json(report: Report) -> str:
    return document(**asdict(report))


def without_checks(status: str, findings: Sequence[object] = ()) -> dict[str, object]:
    """A report's keys, for an answer that ran no check, so that one reader serves both."""
    return {"status": status, "gpu_proved": False, "plan": None, "checks": [], "findings": findings}


def error_json(error: EnvkitError) -> str:
    fix = error.details.get("next", "")
    finding = {"fault": error.fault, "severity": "error", "summary": error.message, "fix": fix}
    return document(
        **without_checks("error", [finding]),
        error={"message": error.message, "exit_code": error.exit_code, "details": error.details},
    )
