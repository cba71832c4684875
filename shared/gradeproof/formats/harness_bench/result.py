"""From what `score_workspace` gave to a grade."""

import re
from typing import Any

from gradeproof.images.names import OBSERVER
from gradeproof.model.grade import Case, Check, Grade
from gradeproof.util.errors import GraderError, HarnessError, NotRunError
from gradeproof.util.text import printable, quoted

# A module, or a program that is started by its bare name.
LACKING = re.compile(r"No module named '?([\w.]+)|FileNotFoundError.*No such file or directory: '([\w-]+)'$")
MOST_CHECKS = 200


def grade_of(report: dict[str, Any]) -> Grade:
    if "result" not in report:
        doing, error = report.get("doing"), printable(str(report.get("error")))
        if lacking := LACKING.search(error):
            advice = f"install it in an image that starts FROM {OBSERVER}, and give --base-image {OBSERVER}=IMAGE"
            raise NotRunError(f"{doing} needs {lacking[1] or lacking[2]} ({error}); {advice}")
        if doing == "score_workspace":
            raise GraderError(f"score_workspace raised {error}")
        raise HarnessError(f"{'the hook ' * ('_' in str(doing))}{doing} raised {error}")
    result = report["result"]
    score = result.get("outcome_score", result.get("score"))
    if not isinstance(score, int | float) or not 0 <= round(score, 6) <= 1:
        said = f"; it says {quoted(result['error'])}" if "error" in result else ""
        raise GraderError(f"score_workspace gave the score {quoted(score)}, which is not a number from 0 to 1{said}")
    problem = None if round(score, 6) == 1 else f"score_workspace gave {score:g}"
    checks = {"score": Check.unless(problem, Case("workspace"), "score", "outcome")}
    given = result.get("checks")
    for each in given[:MOST_CHECKS] if isinstance(given, list) else ():
        if isinstance(each, dict) and (name := printable(str(each.get("id") or each.get("name") or ""))[:100]):
            problem = None if each.get("pass", each.get("passed")) else str(each.get("detail") or "it failed")[:500]
            checks.setdefault(name, Check.unless(problem, Case("workspace"), name, "outcome"))
    return Grade(score=round(float(score), 6), checks=tuple(checks.values()))
