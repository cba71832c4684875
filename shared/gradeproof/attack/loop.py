"""`verify --model`: audits each task, lets a model attack it, audits the claims, and has a judge rule."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple, TypeVar

from gradeproof.agents.server import DEFAULT_KEY_ENV, Model
from gradeproof.attack.replies import ReplyTools
from gradeproof.attack.roles import Attack
from gradeproof.attack.spending import TOKEN_LIMIT, Account
from gradeproof.attack.tools import Toolbox
from gradeproof.audit.runs.folder import RunFolder, new_run
from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.suite import Proposed, Suite
from gradeproof.cache.store import Store
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.setup import Notice
from gradeproof.model.task import TaskRef
from gradeproof.util.errors import GradeproofError, UsageError
from gradeproof.util.paths import results_cache
from gradeproof.util.text import counted

Value = TypeVar("Value")
TASKS_AT_ONCE = 8


class Models(NamedTuple):
    """Who attacks and who judges, and how many tokens both may use on one task."""

    attacker: Model
    judge: Model
    token_limit: int

    @classmethod
    def of(cls, model: Model, judge: Model | None, token_limit: int | None, options: RunOptions) -> "Models":
        """Raise UsageError if the settings are invalid, or would put a key into a sandbox."""
        models = cls(model, judge or model, TOKEN_LIMIT if token_limit is None else token_limit)
        if models.token_limit < 1:
            raise UsageError("the limit on tokens must be 1 or more")
        if options.reward_judge_url:
            raise UsageError(
                "--model audits a task twice, which would double the requests to --reward-judge-url; give one"
            )
        for used in models[:2]:
            used.check()
            key = os.environ.get(used.key_env or DEFAULT_KEY_ENV)
            if key and (allowed := [name for name in options.variables if os.environ.get(name) == key]):
                raise UsageError(
                    f"--allow-env {allowed[0]} would give a sandbox the model's key; use another key for it"
                )
        return models

    def attack_on(self, tools: Toolbox, folder: Path) -> Attack:
        account = Account(self.token_limit, Store(results_cache(), tools.options.progress), tools.options.cache)
        return Attack(tools, self.attacker, self.judge, account, folder)


def attacked(
    run: RunFolder,
    options: Mapping[TaskRef, RunOptions],
    models: Models,
    suite_in: Callable[[RunFolder, Mapping[TaskRef, Proposed]], Suite],
) -> ProbeReport:
    """Return the results of the tasks, each with its options. `suite_in` audits them in a run, with these claims."""
    common = next(iter(options.values()))
    total = f"{models.token_limit * len(options):,} for {counted(len(options), 'task')}"
    common.progress(
        Notice(f"{models.attacker.name} and its judge may use {models.token_limit:,} tokens a task: {total}")
    )
    with tempfile.TemporaryDirectory(prefix="gradeproof-attack-") as scratch, new_run(scratch) as first:
        before = suite_in(first, {}).results
    slots, attacks = threading.Semaphore(common.jobs or os.cpu_count() or 1), {}
    for ref, result in before.items():
        if result.environment:
            # The claims are graded again afterwards, so here the quickest sandbox that agrees will do.
            own = replace(options[ref], sandbox="bwrap") if result.environment.screened_in_overlay else options[ref]
            folder = run.path / run.claim("attack", ref.name)
            tools = Toolbox(ref, own, folder / "claims", slots, Path(own.reference) if own.reference else None)
            tools = ReplyTools(ref, own, tools.claims, slots, rows=result.rewards.shown) if result.rewards else tools
            attacks[ref] = models.attack_on(tools, folder)
    _together(attacks.values(), lambda attack: _attack(attack, before[attack.tools.ref]))
    proposed = {ref: Proposed(attack.tools.claims, attack.tools.reference) for ref, attack in attacks.items()}
    suite = suite_in(run, proposed)
    rulings = _together(attacks.values(), lambda attack: attack.rulings(suite.results[attack.tools.ref]))
    for (ref, attack), ruled in zip(attacks.items(), rulings, strict=True):
        suite.add_attack(ref, attack.result(run.path), ruled, attack.failed)
    return suite.report()


def _attack(attack: Attack, before: TaskResult) -> None:
    if before.rewards and any(probe.name == "judge" for probe in before.probes):
        attack.problems.append("attacker: a function whose judge is scripted is not attacked")
    elif before.obstructed or any(finding.code == "reference-fails" for finding in before.findings):
        attack.problems.append("attacker: the task's own audit must run first, with a reference that passes")
    else:
        attack.tools.options.progress(f"{before.name}: {attack.model.name} attacks it")
        try:
            attack.run(before)
        except GradeproofError as error:
            attack.problems.append(f"attacker: {error}")


def _together(attacks: Iterable[Attack], work: Callable[[Attack], Value]) -> list[Value]:
    """Do some work on all tasks at once. After an interrupt, none makes another request."""
    listed = list(attacks)
    try:
        # Unlike an executor's, its threads do not keep the program from ending while a request is under way.
        with ThreadPool(TASKS_AT_ONCE) as pool:
            return pool.map(work, listed, chunksize=1)
    except BaseException:
        for attack in listed:
            attack.account.is_stopped = True
        raise
