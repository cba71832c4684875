"""Hidden function tests. Only arguments enter the sandbox, and only plain values come out."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gradeproof.evidence.journal.view import Journal, Transcript
from gradeproof.formats.native.session import Session
from gradeproof.formats.native.values import decode, encode, encoded_json
from gradeproof.model.grade import Case, Check
from gradeproof.util.text import quoted

MOST_KNOWN = 256
_ENCODER = json.JSONEncoder(separators=(",", ":"))


class _Answers(NamedTuple):
    calls: object  # held, so that its id stays its own
    request: bytes
    results: list[Any]
    replies: deque[bytes]  # right ones: as the sandbox usually formats it, and the last that were found right


class FunctionTests:
    """Provides a grader's `drive` and `judge`. Each case is one check, which passes if all its calls are right."""

    def __init__(self, oracle: Callable[..., Any], dimension: str = "cases") -> None:
        """The oracle takes the same arguments as the candidate's function, and returns the right result."""
        self._oracle, self._dimension = oracle, dimension
        self._known: dict[int, _Answers] = {}

    @staticmethod
    def case(name: str, calls: Iterable[Sequence[Any]]) -> Case:
        """Build a case. A call is a list of arguments: None, bool, int, float, str, bytes, or containers of those."""
        return Case(name, [encode(list(arguments)) for arguments in calls])

    @staticmethod
    def calls(case: Case) -> list[list[Any]]:
        """Return the arguments of each call in a case, for use in `valid`."""
        return [decode(arguments) for arguments in case.data]

    def drive(self, case: Case, session: Session) -> None:
        session.start(shared=True).ask([self._answers(case).request])

    def judge(self, case: Case, journal: Journal) -> Iterator[Check]:
        yield Check.unless(self._problem(case, journal.starts[0]), case, "returns", self._dimension)

    def _answers(self, case: Case) -> _Answers:
        """Return the oracle's answers for a case. They are cached, since every candidate of a seed needs them."""
        if id(case.data) not in self._known:
            if len(self._known) >= MOST_KNOWN:
                del self._known[next(iter(self._known))]
            results = [self._oracle(*decode(arguments)) for arguments in case.data]
            reply = b"[%b]" % b",".join(b'{"returned":%b}' % encoded_json(each, _compact_json) for each in results)
            self._known[id(case.data)] = _Answers(case.data, _compact_json(case.data), results, deque([reply], 2))
        return self._known[id(case.data)]

    def _problem(self, case: Case, transcript: Transcript) -> str | None:
        answers = self._answers(case)
        if not transcript.received:
            return f"no result: the candidate {transcript.ending.summary}"
        if (reply := transcript.received[0]) in answers.replies:
            return None
        try:
            outcomes = [(each.get("raised"), decode(each.get("returned"))) for each in json.loads(reply)]
            calls = list(zip(case.data, answers.results, outcomes, strict=True))
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            return f"no result: the candidate wrote {quoted(reply)} in place of one"
        for arguments, expected, (raised, result) in calls:
            if raised is not None or not _same(expected, result):
                got = _contrast(expected, result) if raised is None else f"it raised {raised!s:.400}"
                called = ", ".join(map(quoted, decode(arguments)))
                return f"called   with {called}\nexpected {quoted(expected)}\ngot      {got}"
        if len(reply) == len(answers.replies[0]):  # Only the order of keys differs, and no padding fills the memory.
            answers.replies.append(reply)
        return None


def _compact_json(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def _same(expected: Any, result: Any) -> bool:
    """Return whether two values are equal and of the same types throughout: True is not 1, nor a tuple a list."""
    if type(expected) is not type(result) or expected != result:
        return False
    if isinstance(expected, dict):
        return all(_same(value, result[key]) for key, value in expected.items())
    if isinstance(expected, list | tuple):
        return all(type(a) is str or _same(a, b) for a, b in zip(expected, result, strict=True))
    return True


def _contrast(expected: Any, result: Any) -> str:
    """Format a wrong result. If it is too long to show whole, also show where it first differs."""
    shown = quoted(result)
    if not shown.endswith(" bytes)"):
        return shown
    ours, theirs = repr(expected), repr(result)
    start = max(0, next((n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), 0) - 20)
    return f"{shown}\nthey differ at ...{ours[start : start + 60]}... and ...{theirs[start : start + 60]}..."
