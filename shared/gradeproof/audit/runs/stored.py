"""Reads the results of an earlier run, from its folder or from the JSON that it printed."""

import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gradeproof.formats.registry import find_task
from gradeproof.model.evidence import ObserveReport
from gradeproof.model.mutant_names import BY_PLACE, name_of
from gradeproof.model.results import GradeReport, ProbeReport, RunReport, TaskResult
from gradeproof.model.task import TaskRef
from gradeproof.reports.origin import origin_of
from gradeproof.reports.sections import Report
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path

ADVICE = "give a run folder, or its results.json"
KINDS: tuple[type[Report], ...] = (ProbeReport, GradeReport, RunReport, ObserveReport)


def read_document(run: Path) -> dict[str, Any]:
    path = run / "results.json" if run.is_dir() else run
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        why = f"cannot be read ({error.strerror})" if os.path.exists(path) else "is missing"
        raise UsageError(f"{path}: {why}; {ADVICE}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: is not JSON ({error}); {ADVICE}") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path}: is not the results of a run; {ADVICE}")
    if type(version := document.get("version")) is int and version > 1:
        raise UsageError(f"{path}: has version {version}; upgrade gradeproof to read it")
    with suppress(LookupError, TypeError, AttributeError):  # The caller says what is wrong with such a document.
        for task in document["tasks"]:
            _rename_mutants(task)
    return document


def _rename_mutants(task: dict[str, Any]) -> None:
    """Give the mutants that a run named by their place the names by change, so that they match today's."""
    seen = Counter[str]()
    names = {old["name"]: name_of(old["diff"], seen) for old in task["mutants"] if BY_PLACE.fullmatch(old["name"])}
    for record in (*task["mutants"], *task["candidates"], *task["findings"]) if names else ():
        record |= {key: names[record[key]] for key in ("name", "candidate", "cause") if record.get(key) in names}
        if "others" in record:
            record["others"] = [names.get(name, name) for name in record["others"]]


def read_results(run: Path) -> Report:
    document, misfits = read_document(run), []
    for kind in KINDS:
        try:
            return kind.model_validate(document)
        except ValidationError as error:
            misfits.append(error)
    first = min(misfits, key=ValidationError.error_count).errors()[0]
    where = ".".join(map(str, first["loc"]))
    raise UsageError(f"{run}: is not the results of a run ({where}: {first['msg']}); {ADVICE}")


def read_audit(run: Path) -> tuple[Path, ProbeReport]:
    """Return the folder and the results of a run of `probe` or `verify`."""
    if not isinstance(report := read_results(run), ProbeReport):
        raise UsageError(f"{run}: has no findings; give a run of probe or verify")
    return real_path(run) if run.is_dir() else real_path(run).parent, report


def task_now(run: Path, result: TaskResult) -> TaskRef:
    """Find a run's task: where it was or, if the run is from another machine, at the same place in this checkout."""
    try:
        return find_task(result.path)
    except UsageError:
        if not (then := origin_of(run).folder) or f"{then}/" not in result.path:
            raise UsageError(f"{result.path}: is no longer a task; put it back, or run the others again") from None
    return find_task(result.path.replace(f"{then}/", f"{Path.cwd()}/", 1))
