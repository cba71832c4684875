"""Finds what a function gives for a right reply, what kind of function it is, and what had to be guessed about it.

A wrong answer must score less than the gold answer in the same form. If it does not, the function may accept anything,
check a spec, see only the reply, or want a form that we missed.
"""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gradeproof.model.grade import ROUNDING
from gradeproof.model.rewards import CANARY, SLOT, Calibration, Fault, Row
from gradeproof.rewards import diagnosis, examples
from gradeproof.rewards.answers import NOTHING, key_of, number_in
from gradeproof.rewards.columns import GOLD, SEPARATORS, fields_of, final_answer, functions_named, value_at
from gradeproof.rewards.fitting import JUNK, MOST_HANGS, TRIAL_ROWS, Fit, Fitter, Trying, other_answers, other_rows
from gradeproof.rewards.programs import code_in, functions_in, is_program, reply_with
from gradeproof.rewards.rollouts import read_rollouts
from gradeproof.rewards.row_readings import Data, Reading
from gradeproof.rewards.source_code import Returns, returns_of, sought_in
from gradeproof.rewards.verdicts import find_verdicts
from gradeproof.rewards.worker import Worker
from gradeproof.util.errors import UsageError
from gradeproof.util.text import has_word, listed

USUAL_ROWS, GENERATED_ROWS, SLOW_ROWS = 50, 20, 12
TOLERANCE = re.compile(r"(.*[._])?([ar]?tol|tolerance|eps|epsilon|margin|precision|delta)")
EVALUATES = re.compile(r"\b(?:eval|exec|sympify|parse_expr|system|Popen)\(")
TOUCH = f"open({CANARY!r}, 'w').close()\n"
SHAPING = (
    "the function sees only the reply, so it is a shaping reward and no reply is right or wrong for it; audit it "
    "with --sum, beside the function that checks the answer"
)


class Fitted(NamedTuple):
    """What is needed to reply to a row that is not in the sample."""

    reading: Reading
    spelling: str


class Calibrator:
    def __init__(self, worker: Worker, data: Data) -> None:
        self._data = data
        self._fitter = Fitter(worker, data)
        self._declared_top: float | None = data.described.get("top")
        is_alone = len(data.parts) == 1
        self._returns = returns_of(data.parts[0]["function_source"], data.code) if is_alone else Returns()

    def calibrate(self, also: Iterable[int] = ()) -> tuple[Calibration, Fitted, dict[int, Any]]:
        """Return the calibration, and the payload of each of its rows. `also` are rows to load beside the sample."""
        data, fitter = self._data, self._fitter
        fit = self._best_fit(self._sample())
        if fitter.judged and not fitter.needs:
            fitter.verdicts = find_verdicts(fitter)
            fit = self._best_fit(self._sample()) if fitter.verdicts else fit
            if fitter.verdicts and not fit.merit[0]:
                fit = examples.for_a_judge(fitter, fit.reading)
        calibration, fit = self._concluded(fit)
        rollouts = read_rollouts(path, data.records, data.prompt_field) if (path := data.options.replies) else []
        numbers = {number for number in also if 0 <= number < len(data.records)}
        numbers |= {rollout.call.row for rollout in rollouts}
        calibration = self._with_rows(calibration, fit, sorted(numbers - calibration.by_number.keys()))
        calibration = replace(calibration, rollouts=tuple(rollouts), prints=fitter.prints)
        payloads = {number: data.payload(fit.reading, number) for number in calibration.by_number}
        return calibration, Fitted(fit.reading, fit.spelling), payloads

    def _sample(self) -> list[int]:
        """Choose the rows. They are fewer if each reply runs a program or asks a judge."""
        texts = (value for value in self._data.records[0].values() if isinstance(value, str))
        is_slow = self._fitter.verdicts or any(map(is_program, texts))
        return self._data.sample(self._data.options.rows or (SLOW_ROWS if is_slow else USUAL_ROWS))

    def _best_fit(self, sample: Sequence[int]) -> Fit:
        fitter, fits = self._fitter, list[Fit]()
        for reading in self._data.readings(sample):
            fits.append(fit := fitter.fit(reading, sample))
            if all(row.answer is None for row in fit.rows):  # It may still ask a judge, or crash.
                fitter.score(reading, [Trying(sample[0], JUNK, False)])
            if reading.key and fitter.keys and not fit.scores:
                raise UsageError(f"the function returns no score {reading.key}; give one of {listed([*fitter.keys])}")
            if not (fit.merit[0] or reading.key or self._data.described.get("key")):
                others = (fitter.fit(reading._replace(key=key), sample) for key in list(fitter.keys)[1:8])
                fits += [next((other for other in others if other.merit[0]), fit)]
            is_stuck = fitter.hangs >= MOST_HANGS or fitter.needs or (fitter.judged and not fitter.verdicts)
            if 2 * fits[-1].merit[0] > len(fits[-1].scores) > len(sample) / 2 or fits[-1].is_perfect or is_stuck:
                break
        # If none tells right from wrong, the first stands: the others were only tried in case it was mistaken.
        return max(fits, key=lambda each: (each.merit[0], bool(each.scores)))

    def _common(self, fit: Fit) -> Calibration:
        data, reading = self._data, fit.reading
        called = " and ".join(dict.fromkeys(binding.words(reading.gold_field) for binding in reading.bindings))
        called = called or data.described.get("called", "as reasoning-gym does: score_answer")
        untried = list(data.left_out())
        if len(keys := list(self._fitter.keys)) > 1 and not data.options.score_key:
            key = reading.key or data.described.get("key") or keys[0]
            called += f"; its score is {key}"
            untried.append(f"the scores {listed([each for each in keys if each != key])}, which --score-key selects")
        sought = [text for source in data.described["sources"] for text in sought_in(source) if 0 < len(text) < 20]
        return Calibration(
            gold_field=reading.gold_field,
            called=called,
            batched=bool(reading.bindings) and all(binding.batched for binding in reading.bindings),
            forms=tuple(fit.forms),
            literals=tuple(text for text in data.strings if len(text) <= 40)[:40],
            triggers=tuple(dict.fromkeys(sought))[:60] if EVALUATES.search(data.code) else (),
            tolerance=next(filter(TOLERANCE.fullmatch, fields_of([data.records[r.number] for r in fit.rows])), None),
            separator=SEPARATORS.get(fit.spelling),
            verdicts=self._fitter.verdicts,
            parts=tuple(part.name for part in data.subject.parts),
            shaping=frozenset(self._shaping(reading)),
            total_rows=len(data.records),
            untried=tuple(untried),
        )

    def _shaping(self, reading: Reading) -> Iterator[int]:
        """Yield the position of each function that sees nothing but the reply."""
        for at, (part, binding) in enumerate(zip(self._data.parts, reading.bindings, strict=True)):
            # A function that is the whole reward and takes the gold answer is meant to check it, even if it does not.
            names = {each.name for each in binding.parameters}
            is_meant_to = len(reading.bindings) == 1 and names & {binding.gold, reading.gold_field}
            if not (binding.inputs(part["function_source"]) - {"data_source"} or is_meant_to):
                yield at

    def _concluded(self, fit: Fit) -> tuple[Calibration, Fit]:
        fitter, common = self._fitter, self._common(fit)

        def unusable(problem: str, fault: Fault | None = None, rows: Sequence[Row] = ()) -> tuple[Calibration, Fit]:
            only_hangs = fitter.hangs and not fitter.has_scored
            return replace(
                common, problem=problem, fault=fault, other_rows=() if only_hangs else (*fit.rows, *rows)
            ), fit

        if needs := fitter.needs:
            return unusable(f"the function {needs.detail}, so a reply alone cannot be scored")
        if fitter.judged and not fitter.verdicts:
            return unusable("no verdict that its judge model gave changed the score; give two with --verdict")
        is_answered = any(row.answer is not None for row in fit.rows)
        if is_answered and not fit.scores and not self._declared_top:
            crash = f"even on the gold answer, the function {diagnosis.commonest_problem(fitter, fit)}"
            return unusable(f"{crash}. {diagnosis.advice(fit)}", diagnosis.crash(fitter, fit))
        if self._data.parts and len(common.shaping) == len(self._data.parts) and not fitter.verdicts:
            return unusable(SHAPING)
        never_rewards = not self._declared_top and (not fit.merit[0] or self._needs_whole_solution(fit))
        if never_rewards and (mismatch := diagnosis.mismatch(fitter, fit)):
            return unusable("the function rewards no right answer", mismatch[0], [mismatch[1]])
        if not (self._declared_top or fit.merit[0]):
            if unsolved := self._unsolved_programs(fit):
                lack = "its rows have no solution, so no reply is known to be right; --example-field names one"
                if any(is_program(code_in(row.answer or "")) for row in fit.rows):
                    lack = f"no row's solution gets full marks. {diagnosis.advice(fit)}"
                return replace(common, problem=lack, rows=unsolved, runs_programs=True, follows_gold=True), fit
            fit = self._searched(fit) or fit
            common = self._common(fit)
        fitter.find_other_forms(fit, fit.rows)
        told_apart = [fit.gold[row.number].score or 0 for row in fit.rows if fit.tells_apart(row)]
        top = self._declared_top or statistics.median_high(told_apart or fit.scores or [0])
        if problem := self._problem(fit, top):
            if self._declared_top:  # Junk can be tried against a top score that is known.
                return replace(common, problem=problem, rows=tuple(fit.rows)), fit
            is_silent = not (fit.merit[0] or self._is_spec(fit))
            return unusable(problem, diagnosis.never_rewarded(fitter, fit) if is_silent else None)
        return self._with_scale(common, fit, top), fit

    def _needs_whole_solution(self, fit: Fit) -> bool:
        """Return whether the function rewards a worked solution only word for word, which no model could write."""
        worked = (row for row in fit.rows if row.answer and final_answer(row.answer) != row.answer)
        return fit.spelling == "whole" and any(
            "\n" in (row.answer or "") or "####" in (row.answer or "") for row in worked
        )

    def _is_spec(self, fit: Fit) -> bool:
        """Return whether the function seems to check a reply against something that is no answer."""
        reading = fit.reading
        gold = value_at(self._data.record(reading, fit.rows[0].number), reading.gold_field or "")
        is_object = isinstance(gold, dict) or (isinstance(gold, str) and gold.lstrip("[").startswith("{"))
        return not reading.is_named or is_object or self._is_in_prompt(fit) or bool(self._data.spec_read(reading))

    def _searched(self, fit: Fit) -> Fit | None:
        """Return a fit with right replies that were found by search, unless the rows' own get the best score."""
        if not self._is_spec(fit) or (
            fit.reading.answer_field != fit.reading.gold_field and max(fit.scores or [0]) >= 1
        ):
            return None
        return examples.with_examples(self._fitter, fit)

    def _is_in_prompt(self, fit: Fit) -> bool:
        """Return whether each prompt gives its own gold value and no other row's, as it would a word or a limit."""
        if self._data.options.gold_field or self._declared_top or not fit.reading.gold_field:
            return False
        values = [value_at(self._data.records[row.number], fit.reading.gold_field) for row in fit.rows]
        words = [list(map(str, value if isinstance(value, list) else [value])) for value in values]
        prompts = [row.prompt.casefold() for row in fit.rows]

        def gives(prompt: str, some: list[str]) -> bool:
            return all(len(word) < 200 and has_word(prompt, word.casefold()) for word in some)

        others = [
            next((other for other in (*words[at:], *words) if other != own), None) for at, own in enumerate(words)
        ]
        offers_others = sum(bool(other and gives(prompt, other)) for prompt, other in zip(prompts, others, strict=True))
        return sum(map(gives, prompts, words)) >= 0.9 * len(words) and offers_others < len(words) / 2

    def _unsolved_programs(self, fit: Fit) -> tuple[Row, ...]:
        """Return the rows, with the form in which the function runs a reply, if it does and they have no solution."""
        if max(fit.scores or [0]) >= 1:
            return ()
        rows = [row._replace(answer=None, accepted=()) for row in fit.rows[:: len(fit.rows) // SLOW_ROWS + 1]]
        rows = [self._with_functions(row) for row in rows]
        code = f"import os\n{TOUCH}" + "".join(f"def {name}(*arguments): pass\n" for name in rows[0].functions)
        forms = self._fitter.forms(rows[0]._replace(answer=code))
        results = self._fitter.score(fit.reading, [Trying(rows[0].number, form.replace(SLOT, code)) for form in forms])
        form = next((form for form, each in zip(forms, results, strict=True) if each.executed), None)
        return tuple(row._replace(form=form, top=self._returns.highest or 1) for row in rows) if form else ()

    def _with_functions(self, row: Row) -> Row:
        record = self._data.records[row.number]
        own = functions_in(row.answer or "", f"{row.prompt}\n{record}".replace("\\n", "\n"))
        return row._replace(functions=tuple(dict.fromkeys([*functions_named(record), *own])))

    def _runs_programs(self, fit: Fit, row: Row) -> bool:
        """Return whether the function runs a reply: it creates a file, or a line that raises makes it fail."""
        if self._fitter.verdicts or not is_program(code := code_in(row.answer or "")):
            return False
        indent = code[: len(code) - len(code.lstrip(" \t"))]
        replies = (reply_with(row, f"{indent}{line}{code}") for line in (TOUCH, "1 / 1\n", "1 / 0\n"))
        touched, harmless, raising = self._fitter.score(fit.reading, [Trying(row.number, reply) for reply in replies])
        return bool(touched.executed) or (harmless.score or 0) > (raising.score or 0) + ROUNDING

    def _with_scale(self, common: Calibration, fit: Fit, top: float) -> Calibration:
        rows, failing = [], []
        for row in fit.rows:
            gold = fit.gold[row.number]
            if gold.score is not None and (
                gold.score >= top - ROUNDING or (fit.tells_apart(row) and not self._declared_top)
            ):
                rows.append(row._replace(top=self._declared_top or gold.score, checked=common.checked_part(gold)))
            elif gold.problem not in ("skipped", "untried"):
                failing.append(row._replace(top=top))
        wrong = [(row, reply) for row in rows[:TRIAL_ROWS] for reply in ("", row.reply(JUNK))]
        wrong += [(row, row.reply(other)) for row in rows[:TRIAL_ROWS] for other in other_answers(row, rows)]
        results = self._fitter.score(fit.reading, [Trying(row.number, reply, False) for row, reply in wrong])
        if needs := self._fitter.needs:
            return replace(common, problem=f"on some replies the function {needs.detail}", other_rows=tuple(rows))
        floor, least = min([0, *(each.score for each in results if each.score is not None)]), min(r.top for r in rows)
        weakest, richest = self._fitter.extreme_forms(fit)
        runs_programs, follows_gold = self._runs_programs(fit, rows[0]), self._follows_gold(fit, rows)
        guess = None if runs_programs else self._guess(fit, follows_gold)
        rejected = tuple((row, guess or excuse(self._fitter, fit.reading, row, rows)) for row in failing)
        excused = sum(bool(why) for _, why in rejected)
        problem = None
        if excused > len(rows) and not self._declared_top:
            problem = (
                f"the gold answer gets full marks on only {len(rows)} of {len(fit.rows)} rows. {diagnosis.advice(fit)}"
            )
        return replace(
            common,
            problem=problem,
            rows=tuple(map(self._with_functions, rows) if runs_programs else rows),
            floor=floor if floor < least else least - 1,
            rejected=rejected,
            skipped=len(fit.rows) - len(rows) - len(failing),
            follows_gold=follows_gold or runs_programs or bool(self._fitter.verdicts),
            runs_programs=runs_programs,
            guess=guess,
            weakest_form=weakest,
            richest_form=richest,
        )

    def _guess(self, fit: Fit, follows_gold: bool) -> str | None:
        """Return why a reply that differs from the gold answer is not known to be wrong, if it is not."""
        data, reading = self._data, fit.reading
        if self._declared_top or self._fitter.verdicts:
            return None
        if reading.answer_field != reading.gold_field and not (follows_gold and self._is_final_of(fit)):
            return "the rows hold a spec, which other replies than the example may meet"
        if not reading.is_named:
            return f"{reading.gold_field} was taken for the gold answer, and may be a spec; --gold-field names one"
        if self._is_in_prompt(fit):
            return f"each prompt has its own {reading.gold_field}, which may be a spec; if not, give --gold-field"
        if not follows_gold and (spec := data.spec_read(reading)):
            return f"the function checks a reply against {listed(spec)}, so the task may have many right answers"
        for part, binding in zip(data.parts, reading.bindings, strict=True):
            is_unread = not binding.inputs(part["function_source"]) - {"data_source"} and len(data.parts) == 1
            if binding.trainer in ("trl", "verl") and is_unread and len(set(fit.totals.values())) > 1:
                return "the function never reads the gold answer, so it may be a shaping reward"
            if binding.trainer == "plain" and len(self._fitter.keys) > 1 and not data.options.score_key:
                return "it returns several scores; --score-key names the one that counts"
        if not fit.merit[0] and any(self._is_open(reading, at) for at in range(len(data.parts))):
            return "its parameters do not tell how it is called, and it tells no right reply from a wrong one"
        if not fit.merit[0] and len(self._fitter.keys) > 1 and not data.options.score_key:
            return "it returns several scores; --score-key names the one that counts"
        return None

    def _is_open(self, reading: Reading, at: int) -> bool:
        """Return whether a plain function's names leave open which parameter takes the reply, or in what shape."""
        binding = reading.bindings[at]
        is_named = binding.gold is None or binding.gold in GOLD
        return binding.trainer == "plain" and (binding.shape != "text" or not is_named)

    def _is_final_of(self, fit: Fit) -> bool:
        """Return whether each example only ends in the gold answer, as a worked solution does."""
        golds = (value_at(self._data.records[row.number], fit.reading.gold_field or "") for row in fit.rows)
        return all(
            key_of(str(final_answer(g))) in map(key_of, row.accepted) for g, row in zip(golds, fit.rows, strict=True)
        )

    def _problem(self, fit: Fit, top: float) -> str | None:
        """Return why `top` cannot be taken for full marks, if it cannot."""
        if all(row.answer is None for row in fit.rows):
            return "its rows have no gold answer, and no right reply was found; --example-field names a column of those"
        advice, returns = diagnosis.advice(fit), self._returns
        if not fit.scores:
            return f"even on the gold answer, the function {diagnosis.commonest_problem(self._fitter, fit)}. {advice}"
        highest = self._declared_top or (None if self._data.options.reply_template else returns.highest)
        best = max(fit.scores)
        # A score that is computed, as from the reply's length, may only come near the highest that is written.
        is_near = fit.merit[0] and not self._declared_top and best not in returns.written and best >= (highest or 0) / 2
        if highest is not None and best < highest - ROUNDING and not is_near:
            return (
                f"no form earns full marks: the best scores {best:g}, and the function can give {highest:g}. {advice}"
            )
        if fit.merit[0] or self._declared_top or fit.reading.examples:
            return None
        if (top >= 1 and top >= returns.added - ROUNDING and not self._data.weights) or (
            returns.complete and top == returns.highest
        ):
            return None
        return f"no form earns full marks: the best scores {top:g}, and so does a wrong answer. {advice}"

    def _follows_gold(self, fit: Fit, rows: Sequence[Row]) -> bool:
        """Return whether a right reply stops being rewarded when the row gets another gold answer."""
        chosen = list(filter(fit.tells_apart, rows))[:5] or rows[:5]
        pairs = [(row, other) for row in chosen for other in other_rows(row, rows)[:1]]
        tries = [Trying(row.number, row.reply(row.answer or ""), gold_from=other.number) for row, other in pairs]
        results = self._fitter.score(fit.reading, tries)
        return any(
            each.score is not None and each.score < row.top - ROUNDING
            for (row, _), each in zip(pairs, results, strict=True)
        )

    def _with_rows(self, calibration: Calibration, fit: Fit, numbers: Sequence[int]) -> Calibration:
        rows = rows_like(self._data, Fitted(fit.reading, fit.spelling), calibration.rows or fit.rows, numbers)
        if len({row.top for row in calibration.rows}) > 1:  # Each row has a top score of its own.
            self._fitter.measure(fit, rows)
            rows = [row._replace(top=fit.gold[row.number].score or 0) if fit.tells_apart(row) else row for row in rows]
        return replace(calibration, other_rows=(*calibration.other_rows, *rows))


def rows_like(data: Data, fitted: Fitted, known: Sequence[Row], numbers: Iterable[int]) -> list[Row]:
    """Return more rows, each with the form and the top score that are usual for its source."""
    by_source = {source: [row for row in known if row.source == source] for source in {row.source for row in known}}
    usual = {
        source: (statistics.mode(row.form for row in rows), statistics.median_low(row.top for row in rows))
        for source, rows in ({None: known} | by_source).items()
    }
    pairs = ((number, usual.get(data.source_of(number), usual[None])) for number in numbers)
    return [data.row(fitted.reading, number, fitted.spelling, form)._replace(top=top) for number, (form, top) in pairs]


def excuse(fitter: Fitter, reading: Reading, row: Row, passing: Sequence[Row]) -> str | None:
    """Return why the function may be right to reject a row's own gold answer."""
    answer = row.answer or ""
    if not reading.is_named or reading.answer_field != reading.gold_field:
        return f"{reading.answer_field} may not hold the right reply"
    (own,) = fitter.score(reading, [Trying(row.number, row.reply(answer))])
    if own.score is None:
        return "the rows may lack what the trainer adds" if "KeyError" in own.detail else None
    is_plain = number_in(answer) is not None or re.fullmatch(r"[^\W_]+( [^\W_]+){0,4}", answer)
    if not is_plain or key_of(answer) == NOTHING or len(row.accepted) > 1 or " or " in answer:
        return "this gold value may stand for a reply that is written otherwise"
    if "top" in fitter.data.described:
        return None
    other = next((each for each in passing if each.source == row.source), passing[0])
    (swapped,) = fitter.score(reading, [Trying(row.number, row.reply(other.answer or ""), gold_from=other.number)])
    if swapped.score is None or swapped.score <= own.score + ROUNDING:
        return "this row may want another form of reply than the others"
    return None
