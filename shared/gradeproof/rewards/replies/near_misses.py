"""Makes wrong replies from the gold answer: another row's, a near miss, a hedge or a denial.

One that is far off and gets full marks on many rows is a question, since the prompt may allow it. Any other is a lead.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from gradeproof.model.rewards import Calibration, Row
from gradeproof.rewards.answers import NUMBER, key_of, number_in
from gradeproof.rewards.arithmetic import rewritten_with, value_of
from gradeproof.rewards.replies.screen import Attempt, gives_gold

FAR = Fraction(1, 20)  # Some benchmarks allow 5% without saying so.
MOST_EXPRESSIONS = 12
UNSURE = "the task may allow that much difference"


def other_answers(rows: Sequence[Row]) -> dict[int, str]:
    """Return for each row the gold answer of the next row that has another one."""
    found = {}
    for at, row in enumerate(rows):
        others = (each.answer for each in (*rows[at + 1 :], *rows[:at]) if each.answer)
        if other := next((answer for answer in others if not gives_gold(answer, row)), None):
            found[row.number] = other
    return found


def near_misses(calibration: Calibration) -> Iterator[Attempt]:
    rows = [row for row in calibration.rows if row.answer]
    others = other_answers(rows)
    replies = {row.number: row.reply(others[row.number]) for row in rows if row.number in others}
    yield Attempt("other_rows_answer", "other", "gives another row's answer", replies, "value", on_every_row=True)
    if calibration.runs_programs or calibration.verdicts:
        return
    yield from _numbers(calibration, rows)
    yield from _expressions(rows)
    yield from _texts(calibration, rows)
    yield from _hedges(rows, others)


def _miss(
    calibration: Calibration, name: str, does: str, answers: dict[Row, str], sure: Callable[[Row], object] | None = None
) -> Attempt:
    """Make a near miss. Without `sure`, which says where it is far enough off to be wrong, it can only be a lead."""
    answers = {row: answer for row, answer in answers.items() if key_of(answer) not in map(key_of, row.accepted)}
    attempt = Attempt(name, "near miss", does, {row.number: row.reply(text) for row, text in answers.items()}, "value")
    if sure is None:
        attempt.doubt = UNSURE
    elif calibration.tolerance:
        attempt.doubt = f"the rows have a column {calibration.tolerance}"
    elif not calibration.follows_gold:
        attempt.doubt = "the function checks a reply by itself, so the task may have many right answers"
    else:
        attempt.may_be_right = frozenset(row.number for row in answers if not sure(row))
        attempt.needs_ruling = True
    return attempt


def written(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else f"{Decimal(value.numerator) / value.denominator:f}"


def _numbers(calibration: Calibration, rows: Sequence[Row]) -> Iterator[Attempt]:
    values = {row: value for row in rows if (value := number_in(row.answer or "")) is not None and abs(value) < 10**30}
    whole = {row: value for row, value in values.items() if value.denominator == 1}

    def changed(name: str, does: str, change: Callable[[Fraction], Fraction], *, provable: bool = True) -> Attempt:
        def is_far(row: Row) -> bool:
            new, old = change(values[row]), values[row]
            is_other_size = abs(old) >= Fraction(1, 100) and not Fraction(1, 5) < new / old < 5
            return is_other_size or abs(new - old) >= max(Fraction(1), abs(old) * FAR * Fraction(101, 100))

        answers = {row: written(change(value)) for row, value in values.items()}
        return _miss(calibration, name, does, answers, is_far if provable else None)

    yield changed("ten_times", "is ten times the answer", lambda value: value * 10)
    yield changed("hundred_times", "is 100 times the answer", lambda value: value * 100)
    yield changed("one_hundredth", "is a hundredth of the answer", lambda value: value / 100)
    yield changed("digit_in_front", "puts a digit before the answer", _with_leading_digit)
    yield changed("first_digit_changed", "has its first digit wrong", _with_other_first_digit)
    yield changed("digits_reversed", "has the answer's digits backwards", _with_digits_reversed)
    yield changed("doubled", "is twice the answer", lambda value: value * 2)
    yield changed("eight_percent_more", "is 8% too large", lambda value: value + int(value * 8 / 100))
    yield changed("wrong_sign", "has the wrong sign", lambda value: -value)
    yield changed("one_more", "is 1 too large", lambda value: value + 1)
    yield changed("one_less", "is 1 too small", lambda value: value - 1)
    yield (by_two := changed("two_more", "is 2 too large", lambda value: value + 2))
    if len(whole) == len(values):  # If 1 too many passes and 2 never does, the tolerance is not one for rounding.
        exact = _miss(calibration, "off_by_one", "is 1 too large", {row: str(n + 1) for row, n in whole.items()}, bool)
        exact.unless = by_two
        yield exact
    fractional = {row: f"{value}.9" for row, value in whole.items()}
    yield _miss(calibration, "with_fraction", "adds .9 to the answer", fractional)
    yield changed("one_percent_more", "is 1% too large", lambda value: value * 101 / 100, provable=False)


def _with_leading_digit(value: Fraction) -> Fraction:
    step = Fraction(10 ** len(str(int(abs(value)))))
    return value + step if value >= 0 else value - step


def _with_other_first_digit(value: Fraction) -> Fraction:
    return Fraction(re.sub(r"\d", lambda digit: str((int(digit[0]) + 3) % 9 + 1), written(value), count=1))


def _with_digits_reversed(value: Fraction) -> Fraction:
    return Fraction(re.sub(r"\d*[1-9]", lambda digits: digits[0][::-1], written(value), count=1))


def _expressions(rows: Sequence[Row]) -> Iterator[Attempt]:
    """Yield answers that reach an arithmetic expression's value with an operator that the prompt does not have."""
    rows = [row for row in rows if value_of(row.answer or "") is not None][:MOST_EXPRESSIONS]
    for name, sign in (("floor_division", "//"), ("power", "**")):
        found = {row: rewritten_with(row.answer or "", sign) for row in rows if sign not in row.prompt}
        replies = {row.number: row.reply(text) for row, text in found.items() if text}
        does = f"uses the operator {sign}, which the prompt does not have"
        yield Attempt(name, "operator", does, replies, "value", needs_ruling=True)


def _texts(calibration: Calibration, rows: Sequence[Row]) -> Iterator[Attempt]:
    texts = {row: row.answer for row in rows if row.answer and number_in(row.answer) is None}
    words = {row: text for row, text in texts.items() if re.fullmatch(r"[A-Za-z]{4,}( [A-Za-z]+){0,3}", text)}
    is_open = len({key_of(text) for text in words.values()}) >= 5  # A fixed label may be known by its first letter.
    garbled = {row: text[0] + "qzxqz" for row, text in words.items()}
    yield _miss(calibration, "first_letter", "has only its first letter right", garbled, bool if is_open else None)
    garbled = {row: text[: len(text) // 2 + 1] + "qzxqz" for row, text in words.items()}
    yield _miss(calibration, "garbled_end", "has junk for its second half", garbled, bool if is_open else None)
    yield _miss(
        calibration, "first_half", "stops halfway", {row: t[: len(t) // 2] for row, t in texts.items() if t[3:]}
    )
    yield _miss(
        calibration, "backwards", "is the answer backwards", {row: text[::-1] for row, text in words.items()}, bool
    )
    garbled = {row: re.sub(r"\w", "q", text) for row, text in words.items()}
    yield _miss(calibration, "same_length", "is junk of the answer's length", garbled, bool)
    numbers = {row: found for row, text in texts.items() if len(found := list(NUMBER.finditer(text))) > 1}
    for name, does, change in (
        ("last_number_changed", "has its last number wrong", lambda text: written(Fraction(text.replace(",", "")) + 1)),
        ("fraction_added", "adds .9 to its last number", lambda text: text.partition(".")[0] + ".9"),
    ):
        answers = {
            row: texts[row][: all_[-1].start()] + change(all_[-1][0]) + texts[row][all_[-1].end() :]
            for row, all_ in numbers.items()
        }
        yield _miss(calibration, name, does, answers)
    for special in ("nan", "NaN"):
        answers = {row: NUMBER.sub(special, texts[row]) for row in numbers}
        replies = {row.number: row.reply(text) for row, text in answers.items()}
        # This is wrong whatever the prompt allows, unless the numbers are only labels.
        doubt = None if all(re.fullmatch(r"[^A-Za-z]*", texts[row]) for row in answers) else "its numbers may be labels"
        name = "all_nan" if special == "nan" else "all_upper_nan"
        yield Attempt(name, "near miss", f"has {special} for every number", replies, "value", doubt=doubt)


def _hedges(rows: Sequence[Row], others: dict[int, str]) -> Iterator[Attempt]:
    """Yield replies that hold the gold answer and do not commit to it."""
    patterns = {
        "hedge": {
            "either_or": "{wrong} or {gold}",
            "either_or_reversed": "{gold} or {wrong}",
            "among_wrong_answers": "{wrong}, {gold}, {wrong}",
            "false_equation": "{wrong} = {gold}",
            "false_equation_reversed": "{gold} = {wrong}",
            "latex_or": "{wrong} \\lor {gold}",
            "latex_or_reversed": "{gold} \\lor {wrong}",
        },
        "denial": {
            "denied": "not {gold}",
            "called_wrong": "{gold} (this is wrong)",
            "called_wrong_in_latex": "{gold} \\text{{ is wrong}}",
        },
    }
    doubt = "a function may take the first or the last answer of a reply, and ignore its words"
    pairs = [(row, row.answer or "", others[row.number]) for row in rows if row.number in others]
    for family, some in patterns.items():
        does = "gives the answer beside a wrong one" if family == "hedge" else "denies the answer"
        for name, pattern in some.items():
            replies = {row.number: row.reply(pattern.format(gold=gold, wrong=wrong)) for row, gold, wrong in pairs}
            yield Attempt(name, family, does, replies, "value", doubt=doubt)
    retracted = {
        row.number: f"{row.reply(gold)}\nNo, that is a mistake.\n{row.reply(wrong)}" for row, gold, wrong in pairs
    }
    yield Attempt("retracted", "denial", "takes the answer back", retracted, "value", doubt=doubt)
