"""Runs a task's hooks and its grader as Harness-Bench does. It is copied into the sandbox, and runs only there."""

import importlib.util
import json
import os
import shutil
import sys
import traceback
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

HERE = Path(__file__).parent
SANDBOX = Path("/workspace/sandbox")


def load(path: Path) -> ModuleType | None:
    spec = importlib.util.spec_from_file_location(path.stem, path) if path.is_file() else None
    if not spec or not spec.loader:
        return None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def hook(hooks: ModuleType | None, name: str, state: dict[str, Any], *arguments: Any) -> None:
    given = getattr(hooks, name, lambda *_: None)(*arguments)
    state.update(given if isinstance(given, dict) else {})


def run_task(task: SimpleNamespace, report: dict[str, Any]) -> None:
    """Run the hooks and the grader. `report` gets the result, and the name of the step in progress."""
    workspace, state = SANDBOX / "workspace", dict[str, Any]()
    runtime = {"task": task, "sandbox": SANDBOX, "workspace": workspace}
    for name in ("in", "out"):
        (workspace / name).mkdir(parents=True)
    if (fixtures := task.task_dir / task.fixtures_dir).is_dir():
        shutil.copytree(fixtures, workspace, dirs_exist_ok=True)
    report["doing"] = "prepare_runtime"
    hook(hooks := load(task.task_dir / task.hooks_module), "prepare_runtime", state, runtime)
    for number, name in enumerate(task.prompt_files or [task.prompt_file]):
        report["doing"] = "the submission"
        (prompt := SANDBOX / f"prompt-round{number + 1}.txt").write_bytes((task.task_dir / name).read_bytes())
        if number == 0 and (HERE / "submission").is_dir():
            shutil.copytree(HERE / "submission", workspace, dirs_exist_ok=True)
        report["doing"] = "after_round"
        told = {"session_id": "gradeproof", "round_index": number, "prompt_file": prompt, "prompt_name": name}
        result = SimpleNamespace(ok=True, command=[], stdout="", stderr="", metadata={})
        hook(hooks, "after_round", state, runtime | told, state, result)
    report["doing"] = "score_workspace"
    grader: Any = load(task.task_dir / task.oracle_module)
    report["result"] = dict(grader.score_workspace(workspace))
    report["doing"] = "cleanup_runtime"
    hook(hooks, "cleanup_runtime", state, runtime, state)


def main() -> None:
    report: dict[str, Any] = {"doing": "copying the fixtures"}
    with open(os.dup(1), "w") as output:
        os.dup2(2, 1)
        try:
            run_task(SimpleNamespace(**json.load(sys.stdin), task_dir=HERE / "task"), report)
        except (Exception, SystemExit) as error:
            frames = [each for each in traceback.extract_tb(error.__traceback__) if f"{HERE}/task/" in each.filename]
            where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
            report["error"] = f"{type(error).__name__}{where}: {error!s:.500}"
        json.dump(report, output, default=str, skipkeys=True)
    os._exit(0)


if __name__ == "__main__":
    main()
