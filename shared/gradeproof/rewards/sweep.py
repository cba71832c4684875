"""Scores the gold answer on rows outside the sample."""

from collections.abc import Sequence
from typing import NamedTuple

from gradeproof.model.rewards import Calibration, Row
from gradeproof.rewards.calibration import Fitted, excuse, rows_like
from gradeproof.rewards.fitting import Fit, Fitter, Trying


class Swept(NamedTuple):
    scored: int
    rejected: list[tuple[Row, str | None]]  # some of the rows whose gold answer fails, each with its excuse
    more: list[int]  # the other rows that seem to fail, and were not looked into
    seconds: float


def sweep(
    fitter: Fitter, fitted: Fitted, calibration: Calibration, numbers: Sequence[int], most_examined: int
) -> Swept:
    rows = [row for row in rows_like(fitter.data, fitted, calibration.rows, numbers) if row.answer is not None]
    results = fitter.score(fitted.reading, [Trying(row.number, row.reply(row.answer or "")) for row in rows])
    pairs = [(row, each) for row, each in zip(rows, results, strict=True) if each.problem not in ("skipped", "untried")]
    # Where rows have top scores of their own, the lowest of those stands for all.
    least = min(row.top for row in calibration.rows)
    low = [row for row, each in pairs if each.score is None or each.score < least - (least - calibration.floor) / 100]
    low = [row for row in low if not fitter.needs]
    fit = Fit(fitted.reading, [*calibration.rows[:5], *low[:most_examined]], spelling=fitted.spelling)
    fit.forms = calibration.forms
    if low and most_examined:
        fitter.measure(fit, fit.rows)
        fitter.find_other_forms(fit, low[:most_examined])
    known = {row.number for row in calibration.rows}
    failing = [row for row in fit.rows if row.number not in known and not fit.tells_apart(row)]
    failing = [row for row in failing if (score := fit.gold[row.number].score) is None or score < least]
    rejected = [(row, calibration.guess or excuse(fitter, fitted.reading, row, calibration.rows)) for row in failing]
    return Swept(len(pairs), rejected, [row.number for row in low[most_examined:]], sum(r.seconds for r in results))
