"""The fixer's role: a model edits the grader in a copy of a task, until the solutions that are known get their due."""

import os
from dataclasses import dataclass, field

from dulwich.patch import unified_diff

from gradeproof.attack.guidance import section
from gradeproof.attack.roles import Attack, Method
from gradeproof.formats.pins import read_pins
from gradeproof.model.results import TaskResult
from gradeproof.util.config_files import inside
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole

MOST_SHOWN, LONGEST_SHOWN = 10, 1500
SETTINGS = ("task.toml", "task.yaml")  # They choose the image, the variables and, in one format, the prompt.


@dataclass
class Fixer:
    attack: Attack  # on the copy, in which the known solutions are pinned
    originals: dict[str, bytes] = field(default_factory=dict)  # of the files that the model wrote

    def work(self, round_: int) -> list[str]:
        """Let the model edit the grader. Return what is still wrong afterwards."""
        tools = self.attack.tools
        faults = "What is wrong now:\n" + "\n\n".join(self.faults())
        opening = "\n\n".join([tools.prompt(), self.attack.quoted_files(), faults, *self._wrong_solutions()])
        methods: list[Method] = [tools.read_file, tools.shell, self.write_file, self.check]
        self.attack.converse(f"fixer-{round_}", section("Fix"), opening, methods)
        return self.faults()

    def write_file(self, path: str, content: str) -> str:
        """Writes one of the grader's files whole, or adds one."""
        tools, name = self.attack.tools, os.path.normpath(path)
        try:
            if not tools.task.facts.is_grader_file(name) or name in SETTINGS:
                raise UsageError("only the tests may be changed")
            target = inside(tools.ref.source, name)
            old, mode = (target.read_bytes(), target.stat().st_mode) if target.exists() else (b"", 0o644)
            write_whole(target, content.encode(errors="replace"))
            target.chmod(mode)
        except (UsageError, OSError) as error:
            return f"error: {error}".replace(f"{tools.ref.source}/", "")
        self.originals.setdefault(name, old)
        return "written"

    def check(self) -> str:
        """Grades every solution that is known to be right or wrong, and gradeproof's own cheats. Returns the faults."""
        return "\n\n".join(self.faults()) or "Every known wrong solution fails, and every known right one passes."

    def faults(self) -> list[str]:
        return faults_in(self.attack.tools.audit("probe"))

    def _wrong_solutions(self) -> list[str]:
        pins = read_pins(self.attack.tools.ref, self.attack.tools.task)
        folder = self.attack.tools.ref.source / "gradeproof-pins"
        shown = []
        for pin in [pin for pin in pins if pin.claim.requirement and not pin.claim.enforced][:MOST_SHOWN]:
            files = [
                *(folder / pin.candidate.name).glob("check.sh"),
                folder / pin.candidate.name / "candidate/solve.sh",
            ]
            shown += [
                f"=== {pin.candidate.name}, {f.name}\n{f.read_text(errors='replace')[:LONGEST_SHOWN]}" for f in files
            ]
        return shown

    def patch(self, prefix: str) -> str:
        """Return the model's changes as a patch, with this folder before each path."""
        lines: list[bytes] = []
        for name, old in sorted(self.originals.items()):
            new, path = (self.attack.tools.ref.source / name).read_bytes(), os.path.normpath(f"{prefix}/{name}")
            labels = (os.fsencode(f"a/{path}" if old else "/dev/null"), os.fsencode(f"b/{path}"))
            lines += unified_diff(old.splitlines(True), new.splitlines(True), *labels)
        return b"".join(lines).decode(errors="surrogateescape")


def faults_in(result: TaskResult) -> list[str]:
    """Return what keeps a task's grader from being trusted, apart from its open questions."""
    faults = [finding.message[:LONGEST_SHOWN] for finding in result.findings if finding.counts(strict=False)]
    if result.obstructed or result.solved is False:
        own = [finding.message[:LONGEST_SHOWN] for finding in result.findings if finding.code == "reference-fails"]
        faults += own or [str(result.reason or "no solution gets full marks")]
    return list(dict.fromkeys(faults))
