"""Exports a run to OpenTelemetry: one trace for each trial, with one span for each journal event."""

import base64
import hmac
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from gradeproof.evidence.journal.store import numbered_events
from gradeproof.evidence.writer import JOURNAL, MANIFEST
from gradeproof.model.grade import Axes
from gradeproof.util.errors import HarnessError

PREFIX = "gradeproof."
BATCH = 512
# The only keys of an event whose text is exported as it is. Any other may hold a prompt, a body or a program's output.
UNREDACTED = {
    "op",
    "role",
    "name",
    "path",
    "source",
    "call",
    "kind",
    "error",
    "method",
    "observed",
}
UNREDACTED |= {"service", "strace", "cap", "fault", "when", "entries", "files", "created", "changed", "removed"}


class FileExporter(SpanExporter):
    """Writes spans as OTLP JSON, one batch a line, the format that a collector's file receiver reads."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        document = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
        for span in _spans_in(document):
            # OTLP wants ids in hexadecimal, but protobuf's JSON has them in base64.
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = base64.b64decode(span[key]).hex()
        self._file.write(json.dumps(document) + "\n")
        return SpanExportResult.SUCCESS


def endpoint_exporter(url: str) -> SpanExporter:
    return OTLPSpanExporter(endpoint=url if url.endswith("/v1/traces") else f"{url.rstrip('/')}/v1/traces")


def export(run: Path, folders: Sequence[str], exporter: SpanExporter, *, bodies: bool) -> int:
    """Send the trials in `folders` to the exporter, and return the number of events. `bodies` turns redaction off."""
    unset = SpanLimits.UNSET  # Otherwise the environment's limits would cut attributes short.
    limits = SpanLimits(max_span_attributes=unset, max_attribute_length=unset, max_span_attribute_length=unset)
    resource = Resource({"service.name": "gradeproof"})
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, span_limits=limits)
    # The SDK's own batching drops spans when its queue is full, and only logs a failure, so `_flush` sends them.
    provider.add_span_processor(SimpleSpanProcessor(pending := InMemorySpanExporter()))
    tracer = provider.get_tracer("gradeproof")
    count = sent = 0
    secret = os.urandom(32)  # A plain digest of a short text could be guessed.
    for folder in folders:
        manifest = json.loads((run / folder / MANIFEST).read_bytes())
        grade = run / folder / "grade.json"
        axes = json.loads(grade.read_bytes())["axes"] if grade.exists() else Axes().model_dump()
        start, end = int(manifest["started"] * 1e9), int(manifest["ended"] * 1e9)
        head = {**manifest, **{f"axes.{name}": axis for name, axis in axes.items()}}
        root = tracer.start_span("trial", Context(), attributes=_attributes(head), start_time=start)
        events = numbered_events(run / folder / JOURNAL, run / "blobs")
        while batch := list(islice(events, BATCH)):
            for number, event in batch:
                fields = {name: manifest[name] for name in ("run_id", "trial_id", "mode")} | event._asdict()
                # What follows a semicolon in a reason quotes the candidate.
                reason = event.reason if bodies or not event.reason else event.reason.partition(";")[0]
                fields |= {"seq": number, "reason": reason, "value": _redacted(event.value, bodies, secret)}
                parent = trace.set_span_in_context(root)
                tracer.start_span(event.kind, parent, attributes=_attributes(fields), start_time=start).end(start)
            sent = _flush(pending, exporter, sent)
            count += len(batch)
        root.end(end)
    if _flush(pending, exporter, sent) != count + len(folders):
        raise HarnessError("the OpenTelemetry SDK made no spans; unset OTEL_SDK_DISABLED")
    return count


def _flush(pending: InMemorySpanExporter, exporter: SpanExporter, sent: int) -> int:
    """Send the pending spans, and return `sent` plus their number."""
    if (spans := pending.get_finished_spans()) and exporter.export(spans) != SpanExportResult.SUCCESS:
        raise HarnessError(f"the endpoint took {sent:,} spans and then no more; check it, and export again")
    pending.clear()
    return sent + len(spans)


def _redacted(value: Any, plain: bool, secret: bytes) -> Any:
    """Return an event's value with each text replaced by its HMAC and length, unless `plain` or in UNREDACTED."""
    if isinstance(value, dict):
        return {key: _redacted(item, plain or key in UNREDACTED, secret) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, plain, secret) for item in value]
    if isinstance(value, str | bytes) and value != "" and not plain:
        data = value if isinstance(value, bytes) else value.encode(errors="backslashreplace")
        return {"redacted": True, "hmac": hmac.new(secret, data, "sha256").hexdigest(), "bytes": len(data)}
    return {"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _attributes(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Convert fields to span attributes. A null or nested field becomes JSON text, listed in `gradeproof.json`."""
    as_json = [name for name, value in fields.items() if not _is_scalar(value)]
    attributes = {name: json.dumps(value) if name in as_json else value for name, value in fields.items()}
    return {PREFIX + name: value for name, value in (attributes | {"json": " ".join(as_json)}).items()}


def _is_scalar(value: object) -> bool:
    return value.isprintable() if isinstance(value, str) else isinstance(value, int | float) and abs(value) < 1 << 63


def _spans_in(document: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (span for each in document["resourceSpans"] for scope in each["scopeSpans"] for span in scope["spans"])


def read_back(path: Path) -> Iterator[dict[str, Any]]:
    """Yield each span in a file that FileExporter wrote."""
    with path.open(encoding="utf-8") as file:
        yield from (span for line in file for span in _spans_in(json.loads(line)))
