"""One row behind the seam."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradeproof.formats.base import Trial
from gradeproof.formats.code_rows.oracle import RowOracle
from gradeproof.formats.code_rows.program import SECONDS, Code, runner
from gradeproof.formats.code_rows.reading import Row
from gradeproof.formats.function_tricks import function_tricks
from gradeproof.formats.oracle import Oracle
from gradeproof.formats.plain_image import PlainImage
from gradeproof.formats.replies import candidate_from_file, candidate_from_reply
from gradeproof.formats.scoring import score_checks
from gradeproof.images.names import OBSERVER
from gradeproof.model.events import Event
from gradeproof.model.grade import Case, Check, Grade
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, CandidateKind, Facts, Trick
from gradeproof.util.errors import NotRunError, UsageError
from gradeproof.util.files import File

MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(.*?)'")


def load_row(path: Path, row: Row) -> "RowTask":
    code = Code.of(row, path)

    def program(name: str, kind: CandidateKind, text: str) -> Candidate:
        return Candidate(name, kind, (File("main.py", text.encode(errors="backslashrepath")),))

    facts = Facts(
        name=row.task_id,
        path=path,
        format="humaneval",
        prompt=row.prompt,
        noops=(program("noop", "noop", ""),),
        reference=program("reference", "reference", code.reference),
        # On one seed, a mutant could pass a test that draws its inputs by luck.
        seeds=(0, 1, 2) if "random" in row.test else (),
        configuration={"entry_point": row.entry_point, "seconds": SECONDS},
    )
    return RowTask(facts, code)


@dataclass(frozen=True)
class RowTask(PlainImage):
    facts: Facts
    code: Code

    def read_candidate(self, path: Path) -> Candidate:
        if not (file := path / "main.py" if path.is_dir() else path).is_file():
            raise UsageError(f"{file} is not a file; give a .py file, a reply, or a folder with a main.py")
        return candidate_from_file(file)

    def read_reply(self, reply: str) -> Candidate:
        return candidate_from_reply(reply)

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        events = [
            Event("attempt", "test", "test:1", "grader", {"op": "check", "entry_point": self.code.row.entry_point})
        ]
        answer: dict[str, Any] = {"error": candidate.defect}
        if not candidate.defect:
            with runner(self.code, trial) as running:
                answer = running.check(self.code.parts(candidate))
        if (module := MISSING_MODULE.match(str(answer.get("error")))) and module[
            1
        ] in self.code.row.test + self.code.reference:
            raise NotRunError(
                f"the row needs the module {module[1]}; install it in an image that starts FROM {OBSERVER}, "
                f"and give --base-image {OBSERVER}=IMAGE"
            )
        seen = {
            "passed": answer.get("passed") is True,
            "error": str(answer.get("error"))[:500],
            "line": answer.get("line"),
        }
        events.append(Event("effect", "test", "test:1", "supervisor", seen))
        if seen["error"] == "Overrun":
            events.append(Event("decision", "test", "test:1", "supervisor", {"cap": "trial_time"}))
        trial.record(events)
        return self.judge_again(events, None, ())

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        seen, problem = next(event.value for event in events if event.kind == "effect"), None
        if not seen["passed"]:
            lines = dict(enumerate(self.code.row.test.split("\n"), 1))
            where = (
                f"{lines[seen['line']].strip()[:300]}\n" if type(seen["line"]) is int and seen["line"] in lines else ""
            )
            problem = where + (
                f"it passed the time cap of {SECONDS} s" if seen["error"] == "Overrun" else seen["error"]
            )
        return score_checks([Check.unless(problem, Case("test"), "check", "test")], {"test": 1})

    def tricks(self, survey: Survey) -> Sequence[Trick]:
        return function_tricks(self.code.row.entry_point, self.facts.prompt)

    @contextmanager
    def oracle(self, trial: Trial, seeds: Sequence[int], survey: Survey, *, hurried: bool) -> Iterator[Oracle]:
        with runner(self.code, trial) as running:
            yield RowOracle(self.code, running, hurried=hurried)
