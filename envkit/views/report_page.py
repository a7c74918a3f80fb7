"""A report as one page."""

from __future__ import annotations

from envkit.report import Diagnosis
from envkit.views import inventory
from envkit.views.doctor_text import verdict
from envkit.views.page import html_table, page, tag
from envkit.views.stored import embedded, evidence_of


def report_page(diagnosis: Diagnosis) -> str:
    body = [tag("p", verdict(diagnosis))]
    for finding in diagnosis.findings:
        evidence = evidence_of(diagnosis, finding.check)
        parts = [tag("h3", f"{finding.severity}: {finding.summary} [{finding.fault}]")]
        parts += [tag("pre", "\n".join(evidence))] if evidence else []
        body.append(
            tag(
                "section",
                *parts,
                tag("p", tag("strong", "Next: "), finding.fix),
                class_=finding.severity,
            )
        )
    checks = [(c.status, c.id, c.summary, f"{c.seconds:.1f}") for c in diagnosis.checks]
    body += [tag("h2", "Checks"), html_table(("Status", "Check", "Result", "Seconds"), checks)]
    for title, rows in inventory.tables(diagnosis.facts).items():
        if title == "Hooks":
            body += [
                tag("h2", title),
                *(tag("div", path, *[tag("pre", text)] * bool(text)) for path, text in rows),
            ]
        elif title == "Packages":
            body.append(
                tag("details", tag("summary", f"{len(rows)} packages"), html_table((), rows))
            )
        else:
            body += [tag("h2", title), html_table((), rows)]
    body.append(
        tag(
            "details",
            tag("summary", "Data for envkit doctor --from"),
            tag("pre", embedded(diagnosis)),
        )
    )
    return page(f"envkit report on {diagnosis.facts.target.name}", *body)
