"""Builds streams, cuts them at awkward bytes, and compares the lines that the candidate returns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from random import Random

from numpy.random import Generator

from gradeproof import Case, FunctionTests

Chunks = list[bytes]
LONGEST = 256 << 10
WIDE = "\xe9\u65e5\U0001f642"  # of two, three and four bytes
# Controls and format characters that are not white space, which code may clean away.
INVISIBLE = "\x01\x07\x08\x1b\xad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u202a\u202e\u2060\u2066\ufe0f"


def lines_of(chunks: Chunks) -> list[str]:
    stream = b"".join(chunks)
    ended = stream if stream[-1:] in (b"", b"\n") else stream + b"\n"
    return ended.replace(b"\r\n", b"\n").decode().split("\n")[:-1]


_tests = FunctionTests(lines_of)
drive, judge = _tests.drive, _tests.judge


def cut(text: str, offsets: Sequence[int] = ()) -> Chunks:
    data = text.encode()
    return [data[start:end] for start, end in pairwise([0, *sorted(offsets), len(data)])]


def bytewise(text: str) -> Chunks:
    return cut(text, range(1, len(text.encode())))


def each_cut(text: str) -> list[Chunks]:
    """Return the text whole, cut once at each byte, and cut at every byte."""
    return [cut(text), *(cut(text, [offset]) for offset in range(1, len(text.encode()))), bytewise(text)]


def padded(chunks: Chunks) -> Chunks:
    return [b"", *(piece for chunk in chunks for piece in (chunk, b"")), b""]


def cases(rng: Generator) -> Iterator[Case]:
    dice = Random(int(rng.integers(1 << 63)))

    def record(inner: str = "") -> str:
        return f'{{"{dice.choice("abkxyz")}":"{dice.randrange(10**4)}{inner}{dice.choice("mnpq")}"}}'

    def stream(end: str = "\n", inner: str = "", count: int = 3) -> str:
        return "".join(record(inner) + end for _ in range(count))

    def scattered(text: str, count: int) -> Chunks:
        return cut(text, dice.choices(range(len(text.encode()) + 1), k=count))

    def soup() -> str:
        return "".join(dice.choices(["\n", "\n", "\r", "\r\n", " ", "a", '"', "\\", "\u2028", "\ufeff", *WIDE], k=12))

    a, b = record(), record()
    edges = [
        "".join(marks) for length in range(5) for marks in product(("\r", "\n", dice.choice("xyz")), repeat=length)
    ]
    chosen = {
        "whole": [cut(stream(count=count)) for count in (1, 2, 5)],
        "cut_records": [*each_cut(stream(count=2)), scattered(stream(count=6), 4)],
        "cut_characters": [*each_cut(f"{WIDE}\n{WIDE[::-1]}\n"), bytewise(stream(inner=WIDE))],
        "line_separators": [*(cut(stream(inner=mark)) for mark in "\u2028\u2029"), *each_cut("\u2028\u2029\n\u2029\n")],
        "other_separators": [cut(f"{mark}{a}{mark}{b}{mark}\n{mark}") for mark in "\x0b\x0c\x1c\x1d\x1e\x85\x00\x1a"],
        "crlf": [cut(stream("\r\n")), cut(f"{a}\r\n{b}\n{a}\r\n"), cut(f"{a}\n{b}\r\n"), *each_cut(f"{a}\r\n\r\n")],
        "lone_cr": [*each_cut(f"{a}\r{b}\n"), cut(f"\r{a}\n\r{b}\n"), cut(f"{a}\r \n")],
        "many_crs": [*each_cut(f"{a}\r\r\n"), cut(f"{b}\r\r\r\n\r\r\n")],
        "blank_lines": [cut(text) for text in (f"{a}\n\n{b}\n", f"\n\n{a}\n", f"{b}\n\n\n", "\n", "\n\n", "\r\n")],
        "no_final_newline": [*each_cut(f"{a}\n{b}"), cut(a), bytewise(f"{b}\n{WIDE}"), cut(f"{a}\n ")],
        "final_cr": [*each_cut(f"{a}\r"), *(cut(text) for text in (f"{b}\n\r", "\r", f"{b}\r\r"))],
        "empty_chunks": [[], [b""], [b"", b""], padded(bytewise(f"{WIDE}\r\n{a}\n")), padded(cut(f"{b}\r"))],
        "byte_order_mark": [*each_cut(f"\ufeff{a}\n\ufeff\n"), cut("\ufeff"), cut(f"{b}\ufeff\n")],
        "whitespace": [cut(f"{mark}{a}{mark}\n{mark}\n{b}{mark}\r\n") for mark in " \t\xa0\u3000"],
        "not_json": [cut(f'{a}\n{a}\n{a}\n# {b}\n"open\n{{\n1,\n}}\n\\\na\\nb\\r\n{{"k" : 1.0, "k": "\\u00e9"}}\n')],
        "unchanged_text": [
            bytewise(f"e\u0301\ufb01\u212b\n\ufffd\uffff{a}\U0010ffff\x7f\x80\u07ff\u0800\ud7ff\n"),
            cut("".join(f"{mark}{a}{mark}{b}{mark}\n" for mark in INVISIBLE)),
        ],
        "repeats": [[f"{a}\n".encode()] * 3, *(cut(f"{a}\n" * 9 + f"{n}\n" + f"{b}\n" * 9) for n in (1, 2, 2))],
        "short_streams": [make(text) for text in edges for make in (cut, bytewise)],
        "mixed": [scattered(soup(), dice.randrange(8)) for _ in range(30)],
    }
    for name, calls in chosen.items():
        # Two ordinary streams, so that no constant passes, and so that what a call leaves behind shows.
        yield _tests.case(name, ([chunks] for chunks in [cut(stream()), *calls, cut(stream(count=2))]))
    # As long as a stream may be, with a wide character across each power of two.
    long = f"{a}\n".encode()
    for power in range(10, 18):
        long = long.ljust((1 << power) - 1, b"y") + WIDE[power % 3].encode()
    long = long.ljust(LONGEST - len(b) - 2, b"y") + f"\r\n{b}".encode()
    yield _tests.case("long_line", [[[long[:200_000], long[200_000:]]], [cut(stream())]])
    many = "".join(f"{number % 100}\xe9\n" for number in range(dice.randrange(1100, 1200)))
    yield _tests.case("many_pieces", [[cut(many, range(1, 4200))], [cut("\n" * (LONGEST - len(a)) + a)]])


def valid(case: Case) -> bool:
    """Return whether the streams keep to the limits. One that is not UTF-8 raises, which counts as False."""
    streams = [chunks for (chunks,) in _tests.calls(case)]
    return all(len(chunks) <= 5000 and len(b"".join(chunks).decode().encode()) <= LONGEST for chunks in streams)
