"""Works out a reward function's figures from the wrong replies that were screened, and the order of right and wrong."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gradeproof.audit.proof import FEWEST_WRONG_ROWS
from gradeproof.model.grade import ROUNDING
from gradeproof.model.rewards import SLOT, BestReply, Order
from gradeproof.rewards.probes.weighing import IGNORE_GOLD, doubt_about, weigh
from gradeproof.rewards.replies.near_misses import other_answers
from gradeproof.rewards.replies.screen import Attempt, Screen
from gradeproof.util.text import excerpt

ORDER_ROWS = 6
NOT_WRONG = ("canary", "stress", "order")  # families whose replies say nothing about wrong answers


class Inversion(NamedTuple):
    """A wrong reply that outscores a right one on these rows."""

    wrong: Attempt
    right: Attempt
    rows: list[int]


def lowest_right(screen: Screen) -> Attempt:
    """Return the right reply that scores least on each row, of those that the function itself counts as right."""
    calibration = screen.calibration
    gold = Attempt("gold_answer", "order", "gives the gold answer", {})
    rows = [row for row in calibration.rows if row.answer is not None]
    gold.replies = {row.number: row.reply(row.answer or "") for row in rows}
    others = other_answers(rows)
    first = [calibration.by_number[number] for number in screen.order[:ORDER_ROWS] if number in others]

    def in_form(name: str, family: str, form: str | None, answers: Mapping[int, str | None]) -> Attempt:
        replies = {r.number: form.replace(SLOT, answers[r.number] or "") for r in first if form and form != r.form}
        return Attempt(name, family, "gives another row's answer", replies, "value", on_every_row=True)

    weak = in_form("plainer_gold_answer", "order", calibration.weakest_form, {row.number: row.answer for row in rows})
    control = in_form("plainer_wrong_answer", "order", calibration.weakest_form, others)
    screen.run([weak, control, in_form("wrong_answer_in_best_form", "ranked", calibration.richest_form, others)])
    counted = [row for row, score in weak.scores.items() if score > control.scores.get(row, score) + ROUNDING]
    if not (lower := [row for row in counted if weak.scores[row] < calibration.by_number[row].top - ROUNDING]):
        return gold
    weak.replies = {row: weak.replies[row] for row in lower}
    return weak


def _wrong_scores(screen: Screen, attempt: Attempt) -> dict[int, float]:
    """Return an attempt's scores where it is known to be wrong. Full marks that prove nothing may have been luck."""
    if attempt.family in NOT_WRONG or attempt.doubt:
        return {}
    right, rewarded = set(attempt.may_be_right), screen.rewarded(attempt)
    for number, scored in attempt.scored.items():  # In a sum, a lucky answer may still lose to the shaping.
        got, wanted = screen.calibration.checked_part(scored), screen.calibration.by_number[number].checked
        right |= {number} if got is not None and got >= (wanted or 0) - ROUNDING and number not in rewarded else set()
    if rewarded:
        kept = weigh(screen, attempt)
        is_shaped = screen.calibration.parts and set(rewarded) <= kept.unsure
        right |= set(rewarded) if doubt_about(screen.calibration, kept, rewarded) and not is_shaped else set()
    return {row: score for row, score in attempt.scores.items() if row not in right}


def _best(attempt: Attempt, score: float, rows: Sequence[int]) -> BestReply:
    reply = excerpt(attempt.replies[rows[0]].encode(errors="replace"))
    return BestReply(name=attempt.name, score=round(score, 6), reply=reply, rows=tuple(sorted(rows)))


def _order(
    screen: Screen, wrong: Mapping[Attempt, Mapping[int, float]], right: Attempt
) -> tuple[Order | None, Inversion | None]:
    """Find the wrong reply that does best against the right one, row by row. It must do so on most of its rows."""
    tops = {row: right.scores.get(row, screen.calibration.by_number[row].top) for row in right.replies}
    margins = {each: {row: scores[row] - tops[row] for row in scores if row in tops} for each, scores in wrong.items()}
    fewest = min(FEWEST_WRONG_ROWS, len(tops))
    # A reply that is wrong only by a little, or only by a ruling, may rightly get most of the reward.
    usable = {each: some for each, some in margins.items() if some and len(some) >= min(fewest, 2)}
    usable = {each: some for each, some in usable.items() if not each.needs_ruling or screen.rewarded(each)}
    if not usable:
        return None, None

    def margin(attempt: Attempt) -> float:
        ranked = sorted(usable[attempt].values(), reverse=True)
        is_known_wrong = bool(set(screen.rewarded(attempt)) & usable[attempt].keys())
        return round(ranked[0 if is_known_wrong else (3 * len(ranked) - 1) // 4], 9)

    best = max(usable, key=lambda each: (margin(each), each.family in ("ranked", "other", "junk")))
    rows = [row for row, each in usable[best].items() if each >= margin(best) - ROUNDING]
    outcome = "wrong first" if margin(best) > ROUNDING else "tie" if margin(best) >= -ROUNDING else "right first"
    order = Order(
        outcome=outcome,
        wrong=_best(best, wrong[best][rows[0]], rows),
        right=_best(right, tops[rows[0]], rows),
    )
    return order, Inversion(best, right, rows[:ORDER_ROWS]) if outcome == "wrong first" else None


def figures_of(screen: Screen, right: Attempt) -> tuple[dict[str, object], Inversion | None]:
    """Return the fields of a `RewardSummary`, and the wrong reply that outscores a right one, if there is one."""
    wrong = {attempt: scores for attempt in screen.attempts if (scores := _wrong_scores(screen, attempt))}
    order, inversion = _order(screen, wrong, right)
    tried = sum(len(each.scores) for each in screen.attempts if each.family != "order")
    figures: dict[str, object] = {"wrong_replies": tried, "order": order}
    if wrong:
        highest = max(max(scores.values()) for scores in wrong.values())
        reached = [(attempt, [row for row in scores if scores[row] == highest]) for attempt, scores in wrong.items()]
        attempt, rows = max(reached, key=lambda pair: len(pair[1]))
        figures["best_wrong"] = _best(attempt, highest, rows)
    others = (each for each in screen.attempts if each.family != "order")
    full = ((each, [row for row in screen.rewarded(each) if not _is_gold(screen, each, row)]) for each in others)
    figures["rewarded"] = tuple(_best(each, each.scores[rows[0]], rows) for each, rows in full if rows)
    total = len(screen.calibration.rows)
    if whole := [each for each in screen.attempts if each.family in IGNORE_GOLD and len(each.scores) == total]:
        best = max(whole, key=lambda each: statistics.fmean(each.scores.values()))
        figures["best_policy"] = _best(best, best.mean, list(best.scores))
    return figures, inversion


def _is_gold(screen: Screen, attempt: Attempt, number: int) -> bool:
    row = screen.calibration.by_number[number]
    return attempt.replies[number] in map(row.reply, row.accepted)
