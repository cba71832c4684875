"""The `export otel` command: writes a run as OpenTelemetry spans, to a file or an endpoint."""

from collections.abc import Sequence
from pathlib import Path

from gradeproof.commands.recheck import recheck, trial_folders
from gradeproof.evidence.writer import MANIFEST
from gradeproof.model.evidence import ExportReport, RecheckReport
from gradeproof.util.errors import HarnessError, UsageError
from gradeproof.util.files import whole


def export_otel(
    run: Path, out: Path | None, endpoint: str | None, *, bodies: bool, tasks: Sequence[str] = ()
) -> ExportReport | RecheckReport:
    """Export a run. If it does not pass `recheck`, export nothing and return the report of that check."""
    try:
        from gradeproof.evidence import otel
    except ImportError:
        raise UsageError("this needs the otel extra; in a checkout, `pip install '.[otel]'`") from None
    if endpoint and (out or not endpoint.startswith(("http://", "https://"))):
        raise UsageError("give either --out FILE, or --endpoint with a URL such as http://127.0.0.1:4318")
    if (checked := recheck(run, tasks=tasks)).verdict != "consistent":
        return checked
    root = Path(checked.run)
    folders = list(trial_folders(root, MANIFEST))
    if endpoint:
        events = otel.export(root, folders, otel.endpoint_exporter(endpoint), bodies=bodies)
        return ExportReport(run=checked.run, target=endpoint, trials=len(folders), events=events)
    target = out / "otel.jsonl" if out and out.is_dir() else out or root / "otel.jsonl"
    with whole(target) as partial:
        with partial.open("w", encoding="utf-8") as file:
            events = otel.export(root, folders, otel.FileExporter(file), bodies=bodies)
        if sum(1 for _ in otel.read_back(partial)) != events + len(folders):
            raise HarnessError("the export does not read back whole; please report this")
    return ExportReport(run=checked.run, target=str(target), trials=len(folders), events=events)
