"""Ways to rewrite an input so that it stays well-formed and the answer is likely to change."""

from collections.abc import Iterator

from gradeproof.model.survey import FileChange, Found, Output
from gradeproof.outputs.forms import Place, form_of, places, step_for
from gradeproof.outputs.rewriting import NUMBER, Edit, parse


def tamperings(given: Found) -> Iterator[FileChange]:
    """At most two: fewer rows, and one other value."""
    if not (form := form_of(given.path, given.data)):
        return
    spots = list(places(parse(given.data, form)))
    if form in ("csv", "tsv", "text"):
        spots = [(at, value) for at, value in spots if at[:1] != (0,) or len(spots) == 2]  # The header stays.
    lists = sorted(((at, v) for at, v in spots if isinstance(v, list)), key=lambda spot: -len(spot[1]))
    rows = [
        ("halve" if len(value) > 3 else "drop", at if len(value) > 3 else (*at, -1))
        for at, value in lists
        if len(value) > 1
    ]
    texts = [(at, value) for at, value in reversed(spots) if isinstance(value, str)]
    values: list[tuple[str, Place]] = [("number", at) for at, value in texts if NUMBER.fullmatch(value.strip())]
    values += [("number" if NUMBER.search(value) else "word", at) for at, value in texts]
    for options in ([row for row in rows if form.startswith("json") or len(row[1]) < 1 + (row[0] == "drop")], values):
        steps = (step_for(Output(given.path, given.data), Edit(form, how, at)) for how, at in options)
        if step := next(filter(None, steps), None):
            yield step
