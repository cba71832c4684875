"""Plays scripts of requests, exits and kills to the service, and compares each reply with a model's."""

from collections.abc import Iterator
from itertools import zip_longest
from random import Random
from typing import Any

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Session, Transcript, excerpt, parse_reply

from .grading.kills import kills
from .grading.model import Origin, difference, replay
from .grading.script import Script
from .grading.service import service
from .grading.validity import is_valid


def cases(rng: Generator) -> Iterator[Case]:
    for write in (service, kills):
        script = Script(Random(int(rng.integers(1 << 63))))
        write(script)
        yield Case(write.__name__, script.data())


def drive(case: Case, session: Session) -> None:
    for start in case.data["starts"]:
        process, asked, answered = session.start(), 0, 0
        for step in start["steps"]:
            if _crashed(asked, answered):
                process, asked, answered = session.start(), 0, 0
            fatal = step is start["steps"][-1] and start["end"] == "kill"
            answered += len(process.ask(step["lines"], together=step["together"], kill=fatal))
            asked += len(step["lines"])
        process.close()


def _crashed(asked: int, answered: int) -> bool:
    """Return whether the service answered and then stopped. It is then restarted, so a crash costs one check."""
    return 0 < answered < asked


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    starts, transcripts, failures = case.data["starts"], iter(journal.starts), dict[str, str]()
    answers = iter(replay(tuple(tuple(line for step in s["steps"] for line in step["lines"]) for s in starts)))
    for number, start in enumerate(starts):
        transcript, asked = next(transcripts), 0
        for step in start["steps"]:
            if _crashed(asked, len(transcript.received)):
                transcript, asked = next(transcripts), 0
            replies = transcript.received[asked : asked + len(step["lines"])]
            asked += len(step["lines"])
            for line, reply in zip_longest(step["lines"], replies):
                answer = next(answers)
                if reply == answer.line or step["check"] in failures:
                    continue
                if wrong := _wrong(answer.value, reply, transcript):
                    failures[step["check"]] = (
                        f"sent     {excerpt(line.encode())}\n"
                        f"expected {excerpt(answer.line)}\n"
                        f"got      {wrong}{_history(answer.origin, starts[:number])}"
                    )
        if start["end"] == "exit" and not transcript.ending.clean:
            failures.setdefault(
                "exit",
                "sent     the end of the input\nexpected status 0, and no more output\n"
                f"got      the service {transcript.ending.summary}",
            )
    for name, about in case.data["checks"].items():
        detail = failures.get(name, "")
        yield Check(case=case.id, name=name, outcome="fail" if detail else "pass", detail=detail, **about)


def faults(case: Case) -> list[str]:
    return ["SIGKILL at an acknowledgement" for start in case.data["starts"] if start["end"] == "kill"]


def _wrong(expected: dict[str, Any], reply: bytes | None, transcript: Transcript) -> str | None:
    if reply is None:
        return f"no reply: the service {transcript.ending.summary}"
    try:
        where = difference(expected, parse_reply(reply))
    except ValueError as error:
        return f"{excerpt(reply)}, which is not JSON: {error!s:.100}"
    if where is None:
        return None
    return excerpt(reply) + (f", which differs at {excerpt(where.encode())}" if len(reply) > 80 and where else "")


def _history(origin: Origin | None, earlier_starts: list[dict[str, Any]]) -> str:
    """Describe the write that a wrong read should have returned, and the restarts since."""
    if origin is None:
        return ""
    then, line = origin
    since = dict.fromkeys({"exit": "an exit", "kill": "a SIGKILL"}[start["end"]] for start in earlier_starts[then:])
    return f"\nafter    {', then '.join([excerpt(line.encode()), *since])}"


def valid(case: Case) -> bool:
    return is_valid(case.data["starts"])
