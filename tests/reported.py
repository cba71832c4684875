"""Made-up results, for the tests of reports."""

from gradeproof.model.findings import Finding
from gradeproof.model.results import Coverage, ProbeResult, TaskResult
from gradeproof.model.rulings import Question


def finding(code, fix=None, **fields):
    fields = {
        "level": "proven",
        "message": "Seen.\n" * 40,
        "reproduce": "gradeproof grade a b",
        "candidate": "c",
    } | fields
    return Finding(code=code, fix=fix, seeds=(), **fields)


def task(name, *findings, reason=None):
    flawed = any(each.counts(strict=False) for each in findings)
    return TaskResult(
        name=name,
        path=name,
        verdict="flawed" if flawed else "unknown" if reason else "clean",
        reason=reason,
        findings=findings,
        probes=(ProbeResult(name="noop", status="as expected"),),
        coverage=Coverage(checked=("no-op scored 0",), not_checked=(), open_leads=0, incomplete=name.endswith("7")),
    )


def question(code, name="asks/1", text="May it?", **fields):
    return finding(code, level="lead", question=Question(id=name, text=text), **fields)
