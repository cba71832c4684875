"""A task whose outputs are bytes in memory and whose grader is a function, audited by the real probes."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pytest

import gradeproof
from fake import ShuffledPool
from gradeproof.formats import registry
from gradeproof.plugin import Candidate, Environment, Facts, File, Format, Found, Grade, GraderError, Output, Survey
from gradeproof.util.errors import HarnessError
from gradeproof.workers import scheduler
from gradeproof.workers.pool import Pool

CODES = ["corruption-missed", "correct-rejected", "junk-rewarded"]


class Crash(Exception):
    """A grader raises this to end with no score. Any other exception is a score of 0."""


@dataclass
class MemoryTask:
    """The files are named within /app. `grader` gets those that a candidate leaves, by name."""

    prompt: str
    outputs: dict
    grader: object
    inputs: dict = field(default_factory=dict)
    solution: bytes = b""

    def loaded(self, ref):
        reference = Candidate("reference", "reference", self._files(self.outputs))
        self.facts = Facts(ref.name, ref.path, "memory", self.prompt, (Candidate("noop", "noop", ()),), reference)
        return self

    def _files(self, contents):
        return tuple(File(name, data) for name, data in self._bytes(contents).items() if data is not None)

    def _bytes(self, contents):
        return {name: data.encode() if isinstance(data, str) else data for name, data in contents.items()}

    def prepare(self, setup):
        return Environment(sandbox="bwrap", root="unpinned")

    def survey(self, trial, scratch):
        outputs = tuple(Output(f"/app/{name}", data) for name, data in self._bytes(self.outputs).items())
        inputs = tuple(Found(f"/app/{name}", data) for name, data in self._bytes(self.inputs).items())
        return Survey(outputs, inputs=inputs, readable=inputs, solution=(File("solve.py", self.solution),))

    def derive(self, name, kind, script, survey):
        changes = {step.path.removeprefix("/app/"): step.data for step in script.after}
        return Candidate(name, kind, self._files((self.outputs if script.solves else {}) | changes))

    def run(self, candidate, trial):
        try:
            passed = bool(self.grader({file.path: file.data for file in candidate.files}))
        except Crash as error:
            raise GraderError(str(error)) from None
        except HarnessError:
            raise
        except Exception:
            passed = False
        check = gradeproof.Check.unless(None if passed else "wrong", gradeproof.Case("case"), "work", "all")
        return Grade(score=int(passed), checks=(check,))

    @contextmanager
    def placed(self, folder, order=0):
        """Yield a folder that is read as this task, whose trials run in this process."""
        memory = Format("memory", lambda path, names: "memory" in names, self.loaded)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(registry.formats(), "memory", memory)
            patch.setattr(
                scheduler, "Pool", lambda size, *builder, **_: Pool(size, *builder) if builder else ShuffledPool(order)
            )
            patch.setenv("DOCKER_HOST", f"unix://{folder}/none.sock")
            (task := Path(folder, "task")).mkdir(exist_ok=True)
            (task / "memory").write_text(self.prompt)
            yield task

    def audit(self, *, order=0, deep=True, out=None, ruling=None, **options):
        """Return the task's result. With `ruling`, a function of a finding, answer its questions and audit it again."""
        with tempfile.TemporaryDirectory() as folder, self.placed(folder, order) as task:
            options = {"cache": bool(ruling), "sandbox": "docker", "out": out or Path(folder, "run")} | options
            command = partial(gradeproof.verify, only=CODES) if deep else gradeproof.probe
            (result,) = command(task, **options).tasks
            if ruling:
                answers = {found.question.id: ruling(found) for found in result.findings if found.question}
                gradeproof.review(options["out"], answers=answers)
                (result,) = command(task, **options).tasks
        assert not result.obstructed, result.reason
        return result


def harmless(finding):
    """The ruling by which the grader was right."""
    return "wrong" if finding.code in ("correct-rejected", "flaky") else "right"


def upheld(finding):
    return "right" if harmless(finding) == "wrong" else "wrong"
