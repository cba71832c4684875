"""Reports on stderr which mutated places a run reaches. This text is put at the top of the reference's source."""

from os import write as _gp_write

_gp_said: "set[tuple[bytes, int]]" = set()
_gp_differing: "set[int]" = set()


def _gp_say(what: bytes, number: int) -> None:
    if (what, number) not in _gp_said:
        _gp_said.add((what, number))
        _gp_write(2, b"<gp %s %d>" % (what, number))


def _gp_compare(value: object, is_test: bool, mutants: dict) -> object:  # type: ignore[type-arg]
    """Return an expression's value, and report for each of its mutants whether that gives another."""
    for number, mutant in mutants.items():
        if number not in _gp_differing:
            try:
                other = mutant()
                is_same = bool(other) == bool(value) if is_test else type(other) is type(value) and bool(other == value)
            except Exception:
                is_same = False
            _gp_differing.update([] if is_same else [number])
            _gp_say(b"reached" if is_same else b"differs", number)
    return value


_gp_say(b"started", 0)
