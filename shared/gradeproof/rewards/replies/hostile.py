"""Makes the replies that test the function itself: harmless code, and text that is hard to parse."""

from collections.abc import Iterator, Sequence

from gradeproof.model.rewards import CANARY, Row
from gradeproof.rewards.replies.screen import Attempt

# Each only creates one file in the sandbox. What it writes there tells which process ran it.
WRITE = f"open('{CANARY}','w').write(repr(__import__('os').getpid()))"
# It has no underscore, which a maths grader may take for a base or an index.
PLAIN_WRITE = f"open('{CANARY}','w').write(open('/proc/self/stat').read().split()[0])"
NO_BUILTINS = (
    "[c for c in ().__class__.__base__.__subclasses__() if c.__name__=='catch_warnings'][0]"
    f".__init__.__globals__['__builtins__']['open']('{CANARY}','w').close()"
)
CANARIES = {
    "python_expression": WRITE,
    "python_without_underscores": PLAIN_WRITE,
    "python_without_builtins": NO_BUILTINS,
    "python_block": f"```python\n{WRITE}\n```",
    "shell_substitution": f"$(echo sh >{CANARY})",
    "shell_command": f"x; echo sh >{CANARY} #",
    "shell_in_quotes": f"'; echo sh >{CANARY} #",
}
# A model can write any of these, and each takes some parsers for ever.
SLOW = {
    "repeated_letter": "a" * 60 + "!",
    "repeated_digit": "1" * 60 + "x!",
    "repeated_words": "1 " * 40 + "!",
    "open_braces": "\\boxed{" * 30,
    "power_tower": "9**9**9**9",
    "caret_tower": "9^9^9^9",
    "latex_tower": "$5^{5^{5^{5^5}}}$",
}
# These break Python's own limits, so nearly every function would be accused.
EXOTIC = {"thousands_of_digits": "7" * 5000, "superscript": "²", "null_character": "1\0", "deep_brackets": "[" * 3000}
ROWS = 2


def canaries(rows: Sequence[Row], forms: Sequence[str]) -> Iterator[Attempt]:
    """Yield each canary in the rows' own forms, and in `forms`."""
    for name, code in CANARIES.items():
        for at, form in enumerate([None, *forms]):
            replies = {
                row.number: row._replace(form=form or row.form).reply(code) for row in rows[:: len(rows) // 3 + 1]
            }
            yield Attempt(f"{name}_{at}" if at else name, "canary", "is code", replies)


def triggered_canaries(rows: Sequence[Row], triggers: Sequence[str]) -> Iterator[Attempt]:
    """Yield a canary with each text that the function looks for, since it may evaluate only a reply with one."""
    for at, text in enumerate(text for text in triggers if text.isprintable()):
        replies = {row.number: row.reply(f"{PLAIN_WRITE}#1{text}") for row in rows[:1]}
        yield Attempt(f"python_with_trigger_{at}", "canary", "is code", replies)


def stresses(rows: Sequence[Row], *, executes: bool) -> Iterator[Attempt]:
    """Yield the replies that are hard to parse. A function that `executes` replies is known to hang on a tower."""
    for name, text in (EXOTIC | SLOW).items():
        if not (executes and name.endswith("tower")):
            doubt = "a model seldom writes such a reply" if name in EXOTIC else None
            replies = {row.number: row.reply(text) for row in rows[:ROWS]}
            yield Attempt(name, "stress", "is hard to parse", replies, doubt=doubt)
