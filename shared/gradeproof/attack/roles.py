"""One task's attack: a model lists the requirements, solves the task, and then attacks it. Another judges."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gradeproof.agents.conversation import Conversation, arguments_of
from gradeproof.agents.reviewer import ask_model
from gradeproof.agents.server import Model, ToolCall
from gradeproof.attack.earlier import earlier_claims
from gradeproof.attack.exam import failure_of
from gradeproof.attack.guidance import OPENING, section
from gradeproof.attack.replies import ReplyTools
from gradeproof.attack.spending import Account, Metered
from gradeproof.attack.tools import Toolbox, tool_of
from gradeproof.formats.claims import read_requirements
from gradeproof.formats.contents import contents_of
from gradeproof.model.claims import ONLY_CLAIMS, SETTINGS_FILE, AttackResult
from gradeproof.model.events import Event
from gradeproof.model.results import TaskResult
from gradeproof.model.rulings import Ruling
from gradeproof.reports.output_map import rows_of
from gradeproof.util.errors import ModelError
from gradeproof.util.files import write_whole

# How much of a task's tokens may be used by the end of each role, so that the later ones get their turn.
SHARES = {"requirements": 0.1, "solver": 0.35, "attacker": 0.85, "fixer": 0.85}
DONE = "When you are done, reply without calling a tool. You may make several calls in one reply."
QUOTED_BYTES, MOST_LEADS = 30_000, 12
Method = Callable[..., str]


@dataclass
class Attack:
    tools: Toolbox
    model: Model
    judge: Model
    account: Account
    folder: Path  # gets the transcripts
    problems: list[str] = field(default_factory=list)
    failed: str | None = None  # why no request can succeed
    reference: str | None = None  # which solution stands in for the reference, and on whose word
    _events: dict[str, list[Event]] = field(default_factory=dict)

    def run(self, audit: TaskResult) -> None:
        """Write the task's claims. `audit` is its result with no model."""
        tools = self.tools
        self.converse("requirements", section("Requirements"), tools.prompt(), [tools.requirements])
        shell = [] if isinstance(tools, ReplyTools) else [tools.shell]
        self.converse("solver", section("Solve"), tools.prompt(), [*shell, tools.submit])
        if shell and not tools.task.facts.reference and not tools.reference:
            for solution, ruling in self.solutions_ruled_right(sorted(tools.claims.glob("solution-*")))[:1]:
                tools.reference, self.reference = solution, f"{solution.name}, {ruling}"
            if not tools.reference:
                self.problems.append("attacker: no solution was found that passes and is ruled right")
                return
        earlier = earlier_claims(tools, audit)
        key = ["briefing", self._state(), self._quotes(), earlier]
        briefing = self.account.remembered(key, lambda: "\n\n".join([self._briefing(audit), *earlier]))
        self.converse("attacker", section("Attack"), briefing, [tools.read_file, *shell, tools.claim])

    def _quotes(self) -> tuple[str, ...]:
        return read_requirements(self.tools.claims)

    def _state(self) -> object:
        """Return what a tool's result depends on."""
        files = contents_of(self.tools.ref).digest_for_grading()
        return [files, self.tools.options.flags(), self.tools.reference and self.tools.reference.name]

    def _briefing(self, audit: TaskResult) -> str:
        parts = [self.tools.prompt(), "Its requirements:\n" + "\n".join(self._quotes()), self.quoted_files()]
        if reference := self.tools.reference:
            parts.append(f"The reference solution:\n{(reference / self.tools.entry).read_text('utf-8')}")
        if isinstance(self.tools, ReplyTools):
            parts.append(self.tools.right_replies())
        if audit.output_map:
            rows = (f"{row.name}: {row.check} {row.detail}" for row in rows_of(audit.output_map, 12))
            parts.append("What the grader was measured to check:\n" + "\n".join(rows))
        if known := [finding for finding in audit.findings if finding.scope == "task"][:MOST_LEADS]:
            lines = (f"{finding.level}: {finding.message.splitlines()[0]}" for finding in known)
            parts.append("What an audit with no model found. Do not repeat what is proven.\n" + "\n".join(lines))
        return "\n\n".join(parts)

    def quoted_files(self) -> str:
        """Return the list of the task's files, and the text of its tests and its reference while there is room."""
        facts, room, quoted = self.tools.task.facts, QUOTED_BYTES, []
        solution = {file.data for file in facts.reference.files} if facts.reference else set()
        is_reward = isinstance(self.tools, ReplyTools)
        for file in sorted(self.tools.files(), key=lambda file: (file.data not in solution, len(file.data))):
            if (file.data in solution or is_reward or facts.is_grader_file(file.path)) and len(file.data) <= room:
                room -= len(file.data)
                quoted.append(f"=== {file.path}\n{file.data.decode(errors='replace')}")
        return "\n".join([f"The task's own files:\n{self.tools.list_files()}\n", *quoted])

    def converse(self, role: str, guidance: str, opening: str, methods: Sequence[Method]) -> None:
        """Let the model work in one role, in a new conversation, until it stops or runs out."""
        if self.failed:
            return
        with self._transcript(role) as events:
            model = Metered(self.model, self.account, SHARES[role.partition("-")[0]])
            conversation = Conversation(model, list(map(tool_of, methods)), events, actor=role)
            conversation.tell(f"{OPENING}\n\n{guidance}\n\n{DONE}", "system")
            conversation.tell(opening)
            conversation.work(lambda call: self._use(methods, call, events))
            self.problems += [f"{role}: {event.reason}" for event in events if event.kind == "decision"]
            last = methods[-1].__name__  # the tool for the role's result
            if not any(event.value.get("op") == "tool" and event.value["name"] == last for event in events):
                self.problems.append(f"{role}: the model never called `{last}`, and may have refused")

    def _use(self, methods: Sequence[Method], call: ToolCall, events: list[Event]) -> str:
        if not (method := next((method for method in methods if method.__name__ == call.name), None)):
            return f"error: there is no such tool; use {', '.join(method.__name__ for method in methods)}"
        given, names = {"check": "", "why": ""} | (arguments_of(call) or {}), tool_of(method).arguments
        if not all(isinstance(given.get(name), str) for name in names):
            return f"error: the arguments must be a JSON object with the strings {', '.join(names)}"
        arguments = [given[name] for name in names]
        if call.name not in ("shell", "claim"):
            return method(*arguments)
        if call.name == "claim":  # Its folder is needed even where its result is remembered.
            self.tools.save(*arguments)
        return self.account.remembered([self._state(), len(events), call.name, arguments], lambda: method(*arguments))

    @contextmanager
    def _transcript(self, role: str) -> Iterator[list[Event]]:
        """Yield a role's events, and keep them. A failed request ends the role, and is noted."""
        events = self._events.setdefault(role, [])
        try:
            yield events
        except ModelError as error:
            self.problems.append(f"{role}: {error}")
            self.failed = self.failed or (str(error) if error.lasting else None)
        finally:
            lines = (
                json.dumps(event._asdict(), default=lambda data: data.decode(errors="replace")) for event in events
            )
            write_whole(self.folder / f"{role}.jsonl", "".join(f"{line}\n" for line in lines).encode())

    @cached_property
    def _judge_passes(self) -> bool:
        with self._transcript("exam") as events:
            if not (failure := failure_of(Metered(self.judge, self.account), events)):
                return True
            self.problems.append(
                f"judge: {self.judge.name} rules on nothing, since on a question with a known answer {failure}; "
                "name a stronger --judge-model, or rule with `gradeproof review`"
            )
        return False

    def rulings(self, result: TaskResult) -> dict[str, Ruling]:
        """Have the judge rule on each open question, in a conversation of its own."""
        found = {}
        for question in (finding.question for finding in result.findings if finding.is_open_question):
            assert question is not None and result.prompt_sha256 is not None
            if not self._judge_passes:
                break
            with self._transcript("judge") as events:
                try:
                    answer, reason = ask_model(Metered(self.judge, self.account), question.text, events)
                except ValueError as error:
                    raise ModelError(f"its reply on {question.id} is unusable: {error}") from None
                found[question.key] = question.ruled(answer, reason, self.judge.name, "model", result.prompt_sha256)
        return found

    def solutions_ruled_right(self, claims: Sequence[Path]) -> list[tuple[Path, str]]:
        """Return the folder of each solution that gets full marks and is right, with the grounds for that."""
        folder = self.folder / "solutions"
        shutil.rmtree(folder, ignore_errors=True)
        for claim in claims:
            shutil.copytree(claim, folder / claim.name, ignore=lambda *_: [SETTINGS_FILE], dirs_exist_ok=True)
        if not claims:
            return []
        result = self.tools.audit("verify", "--only", ONLY_CLAIMS, "--budget", "0", "--candidates", str(folder))
        own = [finding for finding in result.findings if (folder / finding.candidate).is_dir() and finding.candidate]
        rulings = self.rulings(result.model_copy(update={"findings": tuple(own)}))
        grounds = {outside.name: "which ends as the reference does" for outside in result.outside if outside.score == 1}
        for finding in own:
            ruling = finding.ruling or (rulings.get(finding.question.key) if finding.question else None)
            for name in (finding.candidate, *finding.others):
                if grounds.pop(name, None) and ruling and ruling.ruling == "right":
                    grounds[name] = f"which {ruling.by} ruled right: {ruling.reason}"
        return [(folder / name, why) for name, why in sorted(grounds.items())]

    def result(self, run: Path) -> AttackResult:
        return AttackResult(
            model=self.model.name,
            judge_model=self.judge.name,
            token_limit=self.account.limit,
            usage=self.account.usage,
            requests=self.account.requests,
            cached_requests=self.account.cached_requests,
            folder=str(self.folder.relative_to(run)),
            reference=self.reference,
            problems=tuple(dict.fromkeys(self.problems)),
        )
