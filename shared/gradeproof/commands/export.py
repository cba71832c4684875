"""The `export` commands: a native task as a Harbor task, and a run as OpenTelemetry spans."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gradeproof.commands.recheck import recheck, trial_folders
from gradeproof.evidence.writer import MANIFEST
from gradeproof.formats.contents import contents_of
from gradeproof.formats.harbor.export import exportable, harbor_files
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.evidence import ExportReport, RecheckReport
from gradeproof.model.reports import ExportedTask
from gradeproof.model.setup import Say
from gradeproof.sandbox.images.build import obtain_base
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import DEBIAN
from gradeproof.util.errors import HarnessError, NoEngineError, UsageError
from gradeproof.util.files import real_path, whole, write_new_folder


def export_harbor(where: str | Path, out: Path, base_images: Mapping[str, str], say: Say) -> ExportedTask:
    """Write the Harbor task to the folder `out`, which must be empty or new. It appears whole or not at all."""
    contents_of(ref := find_task(where))  # It refuses a folder that is too large.
    task = exportable(load_task(ref))
    target = real_path(out)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{out} is not an empty folder; name a new one with --out")
    base = base_images.get(DEBIAN) or _base(say)
    files = tuple(harbor_files(task, base))
    try:
        write_new_folder(target, files)
    except OSError as error:
        raise UsageError(f"cannot write to {out} ({error.strerror}); name another folder with --out") from None
    return ExportedTask(task=task.facts.name, path=str(target), base=base)


def _base(say: Say) -> str:
    """Return the base image that this machine can build on."""
    try:
        with Engine() as engine:
            return obtain_base(engine, say)
    except NoEngineError:
        return DEBIAN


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
