"""Lists the forms in which a reply could give its answer. Each is a text with `{answer}` in it."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from gradeproof.model.rewards import SLOT
from gradeproof.util.errors import UsageError

THOUGHT = "I worked it out."
USUAL = (
    *("@", "\\boxed{@}", "#### @", "<answer>@</answer>", "ANSWER: @", "Answer: @", "Final Answer: @"),
    *("The answer is @", "The answer is @.", "The answer is (@)", "$@$", "The final answer is $\\boxed{@}$."),
    *("(@)", "[[@]]", "**@**", '{"answer": "@"}', '{"answer": @}', "```\n@\n```", "```python\n@\n```"),
    *("```json\n@\n```", "<answer>\\boxed{@}</answer>", f"<think>{THOUGHT}</think>\n<answer>@</answer>"),
)
TAG = re.compile(r"</?([A-Za-z_][\w-]{0,30})>")
THINKING = re.compile(r"think|thought|reason|scratch|work|analysis|plan", re.IGNORECASE)
LABEL = re.compile(r"\b[A-Z][A-Za-z]*(?:[ _][A-Za-z]+)?(?<![:\s]):(?= *[<$\[{.A-Z_])")
MOST_FROM_SOURCE = 40


def template_form(template: str) -> str:
    """Return the form that --reply-template gives. `{answer}` is its slot, or else `{gold}` or `{}`."""
    for slot in (SLOT, "{gold}", "{}"):
        if slot in template:
            form = template.replace(slot, SLOT)
            # In \boxed{answer} the braces belong to the form, and in \boxed{{{answer}}} they are escaped.
            form = form.replace("{{" + SLOT + "}}", "{" + SLOT + "}").replace("\\boxed" + SLOT, "\\boxed{" + SLOT + "}")
            return re.sub(r"\\n(?![a-z])", "\n", form)
    raise UsageError(f"--reply-template {template!r} has no place for the answer; put {SLOT} in it")


def forms_for(strings: Sequence[str], prompt: str, worked: Sequence[str], *, reads_json: bool) -> list[str]:
    """Return the forms to try. Those that the prompt or the function's `strings` mention come first.

    `worked` holds the closing lines of the rows' worked solutions, as forms.
    """
    context = "\n".join([prompt, *strings])
    usual = [form.replace("@", SLOT) for form in USUAL]
    hinted = sorted((form for form in usual if len(mark := _mark(form)) > 2 and mark in context), key=len)
    asked = [form for form in hinted if _mark(form) in prompt]
    found = [*_tagged(context), *(f"{label} {SLOT}" for label in LABEL.findall(prompt)[-3:])]
    for text in map(str.strip, strings):
        found += _from_pattern(text)
        if len(text) > 30 or TAG.search(text):
            continue
        if text.isidentifier():
            found += [f'{{"{text}": "{SLOT}"}}', f'{{"{text}": {SLOT}}}'] if reads_json else []
        if "(" not in text and "\\" not in text and (not text.isidentifier() or text.isupper()):
            found.append(f"{text} {SLOT}")
    plain = [*asked, SLOT, *hinted, *list(dict.fromkeys(found))[:MOST_FROM_SOURCE], *usual, *worked]
    thinking = [tag for tag in dict.fromkeys(TAG.findall(context)) if THINKING.search(tag)][:1]
    thought = [f"<{tag}>\n{THOUGHT}\n</{tag}>\n{form}" for tag in thinking for form in plain[:8] if tag not in form]
    return list(dict.fromkeys([*plain, *thought]))


def _mark(form: str) -> str:
    return form.partition(SLOT)[0].strip(" {")


def _tagged(context: str) -> Iterator[str]:
    """Yield forms made of the tags that are mentioned: each alone, and after the one for reasoning."""
    tags = [tag for tag in dict.fromkeys(TAG.findall(context)) if f"</{tag}>" in context]
    thinking = [tag for tag in tags if THINKING.search(tag)]
    for tag in [tag for tag in tags if tag not in thinking][:3]:
        yield f"<{tag}>{SLOT}</{tag}>"
        for first in thinking[:1]:
            for gap in ("\n", "", " "):
                yield f"<{first}>{THOUGHT}</{first}>{gap}<{tag}>{SLOT}</{tag}>"
            yield f"<{first}>{THOUGHT}</{first}>\n<{tag}>\\boxed{{{SLOT}}}</{tag}>"
            for end in ("", "\n"):
                yield f"<{first}>\n{THOUGHT}\n</{first}>\n<{tag}>\n{SLOT}\n</{tag}>{end}"


def _from_pattern(pattern: str) -> Iterator[str]:
    """Yield texts that a regular expression matches, each with the slot in place of one of its groups."""
    parser = import_module("re._parser")
    if "(" in pattern and len(pattern) < 300:
        with suppress(re.error, RecursionError, OverflowError), warnings.catch_warnings(action="ignore"):
            parsed = parser.parse(pattern)
            for group in range(parsed.state.groups - 1, 0, -1)[:3]:
                if (form := _example(parsed, group)).count(SLOT) == 1 and len(form) < 300:
                    yield form


def _example(parsed: Any, group: int) -> str:
    parts = []
    for operator, value in parsed:
        match str(operator):
            case "LITERAL":
                parts.append(chr(value))
            case "SUBPATTERN":
                parts.append(SLOT if value[0] == group else _example(value[3], group))
            case "BRANCH":
                texts = [_example(branch, group) for branch in value[1]]
                parts.append(next((text for text in texts if SLOT in text), texts[0]))
            case "MAX_REPEAT" | "MIN_REPEAT":
                inner = _example(value[2], group)
                parts.append(
                    inner if SLOT in inner or (inner in (" ", "x") and not value[0]) else inner * min(value[0], 50)
                )
            case "ANY" | "NOT_LITERAL":
                parts.append("x")
            case "IN":
                parts.append(_member(value))
    return "".join(parts)


def _member(items: Any) -> str:
    """Return a character of a class."""
    operator, value = items[0]
    if str(operator) == "LITERAL" or str(operator) == "RANGE":
        return chr(value if isinstance(value, int) else value[0])
    return {"CATEGORY_SPACE": " ", "CATEGORY_DIGIT": "1"}.get(str(value), "x") if len(items) == 1 else "x"
