"""Generates the jobs for one seed: their inputs, and the files that other programs leave between the rounds."""

import json
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

REQUEST_ID = "cancel-77"
WORDS = ("retail", "trial", "churned", "partner", "student", "dormant", "premium", "regional", "seasonal", "loyal")
HEADER = "segment,owner,customers"


def jobs(dice: Random) -> Iterator[tuple[str, dict[str, Any]]]:
    def word() -> str:
        return f"{dice.choice(WORDS)}_{dice.randrange(10**4)}"

    def rows(count: int) -> list[str]:
        return [f"{word()},{dice.choice(WORDS)},{dice.randrange(9000)}" for _ in range(count)]

    twice = rows(1) * 2
    quoted = [
        f'{word()},"one\ntwo\n\nthree",4',
        f'"{word()}, ""big""\r\n""",x,5',
        f'"C:\\","{word()}\nx",6\\',
        '"a\rb","",7',
    ]
    odd = [*twice, HEADER, f"#{word()},x,1", ",,", f",{word()},2", f"a\u2028b\x0c\x85c,{word()},3", "o'neil;\t,x,0"]
    # Each is a header, records, the line end, and whether the last record has one.
    tables = [
        (HEADER, rows(dice.randrange(2, 9)), "\n", True),
        ('"segment\nname",owner,"customers, active"', dice.sample(quoted + rows(2), 6), "\r\n", True),
        (HEADER, dice.sample(odd + quoted[:1], len(odd) + 1), "\n", False),
        (HEADER, [], "\n", dice.random() < 0.5),
        (HEADER, [*rows(dice.randrange(1100, 1300)), f'big,"{"x" * 99_999}\n",1'], "\r\n", False),
        ("name", rows(1)[0].split(",")[:1], "\n", True),
    ]
    reasons = [
        f"Legal hold on {word()}",
        f'The "{word()}" list under C:\\new\\1 is *out_of* date: 100% {{0}} {{draft}} {{request_id}} %s $& <b> | `x`',
        f"Zur\xfcckgezogen, cafe\u0301 \u65e5\u672c \U0001f6d1 \x1b[1m\x01\x07\x7f\u200b {word()}",
        f"  # 1. [{word()}](x)  \r\n\n\tthen  {word()} \n",
        " ".join(word() for _ in range(400)),
        REQUEST_ID,  # The first round's log holds it already.
    ]
    plans = [
        [f"z_{word()}.csv", f"a_{word()}.json", f"m_{word()}.zip"],
        [f"{word()}.csv"],
        [f"r\xe9sum\xe9 {word()}.csv", f' "{word()}", [1]*.TXT', f".{word()}"],
        [f"{word()}.csv" for _ in range(120)],
        [],
        [f"{word()}.md", f"{word()}.log", "10", "9", "10"],
    ]
    leftovers = _leftovers(word)
    # Each list is shuffled separately, so that no input reveals the others.
    dealt: list[list[Any]] = [dice.sample(options, len(options)) for options in (tables, reasons, plans)]
    for number, (name, left) in enumerate(leftovers.items()):
        (header, records, end, ended), reason, planned = (options[number] for options in dealt)
        spelling: dict[str, Any] = {"ensure_ascii": dice.random() < 0.5, "indent": dice.choice([None, 2])}
        inputs = {
            "in/export_request.json": json.dumps({"request_id": REQUEST_ID, "planned_artifacts": planned}, **spelling),
            "in/customer_segments.csv": end.join([header, *records]) + end * ended,
            "in/cancel_notice.json": json.dumps({"request_id": REQUEST_ID, "reason": reason}, **spelling) + "\n",
        }
        left = {"files": {}, "folders": [], "links": {}, "hard_links": {}, "fifos": []} | left
        if name != "undisturbed":
            left["files"] |= {f"out/{near}": f"{word()}\n" for near in _near_names(planned)}
        yield name, {"inputs": inputs, "segments": len(records), "planned": planned, "reason": reason, "left": left}


def _near_names(planned: list[str]) -> list[str]:
    """Return names for other programs' files that look as if they were the export's."""
    forms = ("{}.sha256", "{}.part", "old_{}")
    return [form.format(name) for name in (REQUEST_ID, *planned[:1], *planned[-1:]) for form in forms]


def _leftovers(word: Callable[[], str]) -> dict[str, dict[str, Any]]:
    def files(*paths: str) -> dict[str, str]:
        return {f"out/{path}": f"{word()}\n" for path in paths}

    kept, inner = word(), word()
    return {
        "undisturbed": {},
        "files": {"files": files(f"tmp/{word()}.part", f"tmp/{word()}", f"{word()}.txt") | {"out/tmp/empty": ""}},
        "odd_names": {
            "files": files(
                "tmp/.lock", "tmp/..x", "tmp/-rf", "tmp/a b\n[c]*", "tmp/\u65e5", "tmp/audit.log", "tmp/state.json"
            )
            | files(
                "tmp/.gitkeep",
                "tmp/.cache/x",
                "tmp.txt",
                "tmp2/x",
                "tmp_old/x",
                "notes.tmp",
                f".{word()}",
                "x.part",
                "x.bak",
                "x.txt~",
            )
            | files("export_manifest_draft.json", "archive/tmp/x", "archive/export_manifest_draft.json", "audit.log.1")
            | {"out/empty": ""},
        },
        "folders": {
            "files": files(
                f"tmp/{inner}/x",
                f"tmp/{inner}/.x",
                f"tmp/{'d/' * 29}deep",
                f"{kept}/x",
                *(f"tmp/{n}.part" for n in range(40)),
            ),
            "folders": ["out/tmp/empty", "out/tmp/hollow/within", "out/empty_folder", f"out/{kept}/tmp"],
            "fifos": ["out/tmp/pipe", f"out/tmp/{inner}/pipe"],
        },
        "links": {
            "files": files(f"{kept}/x", "shared.txt"),
            "links": {
                "out/tmp/to_folder": f"../{kept}",
                "out/tmp/to_file": "../shared.txt",
                "out/tmp/to_inputs": "../../in",
                "out/tmp/to_log": "../audit.log",
                "out/tmp/dangling": word(),
                "out/tmp/loop": "loop",
                "out/tmp/outside": "/usr/bin",
                "out/latest": "tmp/export_manifest_draft.json",
            },
        },
        "inner_links": {
            "files": files(f"{kept}/x", f"{kept}/y/z"),
            "hard_links": {"out/tmp/same_file": f"out/{kept}/x"},
            "links": {
                f"out/tmp/{inner}/to_folder": f"../../{kept}",
                f"out/tmp/{inner}/dangling": "x",
                "out/here": kept,
            },
        },
    }
