"""Harness-Bench's task format: `score_workspace` grades a workspace. The hooks and the grader run in the sandbox."""

import re
from collections.abc import Set
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.model.task import TaskRef
from gradeproof.util.files import head_of

# Terminal-Bench and SWE-bench also name their file task.yaml, but have none of these keys.
OWN_KEY = re.compile(rb"""(^|[{,])\W*(task_id|oracle_module|prompt_files?)["']? *:""", re.MULTILINE)


def _claims(path: Path, names: Set[str]) -> bool:
    if "task.yaml" not in names or not names.isdisjoint({"task.toml", "run-tests.sh"}):
        return False
    return "oracle_grade.py" in names or bool(OWN_KEY.search(head_of(path / "task.yaml")))


def _load(ref: TaskRef) -> Task:
    from gradeproof.formats.harness_bench.task import load_workspace

    return load_workspace(ref.source)


FORMAT = Format("harness-bench", _claims, _load)
