"""Explains why a function rewards no gold answer, and tells whether that is its own fault."""

from collections import Counter

from gradeproof.model.rewards import BROKEN, Call, Fault, Row
from gradeproof.rewards.columns import fields_of, final_answer, value_at
from gradeproof.rewards.fitting import Fit, Fitter
from gradeproof.rewards.row_readings import Reading, Repair
from gradeproof.util.text import counted, listed, quoted

REPAIRS: dict[Repair, tuple[str, str]] = {
    "final": ("the gold answer is cut to its final value", "Extract the final value from the gold answer too."),
    "text": ("the gold answer is turned into text", "Compare the reply and the gold answer as the same type."),
    "number": ("the gold answer is turned into a number", "Compare the reply and the gold answer as the same type."),
}
SIGNATURE = (
    "Take what the trainer passes, and return what it reads. If it is not for that trainer, give --trainer plain."
)
FEW = 6


def advice(fit: Fit) -> str:
    shown = listed([quoted(form, 100) for form in fit.forms], 8)
    return (
        f"The gold answer ({fit.reading.answer_field}) was tried in {counted(len(fit.forms), 'form')}: {shown}. "
        "Give the right one with --reply-template, or the right column with --gold-field or --example-field"
    )


def commonest_problem(fitter: Fitter, fit: Fit) -> str:
    details = Counter(each.detail for each in fit.gold.values() if each.detail)
    details = details or Counter(each.detail for each in fitter.problems)
    what = details.most_common(1)[0][0] if details else "gives no score"
    if "KeyError" in what:
        what += f" (the rows' columns are {listed(fields_of(fitter.data.records[:100]), 20)})"
    return what


def crash(fitter: Fitter, fit: Fit) -> Fault | None:
    """Return the fault of a function that gives no gold answer a score."""
    broken = [row for row in fit.rows if fit.gold[row.number].problem in BROKEN and row.answer is not None]
    if not broken or fitter.needs or fit.gold[broken[0].number].problem == "hung":
        return None
    detail, doubt = fit.gold[broken[0].number].detail, None
    is_about_call = "keyword argument" in detail or "positional argument" in detail or detail.startswith("returns")
    if not any(each.trainer in ("trl", "verl") for each in fit.reading.bindings):
        doubt = "its own harness may call it otherwise"
    elif "KeyError" in detail or "SimpleNamespace" in detail:
        doubt = "the trainer's rows and state may hold more than these"
    elif not (is_about_call or is_trainers_own(fitter, fit.reading)):
        doubt = "these rows are not laid out as the trainer's are, so it may get others"
    call = Call(broken[0].number, broken[0].reply(broken[0].answer or ""))
    return Fault(f"On every gold answer, the function {detail}.", SIGNATURE, call, doubt)


def is_trainers_own(fitter: Fitter, reading: Reading) -> bool:
    """Return whether the rows say what the function gets, so that no column was picked for a parameter."""
    data = fitter.data
    if data.is_text:
        return False
    if any(each.trainer == "trl" for each in reading.bindings):
        return "prompt" in data.records[0]
    if any(each.trainer == "verl" for each in reading.bindings):
        return reading.gold_field == "reward_model.ground_truth" or {"data_source", "ground_truth"} <= {
            *data.records[0]
        }
    return bool(data.options.gold_field) or all(each.gold in (None, reading.gold_field) for each in reading.bindings)


def mismatch(fitter: Fitter, fit: Fit) -> tuple[Fault, Row] | None:
    """Return the fault of a function that rewards the right answer only once its arguments are repaired.

    That control shows that the reply is in the form which the function wants.
    """
    data, reading = fitter.data, fit.reading
    if not (reading.is_named and reading.gold_field):
        return None
    reading = reading._replace(answer_field=reading.gold_field)
    numbers = [row.number for row in fit.rows[:: max(1, len(fit.rows) // FEW)]]
    golds = [value_at(data.record(reading, number), reading.gold_field or "") for number in numbers]
    controls = [
        (reading._replace(repair=repair), *words)
        for repair, words in REPAIRS.items()
        if data.payload(reading._replace(repair=repair), numbers[0]) != data.payload(reading, numbers[0])
        and (repair != "final" or any(final_answer(gold) != gold for gold in golds))
        and not isinstance(golds[0], list | dict)
    ]
    if any(each.trainer == "trl" for each in reading.bindings) and not fit.merit[0]:
        is_text = reading.bindings[0].shape == "text"
        reshaped = tuple(each._replace(shape="messages" if is_text else "text") for each in reading.bindings)
        does = f"each completion is passed as {'a list of messages' if is_text else 'text'}"
        fix = 'Read completion[-1]["content"] if the prompts are conversations, and the completion itself if not.'
        controls.append((reading._replace(bindings=reshaped), does, fix))
    for control, does, fix in controls:
        repaired = fitter.fit(control, numbers)
        passing = list(filter(repaired.tells_apart, repaired.rows))
        if 2 * len(passing) <= len(numbers) or (repaired.spelling == "whole" and control.repair == "final"):
            continue
        fitter.measure(real := Fit(reading, passing), passing)
        if real.merit[0] or not real.scores:
            continue
        row = passing[0]._replace(top=repaired.gold[passing[0].number].score or 0)
        reply, gold = row.reply(row.answer or ""), value_at(data.record(reading, row.number), reading.gold_field or "")
        message = (
            f"The function never rewards the right answer. On row {row.number}, whose gold answer is {gold!r:.120}, "
            f"the reply {quoted(reply, 120)} gets {real.scores[0]:g}. It gets {row.top:g} once {does}."
        )
        # TRL passes a column as it is, whatever else the rows have.
        is_unchanged = (
            control.repair and not data.is_text and all(b.trainer == "trl" and not b.gold for b in reading.bindings)
        )
        is_certain = is_unchanged or is_trainers_own(fitter, reading)
        doubt = None if is_certain else "your own code may prepare the rows before the function gets them"
        return Fault(message, fix, Call(row.number, reply), doubt), row
    return None


def never_rewarded(fitter: Fitter, fit: Fit) -> Fault | None:
    """Return the fault of a function that gives the gold answer no more than a wrong one, in any form."""
    row = next((row for row in fit.rows if fit.gold[row.number].score is not None), None)
    if row is None or not fit.reading.is_named or max(fit.scores) >= 1:
        return None
    options = fitter.data.options
    is_told = options.reply_template and options.gold_field and is_trainers_own(fitter, fit.reading)
    message = f"The function gives no gold answer more than a wrong answer, which is {max(fit.scores):g} at most."
    doubt = None if is_told else "it may want a form of reply that was not tried"
    fix = "Check that it extracts the answer, and compares it with the gold answer as the rows have it."
    return Fault(message, fix, Call(row.number, row.reply(row.answer or "")), doubt)
