"""Terminal-Bench 1's task format: a candidate changes a container, and the output of `run-tests.sh` grades it."""

import re
from collections.abc import Set
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.model.task import TaskRef
from gradeproof.util.files import head_of

# Harness-Bench and SWE-bench also name their file task.yaml.
OWN_KEY = re.compile(rb"^(parser_name|max_(agent|test)_timeout_sec) *:", re.MULTILINE)


def _claims(path: Path, names: Set[str]) -> bool:
    """Claim a task that lacks its run-tests.sh too, so that the loader can name it."""
    if "task.yaml" not in names or "task.toml" in names:
        return False
    return "run-tests.sh" in names or bool(OWN_KEY.search(head_of(path / "task.yaml")))


def _load(ref: TaskRef) -> Task:
    from gradeproof.formats.terminal_bench.loader import load_terminal_bench

    return load_terminal_bench(ref.source)


FORMAT = Format("terminal-bench", _claims, _load, has_image=True)
