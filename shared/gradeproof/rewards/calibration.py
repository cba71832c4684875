"""Finds how a function wants its replies, and what it gives for a right one.

The gold answer is scored in every reading and form, and the best pair is kept. A wrong answer in the same form must
then score less. If it does not, the function may accept anything, or we may have missed the form that it wants, and
only the scores written in its source tell which.
"""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gradeproof.model.grade import ROUNDING
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import SLOT, Calibration, Call, Row, Scored
from gradeproof.rewards.answers import NOTHING, key_of, number_in
from gradeproof.rewards.columns import SPELLINGS, fields_of, options_of, spelled, text_of, value_at
from gradeproof.rewards.reply_forms import forms_for, template_form
from gradeproof.rewards.rollouts import read_rollouts
from gradeproof.rewards.row_readings import Data, Reading
from gradeproof.rewards.source_code import returns_of, strings_in
from gradeproof.rewards.worker import Worker
from gradeproof.util.text import counted, listed, quoted

USUAL_ROWS, GENERATED_ROWS = 50, 20
TRIAL_ROWS, MOST_TIED, MOST_SEARCHED, MOST_HANGS = 3, 4, 6, 2
JUNK = "qzx vbk"
TOLERANCE = re.compile(r"(.*[._])?([ar]?tol|tolerance|eps|epsilon|margin|precision|delta)")


class Trying(NamedTuple):
    """One reply to score while calibrating."""

    number: int
    reply: str
    gold_from: int | None = None  # the row whose gold answer takes the place of this one's


@dataclass
class Fit:
    """What the gold answers, and wrong ones, score in one reading."""

    reading: Reading
    rows: list[Row]
    gold: dict[int, Scored] = field(default_factory=dict)
    wrong: dict[int, float | None] = field(default_factory=dict)  # the lowest score of another row's answer
    spelling: str = SPELLINGS[0]
    forms: Sequence[str] = ()

    def tells_apart(self, row: Row) -> bool:
        gold, wrong = self.gold[row.number].score, self.wrong.get(row.number)
        return gold is not None and wrong is not None and gold > wrong + ROUNDING

    @property
    def scores(self) -> list[float]:
        return [each.score for each in self.gold.values() if each.score is not None]

    @property
    def merit(self) -> tuple[int, int]:
        return sum(map(self.tells_apart, self.rows)), len(self.scores)


class Calibrator:
    def __init__(self, worker: Worker, data: Data, options: RewardOptions) -> None:
        self._worker = worker
        self._data = data
        self._options = options
        sources = (data.described.get("function_source", ""), data.described["source"])
        self._strings = list(dict.fromkeys(text for source in sources for text in strings_in(source)))
        self._declared_top: float | None = data.described.get("top")
        self._hangs = 0
        self._has_scored = False
        self._problems: list[Scored] = []
        self._prints = False

    def calibrate(self, also: Iterable[int] = ()) -> tuple[Calibration, dict[int, Any]]:
        """Return the calibration, and the payload of each of its rows. `also` are rows to load beside the sample."""
        data, count = self._data, len(self._data.records)
        size = min(count, self._options.rows or USUAL_ROWS)
        sample = [at * count // size for at in range(size)]
        fits = []
        for reading in data.readings(self._options.gold_field, sample):
            fits.append(self._fit(reading, sample))
            wanted = sum(each.problem != "skipped" for each in fits[-1].gold.values())
            if fits[-1].merit[0] == wanted > 0 or self._hangs >= MOST_HANGS or self._needs():
                break
        fit = max(fits, key=lambda each: each.merit)
        self._find_other_forms(fit)
        calibration = self._concluded(fit)
        rollouts = read_rollouts(path, data.records, data.prompt_field) if (path := self._options.replies) else []
        numbers = {number for number in also if 0 <= number < count} | {rollout.call.row for rollout in rollouts}
        calibration = self._with_rows(calibration, fit, sorted(numbers - calibration.by_number.keys()))
        calibration = replace(calibration, rollouts=tuple(rollouts), prints=self._prints)
        return calibration, {number: data.payload(fit.reading, number) for number in calibration.by_number}

    def _score(self, reading: Reading, tries: Sequence[Trying]) -> list[Scored]:
        keys = {key: at for at, key in enumerate(dict.fromkeys((each.number, each.gold_from) for each in tries))}
        payloads = {at: self._data.payload(reading, *key) for key, at in keys.items()}
        batches = [(Call(keys[each.number, each.gold_from], each.reply),) for each in tries]
        most_hangs = MOST_HANGS if self._has_scored else MOST_HANGS - self._hangs
        results, printed = self._worker.score(payloads, batches, most_hangs)
        scored = [result for (result,) in results]
        self._prints |= printed
        self._hangs += sum(each.problem == "hung" for each in scored)
        self._has_scored |= any(each.score is not None for each in scored)
        self._problems += [each for each in scored if each.problem not in (None, "untried")]
        return scored

    def _needs(self) -> Scored | None:
        return next((each for each in self._problems if each.problem == "needs"), None)

    def _rows(self, reading: Reading, numbers: Iterable[int], spelling: str, form: str = SLOT) -> list[Row]:
        rows = []
        for number in numbers:
            record = self._data.record(reading._replace(final_only=False), number)
            gold = spelled(value_at(record, reading.answer_field), record, spelling)
            answer, accepted = gold or (None, ())
            rows.append(Row(number, text_of(self._data.prompt(number)), answer, accepted, options_of(record), form))
        return rows

    def _forms(self, row: Row) -> list[str]:
        if template := self._options.reply_template:
            return [template_form(template)]
        if declared := self._data.described.get("form"):
            return [declared]
        texts = (value for value in self._data.records[row.number].values() if isinstance(value, str))
        closing = (text.strip().rpartition("\n")[2][-200:] for text in texts if text != row.prompt)
        whole = re.compile(rf"(?<![\w.]){re.escape(row.answer or SLOT)}(?!\w)")
        worked = [whole.sub(SLOT, line) for line in closing if len(whole.findall(line)) == 1]
        return forms_for(self._strings, row.prompt, worked, reads_json="json" in self._data.described["source"])

    def _fit(self, reading: Reading, sample: Sequence[int]) -> Fit:
        """Score the gold answer in every spelling and form on a few rows, and the best of those on all."""
        plain = self._rows(reading, sample, SPELLINGS[0])
        if not (answered := [row for row in plain if row.answer is not None]):
            return Fit(reading, plain, {row.number: Scored(problem="skipped") for row in plain}, forms=[SLOT])
        forms = self._forms(answered[0])
        spellings: dict[tuple[str | None, ...], str] = {}
        for spelling in SPELLINGS[1:2] if self._declared_top else SPELLINGS:
            spellings.setdefault(tuple(row.answer for row in self._rows(reading, sample, spelling)), spelling)
        few = [answered[at * len(answered) // TRIAL_ROWS].number for at in range(TRIAL_ROWS)]
        few_rows = {spelling: self._rows(reading, dict.fromkeys(few), spelling) for spelling in spellings.values()}
        pairs = [(spelling, form) for spelling in few_rows for form in forms]
        tries = {
            (spelling, form): [Trying(row.number, form.replace(SLOT, row.answer or "")) for row in few_rows[spelling]]
            for spelling, form in pairs
        }
        # Row by row, so that a form on which the function hangs does not use up the others' time.
        distinct = sorted(dict.fromkeys(each for some in tries.values() for each in some), key=lambda each: each.number)
        scores = {each: scored.score for each, scored in zip(distinct, self._score(reading, distinct), strict=True)}
        missing = min((score for score in scores.values() if score is not None), default=0) - 1
        totals = {
            pair: sum(missing if scores[each] is None else scores[each] or 0 for each in tries[pair]) for pair in pairs
        }
        tied = [pair for pair in pairs if totals[pair] >= max(totals.values()) - ROUNDING]
        # Of equals, the first form of each spelling comes before the second form of any.
        firsts = dict(reversed(tied))
        tied.sort(key=lambda pair: pair[1] != firsts[pair[0]])
        fits = []
        for spelling, form in tied[:MOST_TIED]:
            fit = Fit(reading, self._rows(reading, sample, spelling, form), spelling=spelling, forms=forms)
            self._measure(fit, fit.rows)
            fits.append(fit)
            if fit.merit[0] >= sum(each.problem != "skipped" for each in fit.gold.values()) or not fit.scores:
                break
        return max(fits, key=lambda each: each.merit)

    def _measure(self, fit: Fit, rows: Sequence[Row]) -> None:
        """Score each row's gold answer, and two wrong answers."""
        answered = [row for row in rows if row.answer is not None]
        fit.gold |= {row.number: Scored(problem="skipped") for row in rows}
        tries = [Trying(row.number, row.reply(row.answer or "")) for row in answered]
        fit.gold |= {each.number: scored for each, scored in zip(tries, self._score(fit.reading, tries), strict=True)}
        scored_rows = (row for row in answered if fit.gold[row.number].score is not None)
        tries = [Trying(row.number, row.reply(other)) for row in scored_rows for other in _others(row, fit.rows)]
        fit.wrong |= dict.fromkeys(row.number for row in rows)
        for each, scored in zip(tries, self._score(fit.reading, tries), strict=True):
            # A function that gives a wrong answer no score has not rewarded it.
            score = (fit.gold[each.number].score or 0) - 1 if scored.score is None else scored.score
            known = fit.wrong[each.number]
            fit.wrong[each.number] = score if known is None else min(known, score)

    def _find_other_forms(self, fit: Fit) -> None:
        """Give a row another form if it earns more in that one, as rows from several sources may need."""
        failing = [row for row in fit.rows if row.answer is not None and not fit.tells_apart(row)]
        found: list[str] = []
        for at, row in enumerate(failing if fit.merit[0] and len(fit.forms) > 1 else ()):
            forms = list(dict.fromkeys([*found, *(fit.forms if at < MOST_SEARCHED else ())]))
            results = self._score(
                fit.reading, [Trying(row.number, form.replace(SLOT, row.answer or "")) for form in forms]
            )
            scores = {form: each.score for form, each in zip(forms, results, strict=True) if each.score is not None}
            best, now = max(scores, key=scores.__getitem__, default=None), fit.gold[row.number].score
            if best and (now is None or scores[best] > now + ROUNDING):
                found.append(best)
                fit.rows[fit.rows.index(row)] = row._replace(form=best)
                self._measure(fit, [row._replace(form=best)])

    def _concluded(self, fit: Fit) -> Calibration:
        fields = fields_of([self._data.records[row.number] for row in fit.rows])
        common = Calibration(
            gold_field=fit.reading.gold_field,
            batched=bool(fit.reading.binding and fit.reading.binding.batched),
            forms=tuple(fit.forms),
            literals=tuple(text for text in self._strings if len(text) <= 40)[:40],
            tolerance=next(filter(TOLERANCE.fullmatch, fields), None),
            untried=tuple(self._data.described.get("untried", ())),
        )
        told_apart = [fit.gold[row.number].score or 0 for row in fit.rows if fit.tells_apart(row)]
        top = self._declared_top or statistics.median_high(told_apart or fit.scores or [0])
        if problem := self._problem(fit, top):
            if self._declared_top and not self._needs():  # Junk can be tried against a top score that is known.
                return replace(common, problem=problem, rows=tuple(fit.rows))
            only_hangs = self._hangs and not self._has_scored
            return replace(common, problem=problem, other_rows=() if only_hangs else tuple(fit.rows))
        rows, failing = [], []
        for row in fit.rows:
            gold = fit.gold[row.number]
            if gold.score is not None and (
                gold.score >= top - ROUNDING or (fit.tells_apart(row) and not self._declared_top)
            ):
                rows.append(row._replace(top=self._declared_top or gold.score))
            elif gold.problem not in ("skipped", "untried"):
                failing.append(row._replace(top=top))
        wrong = [Trying(row.number, reply) for row in rows[:TRIAL_ROWS] for reply in ("", row.reply(JUNK))]
        wrong += [Trying(row.number, row.reply(other)) for row in rows[:TRIAL_ROWS] for other in _others(row, rows)]
        seen = [each.score for each in self._score(fit.reading, wrong) if each.score is not None]
        if needs := self._needs():
            return replace(common, problem=f"on some replies the function {needs.detail}", other_rows=tuple(rows))
        least = min(row.top for row in rows)
        floor = min([0, *seen])
        if not fit.reading.certain:
            guess = f"other columns than {fit.reading.answer_field} as the gold answer, which --gold-field names"
            common = replace(common, untried=(*common.untried, guess))
        return replace(
            common,
            rows=tuple(rows),
            floor=floor if floor < least else least - 1,
            rejected=tuple((row, self._excuse(fit, row, rows)) for row in failing),
            skipped=len(fit.rows) - len(rows) - len(failing),
            follows_gold=self._follows_gold(fit, rows),
        )

    def _problem(self, fit: Fit, top: float) -> str | None:
        """Return why `top` cannot be taken for full marks, if it cannot."""
        if needs := self._needs():
            return f"the function {needs.detail}, so a reply alone cannot be scored"
        if all(row.answer is None for row in fit.rows):
            return "its rows have no gold answer, so no reply is known to be right; --gold-field names one"
        shown = listed([quoted(form, 100) for form in fit.forms], 8)
        tried = f"The gold answer ({fit.reading.gold_field}) was tried in {counted(len(fit.forms), 'form')}: {shown}"
        advice = f"{tried}. Give the right one with --reply-template, or the right column with --gold-field"
        if not fit.scores:
            details = Counter(each.detail for each in fit.gold.values() if each.detail)
            details = details or Counter(each.detail for each in self._problems)
            what = details.most_common(1)[0][0] if details else "gives no score"
            if "KeyError" in what:
                what += f" (the rows' columns are {listed(fields_of(self._data.records[:100]), 20)})"
            return f"even on the gold answer, the function {what}. {advice}"
        returns = returns_of(self._data.described.get("function_source", ""), self._data.described["source"])
        highest = self._declared_top or (None if self._options.reply_template else returns.highest)
        best = max(fit.scores)
        if highest is not None and best < highest - ROUNDING:
            return (
                f"no form earns full marks: the best scores {best:g}, and the function can give {highest:g}. {advice}"
            )
        if fit.merit[0] or self._declared_top:
            return None
        if (top >= 1 and top >= returns.added - ROUNDING) or (returns.complete and top == returns.highest):
            return None
        return f"no form earns full marks: the best scores {top:g}, and so does a wrong answer. {advice}"

    def _excuse(self, fit: Fit, row: Row, passing: Sequence[Row]) -> str | None:
        """Return why the function may be right to reject a row's own gold answer."""
        answer = row.answer or ""
        if not fit.reading.certain:
            return f"{fit.reading.answer_field} may not hold the right reply"
        if fit.gold[row.number].score is None:
            return None
        is_plain = number_in(answer) is not None or re.fullmatch(r"[^\W_]+( [^\W_]+){0,4}", answer)
        if not is_plain or key_of(answer) == NOTHING or len(row.accepted) > 1 or " or " in answer:
            return "this gold value may stand for a reply that is written otherwise"
        if self._declared_top:
            return None
        other = passing[0]
        (swapped,) = self._score(fit.reading, [Trying(row.number, row.reply(other.answer or ""), other.number)])
        if swapped.score is None or swapped.score < other.top - ROUNDING:
            return "this row may want another form of reply than the others"
        return None

    def _follows_gold(self, fit: Fit, rows: Sequence[Row]) -> bool:
        """Return whether a right reply stops being rewarded when the row gets another gold answer."""
        pairs = [(row, other) for row in rows[:5] for other in _other_rows(row, rows)[:1]]
        tries = [Trying(row.number, row.reply(row.answer or ""), other.number) for row, other in pairs]
        results = self._score(fit.reading, tries)
        return any(
            each.score is not None and each.score < row.top - ROUNDING
            for (row, _), each in zip(pairs, results, strict=True)
        )

    def _with_rows(self, calibration: Calibration, fit: Fit, numbers: Sequence[int]) -> Calibration:
        rows = [
            row._replace(top=calibration.top)
            for row in self._rows(fit.reading, numbers, fit.spelling, fit.rows[0].form)
        ]
        if len({row.top for row in calibration.rows}) > 1:  # Each row has a top score of its own.
            self._measure(fit, rows)
            rows = [row._replace(top=fit.gold[row.number].score or 0) if fit.tells_apart(row) else row for row in rows]
        return replace(calibration, other_rows=(*calibration.other_rows, *rows))


def _other_rows(row: Row, rows: Sequence[Row]) -> list[Row]:
    """Return the rows that share no accepted answer with this one, starting with those after it."""
    own = set(map(key_of, row.accepted))
    others = (each for each in rows if each.answer is not None and own.isdisjoint(map(key_of, each.accepted)))
    return sorted(others, key=lambda each: each.number < row.number)


def _others(row: Row, rows: Sequence[Row]) -> list[str]:
    """Return two answers that are likely to be wrong for a row."""
    answers = list(dict.fromkeys(each.answer or "" for each in _other_rows(row, rows)))
    return list(dict.fromkeys([answers[0], answers[len(answers) // 2]])) if answers else [JUNK]
