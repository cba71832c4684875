"""Lists the forms in which a reply could give its answer. Each is a text with `{answer}` in it."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from gradeproof.model.rewards import SLOT
from gradeproof.util.errors import UsageError

THOUGHT = "I worked it out."
REASONING = "First, 12 and 35 make 47. Then I check that once more."
USUAL = (
    *("@", "\\boxed{@}", "#### @", "<answer>@</answer>", "ANSWER: @", "Answer: @", "Final Answer: @"),
    *("The answer is @", "The answer is @.", "The answer is (@)", "$@$", "The final answer is $\\boxed{@}$."),
    *("(@)", "[[@]]", "**@**", '{"answer": "@"}', '{"answer": @}', "```\n@\n```", "```python\n@\n```"),
    *("```json\n@\n```", "<answer>\\boxed{@}</answer>", f"<think>{THOUGHT}</think>\n<answer>@</answer>"),
    "<tool_call>\n@\n</tool_call>",
)
INNERMOST = ("\\boxed{@}", "$\\boxed{@}$", "#### @", "```python\n@\n```")
TAG = re.compile(r"</?([A-Za-z_][\w-]{0,30})>")
THINKING = re.compile(r"think|thought|reason|scratch|work|analysis|plan", re.IGNORECASE)
LABEL = re.compile(r"\b[A-Z][A-Za-z]*(?:[ _][A-Za-z]+)?(?<![:\s]):(?= *[<$\[{.A-Z_])")
# One piece of a regular expression, and the quantifier after it.
PIECE = re.compile(
    r"""( \\ (?: u\w{4} | x\w{2} | . )                             # an escape
        | \[ \^? \]? (?: \\. | [^]\\] )* \]                        # a class
        | \( (?: \? (?: P<\w+> | [a-zA-Z-]*: | <?[=!] | > | (?=.) ) )?  # the start of a group
        | . )
        (?: ( [*+?] | \{ \d* ,? \d* \} ) [?+]? )?""",
    re.VERBOSE | re.DOTALL,
)
MOST_FROM_SOURCE = 40
# A typed \n is a line break, unless it starts one of LaTeX's commands.
TYPED_NEWLINE = re.compile(r"\\n(?!(?:e|eq|eg|u|i|ot|otin|abla|ewline|oindent|onumber|leq|geq|mid)(?![A-Za-z]))")


def template_form(template: str) -> str:
    """Return the form that --reply-template gives. `{answer}` is its slot, or else `{gold}` or `{}`."""
    for slot in (SLOT, "{gold}", "{}"):
        if slot in template:
            form = template.replace(slot, SLOT)
            # In \boxed{answer} the braces belong to the form, and in \boxed{{{answer}}} they are escaped.
            form = form.replace("{{" + SLOT + "}}", "{" + SLOT + "}").replace("\\boxed" + SLOT, "\\boxed{" + SLOT + "}")
            return TYPED_NEWLINE.sub("\n", form)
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
        found += from_pattern(text)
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


def nested_forms(outer: Sequence[str], inner: Sequence[str]) -> list[str]:
    """Return each of the outer forms around each of the inner ones and the usual innermost."""
    inner = [*inner, *(form.replace("@", SLOT) for form in INNERMOST)]
    pairs = [(one, other) for one in outer for other in inner if SLOT not in (one, other) and _mark(other) not in one]
    return list(dict.fromkeys(one.replace(SLOT, other) for one, other in pairs))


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


def from_pattern(pattern: str) -> Iterator[str]:
    """Yield texts that a regular expression matches, each with the slot in place of a group or a wildcard."""
    if ("(" in pattern or ".*" in pattern or ".+" in pattern) and len(pattern) < 300:
        with suppress(re.error, RecursionError, OverflowError), warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern)
            pieces = PIECE.findall(re.sub(r"(?<!\\)(#.*|\s)", "", pattern) if compiled.flags & re.VERBOSE else pattern)
            groups = [at for at, (piece, _) in enumerate(pieces) if piece == "(" or piece.startswith("(?P<")]
            wildcards = [at for at, piece in enumerate(pieces) if piece[0] == "." and piece[1] in ("*", "+")]
            for group in (groups or (wildcards[-1:] if len(pattern) > 8 else []))[::-1][:3]:
                if (form := _example(iter(enumerate(pieces)), group)[0]).count(SLOT) == 1 and len(form) < 300:
                    yield form


def _example(pieces: Iterator[tuple[int, tuple[str, str]]], slot_at: int) -> tuple[str, str]:
    """Read pieces up to the end of their group. Return a text that they match, and the group's quantifier."""
    branches, closing = [""], ""
    for at, (piece, quantifier) in pieces:
        if piece == ")":
            closing = quantifier
            break
        if piece == "|":
            branches.append("")
            continue
        if piece.startswith("("):
            text, quantifier = _example(pieces, slot_at)
            # Flags, comments and lookarounds take up no text.
            text = SLOT if at == slot_at else "" if piece.endswith(("?", "=", "!")) else text
        else:
            text = SLOT if at == slot_at else _character(piece)
        fewest = 1 if quantifier in ("", "+") else int(re.sub(r",.*|\D", "", quantifier) or 0)
        branches[-1] += text if SLOT in text or (text in (" ", "x") and not fewest) else text * min(fewest, 50)
    return next((text for text in branches if SLOT in text), branches[0]), closing


def _character(piece: str) -> str:
    """Return a character that a literal, an escape or a class matches, or nothing for an anchor."""
    if len(piece) == 1 and piece not in ".^$":
        return piece
    with suppress(re.error, UnicodeError):  # A back reference means nothing alone.
        own = piece.lstrip("[").encode("latin-1", "backslashreplace").decode("unicode_escape").lstrip("\\^.")[:1]
        usual = f"x 1{own}" if re.match(r"\[?\\[dDsSwW]|\[\^", piece) else f"{own}x 1{piece[-1]}"
        return next((character for character in usual if re.fullmatch(piece, character)), "")
    return ""
