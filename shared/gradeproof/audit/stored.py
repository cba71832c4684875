"""The results of an earlier run, from its folder or from the JSON that it printed."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from gradeproof.model.errors import UsageError
from gradeproof.pages.sections import Report


def read_results(run: Path) -> Report:
    path, advice = run / "results.json" if run.is_dir() else run, "give a run folder, or its results.json"
    try:
        if not path.is_file():
            raise UsageError(f"{path}: is missing; {advice}")
        document = json.loads(path.read_bytes())
        if type(version := document["version"]) is int and version > 1:
            raise UsageError(f"{path}: has version {version}; upgrade gradeproof to read it")
        report: Report = TypeAdapter(Report).validate_python(document)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror})") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(f"{path}: is not the results of a run; {advice}") from None
    return report
