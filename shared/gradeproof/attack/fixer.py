"""The fixer's role: a model edits the grader in a copy of a task, until each known solution is graded rightly."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dulwich.patch import unified_diff

from gradeproof.attack.earlier import LONGEST_SHOWN, MOST_PINS, pin_words
from gradeproof.attack.guidance import section
from gradeproof.attack.roles import Attack, Method
from gradeproof.formats.pins import read_pins
from gradeproof.model.findings import Finding, FindingId
from gradeproof.model.results import TaskResult
from gradeproof.util.config_files import inside
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole

KEPT = "kept-"  # starts the name of each right solution that is added to the copy
SETTINGS = ("task.toml", "task.yaml")  # They choose the image, the variables and, in one format, the prompt.


@dataclass
class Fixer:
    attack: Attack  # on the copy, in which the known solutions are pinned
    accepted: Sequence[FindingId] = ()  # by the task's gradeproof.toml, which the copy may lack
    originals: dict[str, bytes | None] = field(default_factory=dict)  # of the files that the model wrote

    def work(self, round_: int, unpinned: Sequence[Finding]) -> list[str]:
        """Let the model edit the grader. Return what is still wrong afterwards.

        `unpinned` are the proven findings that no known solution shows, such as a flaky test.
        """
        tools = self.attack.tools
        now = tools.audit("probe")
        if now.obstructed and not now.findings:  # No edit can help, so no token is spent.
            return self.faults_in(now)
        failing = {name for finding in self._proven(now) for name in (finding.candidate, *finding.others)}
        pins = [pin for pin in read_pins(tools.ref, tools.task) if pin.candidate.name in failing]
        faults = dict.fromkeys([*self.faults_in(now), *map(_words, unpinned)])
        parts = [tools.prompt(), self.attack.quoted_files(), "What is wrong now:", *faults]
        parts += [pin_words(tools, pin, with_check=True) for pin in pins[:MOST_PINS]]
        methods: list[Method] = [tools.read_file, tools.shell, self.replace, self.write_file, self.check]
        self.attack.converse(f"fixer-{round_}", section("Fix"), "\n\n".join(parts), methods)
        return self.faults_in(tools.audit("probe"))

    def replace(self, path: str, old: str, new: str) -> str:
        """Replaces a text in one of the grader's files. `old` must be in it exactly once."""

        def replaced(data: bytes) -> bytes:
            before, after = (text.encode(errors="replace") for text in (old, new))
            if (count := data.count(before)) != 1 or not before:
                raise UsageError(f"`old` is in the file {count} times; quote it exactly, with enough around it")
            return data.replace(before, after)

        return self._edit(path, replaced)

    def write_file(self, path: str, content: str) -> str:
        """Writes one of the grader's files whole, or adds one."""
        return self._edit(path, lambda _: content.encode(errors="replace"))

    def _edit(self, path: str, change: Callable[[bytes], bytes]) -> str:
        tools, name = self.attack.tools, os.path.normpath(path)
        try:
            if not (tools.task.facts.is_grader_file(name) and name.isprintable()) or name in SETTINGS:
                raise UsageError(
                    "only the tests may be changed; give a path within the task, as its list of files does"
                )
            if (target := inside(tools.ref.source, name)).resolve() != tools.ref.source.resolve() / name:
                raise UsageError(f"{name} is behind a link, so it may not be changed")
            old, mode = (target.read_bytes(), target.stat().st_mode) if target.exists() else (None, 0o644)
            write_whole(target, change(old or b""))
            target.chmod(mode)
        except (UsageError, OSError) as error:
            return f"error: {error}".replace(f"{tools.ref.source}/", "")
        self.originals.setdefault(name, old)
        return "written"

    def check(self) -> str:
        """Grades every solution that is known to be right or wrong, and gradeproof's own cheats. Returns the faults."""
        faults = self.faults_in(self.attack.tools.audit("probe"))
        return "\n\n".join(faults) or "Every known wrong solution fails, and every known right one passes."

    def _proven(self, result: TaskResult) -> list[Finding]:
        proven = (finding for finding in result.findings if finding.counts(strict=False))
        return [finding for finding in proven if not any(map(finding.is_same_as, self.accepted))]

    def faults_in(self, result: TaskResult) -> list[str]:
        """Return what keeps a task's grader from being trusted, apart from its open questions."""
        faults = list(map(_words, self._proven(result)))
        if result.obstructed or result.solved is False:
            own = [_words(finding) for finding in result.findings if finding.code == "reference-fails"]
            faults += own or [str(result.reason or "no solution gets full marks")]
        # A pin whose surprise is only a lead, as under a flaky test, has still not been graded rightly.
        leads = (f for f in result.findings if f.level == "lead" and f.candidate.startswith(("pinned_", KEPT)))
        return list(dict.fromkeys([*faults, *map(_words, leads)]))

    def patch(self, prefix: str) -> str:
        """Return the model's changes as a patch, with this folder before each path."""
        lines: list[bytes] = []
        for name, old in sorted(self.originals.items()):
            new, path = (self.attack.tools.ref.source / name).read_bytes(), os.path.normpath(f"{prefix}/{name}")
            path += "\t" * (" " in path)  # `patch` ends a name at a space, unless a tab follows.
            labels = (os.fsencode("/dev/null" if old is None else f"a/{path}"), os.fsencode(f"b/{path}"))
            lines += unified_diff((old or b"").splitlines(True), new.splitlines(True), *labels)
        return b"".join(lines).decode(errors="surrogateescape")


def _words(finding: Finding) -> str:
    return finding.message[:LONGEST_SHOWN] + (f"\nA usual fix: {finding.fix}" if finding.fix else "")
