"""Keys, values and requests that stores get wrong. Each list holds every kind on every seed."""

from typing import Any

from .script import Script, batch, delete, get, put, swap

DEEPEST, MOST_DIGITS = 64, 1000
# What breaks a line or a field for some reader, and what some encoding cannot hold.
AWKWARD = '\n\r\t\0\x0b\x0c\x1c\x1e\x7f\x85\xa0\u2028\u2029\ufeff\ufffd\uffff"\\/\xe9\u4e16\U0001f600\U0010ffff'


def twin_keys(s: Script) -> list[tuple[str, str]]:
    """Pairs of keys that some way of storing them would confuse, each pair in a random order."""
    number, long = s.dice.randrange(2, 1000), s.word() * 30
    bare = [
        ("", " "),
        ("__proto__", "constructor"),
        ("null", "None"),
        (".", ".."),
        ("%", "*"),
        (str(number), f"0{number}"),
        (f"{number}.0", f"{number}e0"),
        ("plumless", "buckeroo"),  # one CRC-32
        (f"{long}a{long}", f"{long}b{long}"),
        (f"{long * 20}a", f"{long * 20}b"),
    ]
    endings = [
        *[("k", "K"), ("\xe9", "e\u0301"), ("\xdf", "ss"), ("\ufb01", "fi"), ("Aa", "BB"), ("\u4e16", "\u754c")],
        *[("", " "), ("", "\n"), ("\0a", "\0b"), ("\r\n", "\n"), ("\u2028", "\x85"), ("\t", "\\t"), ("_", "x")],
        *[("\U0001f600", "\U0001f601"), ("/a", "%2Fa"), ("/../b", "\\..\\b"), ("'", '"'), (".c", ":c"), ("=,;|", "")],
        (AWKWARD, AWKWARD[::-1]),
    ]
    stems = s.words(len(endings))
    pairs = [*bare, *((stem + one, stem + other) for stem, (one, other) in zip(stems, endings, strict=True))]
    pairs += [(lead + stem, stem) for lead, stem in zip(" \ufeff#_", s.words(4), strict=True)]
    return [tuple(s.mixed(pair)) for pair in s.mixed(pairs)]


def keys_by_length(s: Script) -> list[str]:
    """Twins that differ at the very end, around the lengths at which a name stops fitting once it is encoded."""
    lengths = (32, 64, 85, 100, 126, 150, 189, 220, 250, 254, 255, 511, 1024)
    stems = [(s.word() * 120)[:length] for length in lengths] + ["\u4e16" * 30, "\xe9" * 100, "\U0001f600" * 64]
    return [stem + last for stem in stems for last in "ab"]


def integer(s: Script, digits: int) -> int:
    """Return a random integer that ends in 1, so that no double holds a long one exactly."""
    return s.dice.randrange(10 ** (digits - 2), 10 ** (digits - 1)) * 10 + 1


def nested(leaf: Any, depth: int, shape: str) -> Any:
    for level in range(depth):
        leaf = [leaf] if shape[level % len(shape)] == "a" else {"n": leaf}
    return leaf


def odd_values(s: Script) -> list[Any]:
    word = s.word()
    integers = [2**53 + 1, -(2**53) - 1, 2**63, -(2**63) - 1, 2**64 + 1, integer(s, 30), integer(s, 400)]
    integers += [integer(s, MOST_DIGITS), -integer(s, MOST_DIGITS)]
    doubles = [0.1 + 0.2, 5e-324, -1.7976931348623157e308, 1e21, 1.5e-7, 2.0, 1.2345678901234567e20, s.dice.random()]
    empty: list[Any] = [None, False, 0, "", [], {}]
    lookalikes = ["null", "true", "007", "1e3", "NaN", "[1]", f'"{word}"', f"{integer(s, 25)}", f"{integer(s, 20)}n"]
    markers = ["__deleted__", "__tombstone__", {"deleted": True}, {"$bigint": "5"}, {"value": word}, delete(word)]
    texts = [f" {word}  x\n", AWKWARD, "e\u0301\ufb01", "\\u0041\\n\\", "2026-01-02T03:04:05Z"]
    members = {"__proto__": {word: 1}, "": None, "10": 1, "9": 2, "01": 3, "a": 4, "A": 5, AWKWARD: 6, "toJSON": 7}
    scalars = [True, 1, -1, *empty, *integers[:6], *doubles, *lookalikes, *texts]
    twins = [{"\xe9": 1, "e\u0301": 2}, {"k": 1, "K": 2}, {"1": 1, "01": 2}]
    structures = [
        *twins,
        [3, 1, 2, 1, None],
        [None],
        [["a", 1]],
        members,
        {word: None, "z": {"y": [{"b": 1, "a": 2}], "x": 0}},
    ]
    deep = [nested(integer(s, 20), DEEPEST, shape) for shape in ("a", "o", "ao")]
    within = [scalars, {f"k{index}": item for index, item in enumerate(scalars)}, [integers[-1]]]
    return s.mixed([*scalars, *integers[6:], *markers, *structures, *deep, *within])


def near_misses(s: Script) -> dict[str, list[tuple[Any, Any]]]:
    """Pairs of values that are not equal, by check. No pair is an integer and its double, which is left open."""
    word, big, longest = s.word(), integer(s, 25), integer(s, MOST_DIGITS)
    return {
        "booleans": [(True, 1), (False, 0), (True, 1.0), (False, 0.0), buried((True, 1), "a" * (DEEPEST - 5))],
        "types": [
            *[(None, False), (None, 0), (None, ""), ("", 0), ([], {}), ([], None), ({}, None), ([], "")],
            *[("7", 7), ("true", True), ("null", None), ("[1]", [1]), ([word], word), ("ab", ["a", "b"])],
            *[({"a": 1}, [["a", 1]]), ({"0": 1}, [1]), (str(big), big), (["a"], {"a": "a"})],
        ],
        "numbers": [
            *[(2**53, 2**53 + 1), (big, big + 1), (longest, longest + 1), (big, big + 2**64), (-1, -2), (5, -5)],
            *[(0.3, 0.1 + 0.2), (1e-20, 2e-20), (3, 3.5), (longest, 0.5)],
        ],
        "contents": [
            *[(word, word.upper()), (word, f"{word} "), ("a b", "ab"), ("\xe9", "e\u0301"), ("a\0b", "a\0c")],
            *[(f"{word * 120}a{word * 120}", f"{word * 120}b{word * 120}"), (["a,b"], ["a", "b"])],
            *[([1, 2], [2, 1]), ([1], [1, 1]), ([[1], 2], [1, [2]]), ({"a": 1}, {"a": 1, "b": None})],
            *[({"a": None}, {"b": None}), ({"a": 1, "b": 2}, {"a": 2, "b": 1}), ({"a": 1}, {"A": 1})],
            ({"__proto__": 1}, {"__proto__": 2}),
            buried((1, 2), ("ao" * DEEPEST)[: DEEPEST - 5]),
        ],
    }


def buried(pair: tuple[Any, Any], shape: str) -> tuple[Any, Any]:
    """Both values inside the same arrays (a) and objects (o)."""
    return nested(pair[0], len(shape), shape), nested(pair[1], len(shape), shape)


def lookalikes(s: Script) -> list[tuple[Any, Any]]:
    """Values that a language's own equality takes for the same, inside every kind of container."""
    big = integer(s, 25)
    pairs = [(True, 1), (0, False), (big, big + 1)]
    return [buried(pair, shape) for pair in pairs for shape in ("", "a", "o", "aaooa", "ooaao")]


def _without(request: dict[str, Any], field: str) -> dict[str, Any]:
    return {name: value for name, value in request.items() if name != field}


def _misspelled(*ops: str) -> list[Any]:
    return [wrong for op in ops for wrong in (op.upper(), f"{op} ", op[:-1], f"{op}s", [op])]


def invalid_requests(s: Script, held: str, empty: str, absent: str) -> dict[str, list[Any]]:
    """Return invalid requests, by check. If run, they change `held` (its own name), `empty` (null) or `absent`."""
    new = s.word()
    whole = [put(held, new), get(held), delete(held), swap(held, held, new)]
    names = ["", "set", "del", "clear", "keys", "exit", "constructor", "__init__"]
    keys: list[Any] = [None, 0, 7, 1.5, True, False, [], [held], {}, {"key": held}]
    ops: list[Any] = [
        *names,
        new,
        None,
        1,
        True,
        [],
        {"op": "put"},
        *_misspelled("put", "get", "delete", "cas", "batch"),
    ]
    return {
        "not_objects": [None, True, False, 0, 7, 1.5, "", "op", [], ["op"], [put(held, new)], '{"op":"get","key":""}'],
        "unknown_ops": [{}, *({**swap(held, held, new), "operations": [], "op": op} for op in ops)],
        "key_types": [{**request, "key": key} for request in whole for key in keys],
        "missing_fields": [
            *(_without(request, field) for request in whole for field in request),
            *(_without(swap(key, None, new), field) for key in (empty, absent) for field in ("expected", "value")),
            _without(swap(held, new, new), "value"),
            _without(put(absent, new), "value"),
            {"op": "put", "Key": held, "Value": new},
        ],
        "batch_shapes": [
            {"op": "batch"},
            {"op": "batch", "ops": []},
            {"operations": [put(held, new)]},
            *({"op": "batch", "operations": bad} for bad in (None, False, 0, "", new, {}, put(held, new))),
        ],
    }


def spoilers(s: Script, held: str) -> list[Any]:
    """Operations that no batch may hold."""
    new = s.word()
    keys: list[Any] = [None, 7, True, [held], {}]
    return s.mixed(
        [
            *(None, 0, "put", [], {}, ["put", held, new], [put(held, new)]),
            *(get(held), swap(held, held, new), batch(), batch(put(held, new)), {**batch(), "key": held, "value": 1}),
            *({**put(held, new), "op": op} for op in (new, None, *_misspelled("put", "delete"))),
            *(_without(request, field) for request in (put(held, new), delete(held)) for field in request),
            *(request for key in keys for request in (put(key, new), delete(key))),
        ]
    )
