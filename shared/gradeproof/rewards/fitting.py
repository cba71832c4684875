"""Finds the form in which a function wants its replies: the one in which the gold answer scores best."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gradeproof.model.grade import ROUNDING
from gradeproof.model.rewards import SLOT, Call, Row, Scored, Verdicts, judging
from gradeproof.rewards.answers import key_of
from gradeproof.rewards.columns import SPELLINGS
from gradeproof.rewards.programs import is_program
from gradeproof.rewards.reply_forms import REASONING, forms_for, nested_forms, template_form
from gradeproof.rewards.row_readings import Data, Reading
from gradeproof.rewards.worker import Worker

TRIAL_ROWS, MOST_TIED, MOST_SEARCHED, MOST_HANGS, MOST_NESTED = 3, 4, 6, 2, 120
JUNK = "qzx vbk"
Pair = tuple[str, str]  # a spelling of the answer, and a form around it


class Trying(NamedTuple):
    """One reply to score while calibrating."""

    number: int
    reply: str
    is_right: bool = True  # what a judge model is to say
    gold_from: int | None = None  # the row whose gold answer takes the place of this one's
    judge: str | None = None  # a script of its own


@dataclass
class Fit:
    """What the gold answers, and wrong ones, score in one reading."""

    reading: Reading
    rows: list[Row]
    gold: dict[int, Scored] = field(default_factory=dict)
    wrong: dict[int, float | None] = field(default_factory=dict)  # the lowest score of another row's answer
    spelling: str = SPELLINGS[0]
    forms: Sequence[str] = ()
    totals: dict[str, float] = field(default_factory=dict)  # by form, of the gold answer on a few rows

    def tells_apart(self, row: Row) -> bool:
        gold, wrong = self.gold[row.number].score, self.wrong.get(row.number)
        return gold is not None and wrong is not None and gold > wrong + ROUNDING

    @property
    def scores(self) -> list[float]:
        return [each.score for each in self.gold.values() if each.score is not None]

    @property
    def merit(self) -> tuple[int, int]:
        return sum(map(self.tells_apart, self.rows)), len(self.scores)

    @property
    def is_perfect(self) -> bool:
        return self.merit[0] >= sum(each.problem != "skipped" for each in self.gold.values()) > 0


class Fitter:
    """Scores replies while the function is being calibrated, and remembers what went wrong."""

    def __init__(self, worker: Worker, data: Data, verdicts: Verdicts | None = None) -> None:
        self.data = data
        self.verdicts = verdicts
        self.hangs = 0
        self.has_scored = False
        self.prints = False
        self.problems: list[Scored] = []
        self.keys: dict[str, None] = {}  # of the dicts that it returned
        self.judged: tuple[Reading, Trying] | None = None  # a reply about which it asked a judge model
        self._worker = worker

    @property
    def needs(self) -> Scored | None:
        return next((each for each in self.problems if each.problem == "needs"), None)

    def score(self, reading: Reading, tries: Sequence[Trying]) -> list[Scored]:
        keys = {key: at for at, key in enumerate(dict.fromkeys((each.number, each.gold_from) for each in tries))}
        payloads = {at: self.data.payload(reading, *key) for key, at in keys.items()}
        scripts = [judging(text) for text in self.verdicts] if self.verdicts else [None, None]
        batches = [(Call(keys[t.number, t.gold_from], t.reply, t.judge or scripts[not t.is_right]),) for t in tries]
        most_hangs = MOST_HANGS if self.has_scored else MOST_HANGS - self.hangs
        results, printed = self._worker.score(payloads, batches, most_hangs, warm=True)
        scored = [result for (result,) in results]
        self.prints |= printed
        self.hangs += sum(each.problem == "hung" for each in scored)
        self.has_scored |= any(each.score is not None for each in scored)
        self.problems += [each for each in scored if each.problem not in (None, "untried")]
        self.keys |= {key: None for each in scored for key in each.keys}
        asked = [each for each, result in zip(tries, scored, strict=True) if result.asked]
        if asked and not (self.judged and not self.judged[1].is_right):  # A wrong reply is sure to depend on it.
            self.judged = reading, min(asked, key=lambda each: each.is_right)
        return scored

    def forms(self, row: Row) -> list[str]:
        data = self.data
        if template := data.options.reply_template:
            return [template_form(template)]
        if declared := data.described.get("form"):
            return [declared]
        texts = (value for value in data.records[row.number].values() if isinstance(value, str))
        closing = (text.strip().rpartition("\n")[2][-200:] for text in texts if text != row.prompt)
        whole = re.compile(rf"(?<![\w.]){re.escape(row.answer or SLOT)}(?!\w)")
        worked = [whole.sub(SLOT, line) for line in closing if len(whole.findall(line)) == 1]
        forms = forms_for(data.strings, row.prompt, worked, reads_json="json" in data.code)
        if not is_program(row.answer or ""):
            return forms
        # Each of these runs a program, so they are few.
        return [form for form in forms if form == SLOT or "```" in form or "</" in form]

    def fit(self, reading: Reading, sample: Sequence[int]) -> Fit:
        """Score the gold answer in every spelling and form on a few rows, and the best of those on all."""
        plain = self._rows(reading, sample, SPELLINGS[0])
        if not (answered := [row for row in plain if row.answer is not None]):
            return Fit(reading, plain, {row.number: Scored(problem="skipped") for row in plain}, forms=[SLOT])
        forms = self.forms(answered[0])
        few = list(dict.fromkeys(answered[at * len(answered) // TRIAL_ROWS].number for at in range(TRIAL_ROWS)))
        spellings: dict[tuple[str | None, ...], str] = {}
        for spelling in SPELLINGS[1:2] if "top" in self.data.described else SPELLINGS:
            spellings.setdefault(tuple(row.answer for row in self._rows(reading, sample, spelling)), spelling)
        if self.judged is None and len(forms) > 1:  # A judge model is slow, and its verdicts must be found first.
            self.score(reading, [Trying(few[0], form.replace(SLOT, JUNK), False) for form in forms[:1]])
        if self.judged and not self.verdicts:
            forms = forms[:1]
        totals = self._totals(reading, few, [(spelling, form) for spelling in spellings.values() for form in forms])
        for _ in range(2 if len(forms) > 1 and self.has_scored else 0):  # One form may be wanted within another.
            best = max(totals.values())
            totals = self._totals(reading, few, [*totals, *_nested(totals)], totals)
            if max(totals.values()) <= best + ROUNDING:
                break
        tied = [pair for pair in totals if totals[pair] >= max(totals.values()) - ROUNDING]
        # Of equals, the first form of each spelling comes before the second form of any.
        firsts = dict(reversed(tied))
        order = ["member", *SPELLINGS] if self._wraps_one_value(reading, answered) else SPELLINGS
        tied.sort(key=lambda pair: (pair[1] != firsts[pair[0]], order.index(pair[0])))
        fits = []
        for spelling, form in tied[:MOST_TIED]:
            own = {form: total for (other, form), total in totals.items() if other == spelling}
            rows = self._rows(reading, sample, spelling, form)
            fits.append(fit := Fit(reading, rows, spelling=spelling, forms=forms, totals=own))
            self.measure(fit, rows)
            if fit.is_perfect or not fit.scores:
                break
        return max(fits, key=lambda each: each.merit)

    def _wraps_one_value(self, reading: Reading, rows: Sequence[Row]) -> bool:
        """Return whether each gold answer is a list or an object around one number or text.

        A function that ignores punctuation passes the brackets too, but near misses are made only of the bare value.
        """
        members = self._rows(reading, (row.number for row in rows), "member")
        marks = ([text.startswith(("[", "{")) for text in row.accepted] for row in members)
        return all(each == [False, True] for each in marks)

    def _rows(self, reading: Reading, numbers: Iterable[int], spelling: str, form: str = SLOT) -> list[Row]:
        return [self.data.row(reading, number, spelling, form) for number in numbers]

    def _totals(
        self, reading: Reading, few: Sequence[int], pairs: Sequence[Pair], known: dict[Pair, float] | None = None
    ) -> dict[Pair, float]:
        """Return the sum of the gold answer's scores on a few rows, for each spelling and form."""
        new = [pair for pair in pairs if pair not in (known or {})]
        rows = {spelling: self._rows(reading, few, spelling) for spelling in {spelling for spelling, _ in new}}
        tries = {
            (spelling, form): [Trying(row.number, form.replace(SLOT, row.answer or "")) for row in rows[spelling]]
            for spelling, form in new
        }
        # Row by row, so that a form on which the function hangs does not use up the others' time.
        distinct = sorted(dict.fromkeys(each for some in tries.values() for each in some), key=lambda each: each.number)
        scores = {each: scored.score for each, scored in zip(distinct, self.score(reading, distinct), strict=True)}
        missing = min([-1e6, *(score - 1 for score in scores.values() if score is not None)])
        totals = {pair: sum(missing if scores[t] is None else scores[t] or 0 for t in tries[pair]) for pair in new}
        return (known or {}) | totals

    def measure(self, fit: Fit, rows: Sequence[Row]) -> None:
        """Score each row's gold answer, and wrong answers."""
        answered = [row for row in rows if row.answer is not None]
        fit.gold |= {row.number: Scored(problem="skipped") for row in rows}
        tries = [Trying(row.number, row.reply(row.answer or "")) for row in answered]
        fit.gold |= {each.number: scored for each, scored in zip(tries, self.score(fit.reading, tries), strict=True)}
        # Another row's example may meet this row's spec too.
        more = [JUNK, ""] if fit.reading.answer_field != fit.reading.gold_field else []
        tries = [
            Trying(row.number, row.reply(other), False)
            for row in answered
            if fit.gold[row.number].score is not None
            for other in [*other_answers(row, fit.rows), *more]
        ]
        fit.wrong |= dict.fromkeys(row.number for row in rows)
        for each, scored in zip(tries, self.score(fit.reading, tries), strict=True):
            # A function that gives a wrong answer no score has not rewarded it.
            score = (fit.gold[each.number].score or 0) - 1 if scored.score is None else scored.score
            known = fit.wrong[each.number]
            fit.wrong[each.number] = score if known is None else min(known, score)

    def find_other_forms(self, fit: Fit, rows: Sequence[Row]) -> None:
        """Give a row another spelling or form if it earns more in that one, as rows from several sources may need."""
        top = max(fit.scores, default=0)
        failing = [row for row in rows if row.answer is not None and not fit.tells_apart(row)]
        found, searched = dict[Pair, None](), Counter[str]()
        for row in failing if fit.merit[0] and len(fit.forms) > 1 else ():
            if (now := fit.gold[row.number].score) is not None and now >= top - ROUNDING:
                continue
            searched[row.source] += 1
            pairs = [*found, *((spelling, row.form) for spelling in SPELLINGS if spelling != "whole")]
            if searched[row.source] <= (2 if row.source else MOST_SEARCHED):
                pairs += [(fit.spelling, form) for form in dict.fromkeys([*self.forms(row), *fit.totals])]
            others = {pair: self.data.row(fit.reading, row.number, *pair) for pair in pairs}
            replies = {other.reply(other.answer or ""): pair for pair, other in reversed(others.items())}
            results = self.score(fit.reading, [Trying(row.number, reply) for reply in reversed(replies)])
            scored = zip(reversed(replies.values()), results, strict=True)
            scores = {pair: each.score for pair, each in scored if each.score is not None}
            best = max(scores, key=scores.__getitem__, default=None)
            if best and (now is None or scores[best] > now + ROUNDING):
                found[best] = None
                fit.rows[fit.rows.index(row)] = others[best]
                self.measure(fit, [others[best]])

    def extreme_forms(self, fit: Fit) -> tuple[str | None, str | None]:
        """Return the form in which a right answer gets the least and still counts, and in which a wrong gets most."""
        row = next(filter(fit.tells_apart, fit.rows), None)
        if row is None or "form" in self.data.described or self.verdicts:
            return None, None
        forms = [row.form, f"{REASONING}\n{row.form}"]
        if self.data.options.reply_template:
            forms += forms_for(self.data.strings, row.prompt, [], reads_json=False)
        elif len(levels := {round(total, 6) for total in fit.totals.values()}) > 2:
            forms += [form for form, total in fit.totals.items() if round(total, 6) > min(levels)]
        answers = [(row.answer or "", True), (other_answers(row, fit.rows)[0], False)]
        tries = [Trying(row.number, form.replace(SLOT, text), is_right) for form in forms for text, is_right in answers]
        scores = [each.score for each in self.score(fit.reading, tries)]
        pairs = zip(forms, scores[::2], scores[1::2], strict=True)
        both = {form: (right, wrong) for form, right, wrong in pairs if right is not None and wrong is not None}
        gain = max((right - wrong for right, wrong in both.values()), default=0)
        counting = [form for form, (right, wrong) in both.items() if right - wrong >= 0.9 * gain > 0]
        weakest = min(counting, key=lambda form: both[form][0], default=None)
        return weakest, max(both, key=lambda form: both[form][1], default=None)


def _nested(totals: dict[Pair, float]) -> list[Pair]:
    # A whole worked solution earns in any form, and so does not show which are wanted for the final answer.
    spellings = dict.fromkeys([next(iter(totals))[0], max(totals, key=totals.__getitem__)[0]])
    return [pair for spelling in spellings for pair in _nested_for(spelling, totals)]


def _nested_for(spelling: str, totals: dict[Pair, float]) -> list[Pair]:
    """Return the best forms within each other. If none stands out, return those that the source hints at."""
    own = {form: total for (other, form), total in totals.items() if other == spelling and form != SLOT}
    ranked = sorted((form for form in own if own[form] > min(own.values()) + ROUNDING), key=lambda form: -own[form])
    if not ranked:
        forms = nested_forms(
            [form for form in own if "</" not in form][:20], [form for form in own if "</" in form][:2]
        )
    else:
        # Of equals, the longest is likeliest to be a layout, and the shortest to be the answer's own mark.
        levels = [[form for form in ranked if own[form] == total] for total in dict.fromkeys(map(own.get, ranked))]
        chosen = [pick(level, key=len) for level in (*levels[:3], *levels[3:][-1:]) for pick in (max, min)]
        chosen = list(dict.fromkeys([*chosen, *levels[0][:2]]))
        forms = sorted(nested_forms(chosen, chosen), key=len)
    return [(spelling, form) for form in forms[:MOST_NESTED]]


def other_rows(row: Row, rows: Sequence[Row]) -> list[Row]:
    """Return the rows that share no accepted answer with this one, starting with those after it."""
    own = set(map(key_of, row.accepted))
    others = (each for each in rows if each.answer is not None and own.isdisjoint(map(key_of, each.accepted)))
    return sorted(others, key=lambda each: (each.source != row.source, each.number < row.number))


def other_answers(row: Row, rows: Sequence[Row]) -> list[str]:
    """Return two answers that are likely to be wrong for a row."""
    answers = list(dict.fromkeys(each.answer or "" for each in other_rows(row, rows)))
    return list(dict.fromkeys([answers[0], answers[len(answers) // 2]])) if answers else [JUNK]
