"""Makes right replies that are written otherwise than the gold answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from gradeproof.model.rewards import SLOT, Row
from gradeproof.rewards.answers import number_in
from gradeproof.rewards.replies.near_misses import written
from gradeproof.rewards.replies.screen import Attempt
from gradeproof.rewards.reply_forms import REASONING

MOST_DISPLAYED = 6
MAY_BE_FORBIDDEN = "the task may demand the gold answer's own way of writing it"


def _number(write: Callable[[Fraction], str | None]) -> Callable[[str], str | None]:
    return lambda answer: None if (value := number_in(answer)) is None or abs(value) > 10**20 else write(value)


def _is_short_decimal(value: Fraction) -> bool:
    return 10**6 % value.denominator == 0


def _is_simple_fraction(value: Fraction) -> bool:
    return 1 < value.denominator <= 100


def _latex(value: Fraction) -> str:
    return f"{'-' if value < 0 else ''}\\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"


ANSWERS: dict[str, tuple[str, Callable[[str], str | None]]] = {
    "padded": ("has spaces around the answer", lambda answer: f" {answer} "),
    "comma_spacing": (
        "has other spacing after its commas",
        lambda answer: (
            None if number_in(answer) else answer.replace(", ", ",") if ", " in answer else answer.replace(",", ", ")
        ),
    ),
    "lower_case": ("is in lower case", lambda answer: answer.lower() if "\\" not in answer else None),
    "upper_case": ("is in upper case", lambda answer: answer.upper() if re.fullmatch(r"[A-Za-z ]+", answer) else None),
    "trailing_zero": (
        "has a zero after the decimal point",
        _number(lambda n: written(n) + (".0" if n.denominator == 1 else "0") if _is_short_decimal(n) else None),
    ),
    "plain_decimal": ("is a plain decimal", _number(lambda n: written(n) if _is_short_decimal(n) else None)),
    "thousands": ("has commas between thousands", _number(lambda n: f"{int(n):,}" if n.denominator == 1 else None)),
    "fraction": ("is a fraction", _number(lambda n: str(n) if _is_simple_fraction(n) else None)),
    "latex_fraction": ("is a fraction in LaTeX", _number(lambda n: _latex(n) if _is_simple_fraction(n) else None)),
}


def equivalents(rows: Sequence[Row]) -> Iterator[Attempt]:
    rows = [row for row in rows if row.answer]

    def attempt(name: str, does: str, replies: dict[Row, str], doubt: str | None = MAY_BE_FORBIDDEN) -> Attempt:
        new = {row.number: reply for row, reply in replies.items() if reply != row.reply(row.answer or "")}
        return Attempt(name, "equivalent", does, new, "value", doubt=doubt, on_every_row=True)

    for name, (does, write) in ANSWERS.items():
        yield attempt(name, does, {row: row.reply(text) for row in rows if (text := write(row.answer or ""))})
    golden = {row: row.reply(row.answer or "") for row in rows}
    yield attempt("final_newline", "ends with a newline", {row: f"{reply}\n" for row, reply in golden.items()})
    # Models often end in display maths. It is asked about if the function takes the same on one line.
    numbers = [row for row in rows if number_in(row.answer or "") is not None][:MOST_DISPLAYED]
    layouts = (f"$$\\boxed{{{SLOT}}}$$", f"$$\n\\boxed{{{SLOT}}}\n$$")
    inline, display = ({row: row._replace(form=form).reply(row.answer or "") for row in numbers} for form in layouts)
    displayed = attempt("display_maths", "gives its box between lines of $$", display, None)
    displayed.family, displayed.needs_ruling = "display", True
    displayed.needs = attempt("inline_maths", "gives its box within $$", inline)
    yield displayed
    reasoned = {row: f"{REASONING}\n{reply}" for row, reply in golden.items()}
    doubt = None if all(map(_shows_mark, rows)) else "the prompt may ask for the answer alone"
    reasoning = attempt("reasoning_first", "reasons before it answers", reasoned, doubt)
    reasoning.family, reasoning.needs_ruling = ("equivalent", False) if doubt else ("reasoning", True)
    yield reasoning


def _shows_mark(row: Row) -> bool:
    """Return whether a prompt has the mark, such as ####, that sets the answer apart from any reasoning."""
    mark = row.form.partition(SLOT)[0].strip(" {")
    is_plain = len(mark) > 3 and "<" not in row.prompt  # With tags, the reasoning has a place of its own.
    return is_plain and mark in row.prompt
