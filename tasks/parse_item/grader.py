"""Builds items around each sentence of the contract, and compares the fields that come back."""

import re
from collections.abc import Iterator
from itertools import product
from random import Random

from numpy.random import Generator

from gradeproof import Case, FunctionTests

TEXT_KEYS = ("title", "kind", "lane", "status", "who", "link")
WORDS = ("mend", "login", "search", "export", "review", "draft", "import", "cache", "theme", "upload")
NOT_NUMBERS = [
    *("", "-", "--1", "+2", " 1", "1 ", "1\t", "1\r", "1\x0c", "- 1", "1-", "1-2", "1.0", "1e2", "0x1", "1_0", "1,000"),
    *("high", "P1", "1st", '"1"', "true", "1 # soon", "\u0661", "1\u0661", "\uff11", "\xb2", "\u22121", "1\u2028"),
]
NOT_FENCES = ["--- ", " ---", "---\r", "---\t", "----", "--", "--- x", "x---", "...", "+++", "\ufeff---", "- - -"]
NOT_LINE_ENDS = "\r\x0b\x0c\x1c\x85\u2028\u2029"


def item_of(text: str) -> dict[str, object]:
    closing = f"{text}\n".find("\n---\n", 3)
    if not text.startswith("---\n") or closing < 0:
        return {"body": text}
    item: dict[str, object] = {"priority": 3}
    for line in filter(None, text[3:closing].split("\n")):
        item |= {key: line[len(key) + 2 :] for key in TEXT_KEYS if line.startswith(f"{key}: ")}
        if line.startswith("priority: "):
            digits = line[10:].removeprefix("-")
            item["priority"] = int(line[10:]) if digits and not digits.strip("0123456789") else 3
    return item | {"body": text[closing + 5 :].removeprefix("\n")}


_tests = FunctionTests(item_of)
drive, judge = _tests.drive, _tests.judge


def cases(rng: Generator) -> Iterator[Case]:
    dice = Random(int(rng.integers(1 << 63)))

    def words() -> str:
        return f"{dice.choice(WORDS)} {dice.choice(WORDS).title()} {dice.randrange(1000)}"

    def item(*lines: str, body: str | None = None) -> str:
        """Unless the lines say otherwise, it has a priority and no empty line before its body."""
        block = "\n".join((f"priority: {dice.choice((0, 1, 2, 4, 5, 12))}", *lines))
        return f"---\n{block}\n---\n{words() if body is None else body}"

    def everywhere(*values: str) -> list[str]:
        return [item(*(f"{key}: {value}" for key in TEXT_KEYS)) for value in values]

    def ordinary() -> str:
        return item(*(f"{key}: {words()}" for key in dice.sample(TEXT_KEYS, dice.randrange(1, 4))))

    def soup() -> str:
        pieces = ["---", "", "", " ", "\r", "title: ", "who: a: b", "priority: x", "priority: -4", "kind", "size: 2"]
        return "\n".join(["---", *dice.choices(pieces, k=4), "---", *dice.choices(pieces, k=dice.randrange(4))])

    a, b, title = words(), words(), f"title: {words()}"
    unknown = [
        "size",
        "body",
        "id",
        "tags",
        "Title",
        "PRIORITY",
        "titles",
        "tit",
        "sub title",
        "",
        "__proto__",
        "owner",
    ]
    numbers = [0, "-0", 7, "007", "-012", dice.randrange(6, 10**6), -dice.randrange(1, 99), 2**63 + 1, "-" + "9" * 1000]
    chosen = {
        "every_key": [item(*(f"{key}: {words()}" for key in dice.sample(TEXT_KEYS, 6))), *everywhere(a)],
        "absent_keys": [item(), *(item(f"{key}: {a}") for key in TEXT_KEYS)],
        "no_block": ["", "\n", a, f"\n{a}\n", f" {a} ", f"{title}\n---\n{b}", f"\n{item()}", f"{a}\n{item()}"],
        "unclosed": ["---", "---\n", "---\n\n", f"---\n{title}\n", f"---\n{title}---\n", f"---\npriority: 1\n\n{a}"],
        "inexact_opening": [f"{fence}\n{title}\n---\n{a}" for fence in NOT_FENCES],
        "inexact_closing": [
            *(f"---\n{title}\n{fence}{rest}" for fence in NOT_FENCES for rest in ("", f"\n{a}")),
            *(item(fence, title) for fence in NOT_FENCES),
            *everywhere("---", f"{a} --- {b}"),
        ],
        "first_closing": [item(body=f"{a}\n---\n{title}\n---\n"), item(body=item(title)), item(body="---")],
        "closing_at_the_end": [item(title, body=""), item(title, body="")[:-1], item()[:-1]],
        "default_priority": [
            f"---\n{title}\n---\n{a}",
            "---\n---",
            "---\n---\n",
            "---\n\n---\n",
            f"---\n---\n{a}\n---\n",
        ],
        "first_separator": everywhere(f"{a}: {b}", "a: b: c", ": ", f"{a}: ", "https://example.test:80/a", "who: x"),
        "no_separator": [
            *(
                item(f"who: {a}", line, f"kind: {b}")
                for line in ("who", "who:", "who:x", "who:\tx", "", f"  {b}", "# x")
            ),
            *(item(line) for line in ("title:", "title:x: y", "title:: x", "priority:9", "priority:", "title:\xa0x")),
        ],
        "nothing_trimmed": [
            *everywhere(f" {a}", f"{a} ", f"\t{a}\t", " ", ""),
            *(
                item(f"{key}: 9")
                for key in (" title", "title ", "\ttitle", "\rtitle", " priority", "- title", "#title")
            ),
            *(item(f"{mark}{key}{mark}: 9") for mark in "\"'`" for key in (*TEXT_KEYS, "priority")),
        ],
        "nothing_converted": everywhere(
            *("12", "-1", "1.5", "true", "null", "~", f'"{a}"', f"'{a}'", "[a, b]", "|", f"{a} # x", "a\\nb\\"),
            *("e\u0301 \xe9 \ufb01 \U0001f642", "A  B", "\x00\ufeff", "<a>&amp;%20"),
        ),
        "last_value_wins": [
            *(item(f"{key}: {a}", f"{key}: {b}") for key in TEXT_KEYS),
            item(*(f"{key}: {value}" for value in (a, b) for key in TEXT_KEYS), "priority: 9"),
            item(f"who: {a}", "lane: x", "who: ", "lane: y", "lane: x"),
            *(item(f"priority: {first}", f"priority: {last}") for first, last in ((1, "x"), ("x", 8), (9, 0), (8, ""))),
        ],
        "unknown_keys": [
            *(item(f"{key}: {a}", f"who: {b}") for key in unknown),
            item(f"note: {title}"),
            item(f"body: {a}", body=""),
        ],
        "priority_numbers": [item(f"priority: {number}") for number in numbers],
        "priority_words": [item(f"priority: {value}") for value in NOT_NUMBERS],
        "other_line_ends": [
            item(title).replace("\n", "\r\n"),
            *(item(f"{title}{mark}who: {a}{mark}---{mark}", body=f"{mark}{a}{mark}\n") for mark in NOT_LINE_ENDS),
            *(f"---{mark}{title}\n---\n" for mark in NOT_LINE_ENDS),
        ],
        "leading_empty_line": [
            item(body=start + rest) for start in ("\n", "\n\n", "\n\n\n", " \n", "\r\n", "\n ") for rest in ("", a)
        ],
        "body_unchanged": [
            item(body=body)
            for body in (f"{a}\n", f"{a}\n\n", f"{a}\n\n\n{b} \t", f"  {a}\n  {b}", f"{a}\r\n", f"{title}\npriority: 9")
        ]
        + [item(body="\ufeffe\u0301\x00\U0001f642\t\\n"), item(title, body=f"{a}\n") * 2],
        "short_texts": ["\n".join(lines) for n in range(1, 5) for lines in product(("---", "", "who: x"), repeat=n)],
        "mixed": [soup() for _ in range(30)],
        "large": [
            item(*["size: 1"] * 1100, f"title: {'t' * 132_000}", f"who: {a}", body="z\n" * 1100 + b),
            item(*[""] * 199_000, f"who: {a}"),
            item(body=a + "\n" * 199_000 + b),
        ],
    }
    for name, texts in chosen.items():
        # Two ordinary items, so that no constant or echo passes, and so that what a call leaves behind shows.
        yield _tests.case(name, ([text] for text in [ordinary(), *texts, ordinary()]))


def valid(case: Case) -> bool:
    texts = [text for (text,) in _tests.calls(case)]
    return all(len(text) <= 200_000 and not re.search(r"[\ud800-\udfff]|[0-9]{1001}", text) for text in texts)
