"""A run as OpenTelemetry spans: a trace for each trial, and in it a span for each event."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from gradeproof.evidence.writer import JOURNAL, MANIFEST
from gradeproof.journal.store import numbered_events
from gradeproof.model.axes import Axes
from gradeproof.util.errors import HarnessError

PREFIX = "gradeproof."
BATCH = 512
# The only text of an event's value that is not redacted. All else may hold a prompt, a body or a program's output.
PLAIN = {"op", "role", "name", "path", "source", "call", "kind", "error", "method", "sha256", "requests", "observed"}
PLAIN |= {"service", "strace", "cap", "fault", "when", "entries", "files", "created", "changed", "removed"}


class FileExporter(SpanExporter):
    """OTLP's JSON, one batch a line, as a collector's file receiver reads it."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        document = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
        for span in _spans_in(document):
            # OTLP has these in hexadecimal, where protobuf's own JSON has base64.
            span |= {
                key: base64.b64decode(span[key]).hex() for key in ("traceId", "spanId", "parentSpanId") if key in span
            }
        self._file.write(json.dumps(document) + "\n")
        return SpanExportResult.SUCCESS


def endpoint_exporter(url: str) -> SpanExporter:
    return OTLPSpanExporter(endpoint=url if url.endswith("/v1/traces") else f"{url.rstrip('/')}/v1/traces")


class _Batches(SpanProcessor):
    """The SDK's own batching drops spans when its queue is full, and only logs a failure."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter, self._spans, self.sent = exporter, list[ReadableSpan](), 0

    def on_end(self, span: ReadableSpan) -> None:
        self._spans.append(span)

    def send(self) -> None:
        if self._spans and self._exporter.export(self._spans) != SpanExportResult.SUCCESS:
            raise HarnessError(f"the endpoint took {self.sent:,} spans and then no more; check it, and export again")
        self.sent += len(self._spans)
        self._spans = []


def export(run: Path, folders: Sequence[str], exporter: SpanExporter, *, bodies: bool) -> int:
    """Gives the number of events."""
    unset = SpanLimits.UNSET  # Or the environment's limits would cut attributes short.
    limits = SpanLimits(max_span_attributes=unset, max_attribute_length=unset, max_span_attribute_length=unset)
    resource = Resource({"service.name": "gradeproof"})
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, span_limits=limits)
    provider.add_span_processor(batches := _Batches(exporter))
    tracer, count = provider.get_tracer("gradeproof"), 0
    for folder in folders:
        manifest, grade = json.loads((run / folder / MANIFEST).read_bytes()), run / folder / "grade.json"
        axes = json.loads(grade.read_bytes())["axes"] if grade.exists() else Axes().model_dump()
        start, end = int(manifest["started"] * 1e9), int(manifest["ended"] * 1e9)
        head = {**manifest, **{f"axes.{name}": axis for name, axis in axes.items()}}
        root = tracer.start_span(
            "trial", trace.set_span_in_context(trace.INVALID_SPAN), attributes=_attributes(head), start_time=start
        )
        events = numbered_events(run / folder / JOURNAL, run / "blobs")
        while some := list(islice(events, BATCH)):
            for number, event in some:
                fields = {name: manifest[name] for name in ("run_id", "trial_id", "mode")} | event._asdict()
                # What follows a semicolon in a reason quotes the candidate.
                reason = event.reason if bodies or not event.reason else event.reason.partition(";")[0]
                fields |= {"seq": number, "reason": reason, "value": _shown(event.value, bodies)}
                parent = trace.set_span_in_context(root)
                tracer.start_span(event.kind, parent, attributes=_attributes(fields), start_time=start).end(start)
            batches.send()
            count += len(some)
        root.end(end)
    batches.send()
    if batches.sent != count + len(folders):
        raise HarnessError("the OpenTelemetry SDK made no spans; unset OTEL_SDK_DISABLED")
    return count


def _shown(value: Any, plain: bool) -> Any:
    if isinstance(value, dict):
        return {key: _shown(item, plain or key in PLAIN) for key, item in value.items()}
    if isinstance(value, list):
        return [_shown(item, plain) for item in value]
    if isinstance(value, str | bytes) and value != "" and not plain:
        data = value if isinstance(value, bytes) else value.encode(errors="backslashreplace")
        return {"redacted": True, "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    return {"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _attributes(fields: Mapping[str, Any]) -> dict[str, Any]:
    """An attribute cannot be null or nested. Such a one is JSON text, and `gradeproof.json` lists its name."""
    spelt = [name for name, value in fields.items() if not _is_scalar(value)]
    attributes = {name: json.dumps(value) if name in spelt else value for name, value in fields.items()}
    return {PREFIX + name: value for name, value in (attributes | {"json": " ".join(spelt)}).items()}


def _is_scalar(value: object) -> bool:
    return value.isprintable() if isinstance(value, str) else isinstance(value, int | float) and abs(value) < 1 << 63


def _spans_in(document: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (span for each in document["resourceSpans"] for scope in each["scopeSpans"] for span in scope["spans"])


def read_back(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each span's name, and its fields as they were before the export."""
    with path.open(encoding="utf-8") as file:
        for span in (span for line in file for span in _spans_in(json.loads(line))):
            fields: dict[str, Any] = {}
            for attribute in span["attributes"]:
                ((kind, value),) = attribute["value"].items()
                fields[attribute["key"].removeprefix(PREFIX)] = int(value) if kind == "intValue" else value
            spelt = fields.pop("json").split()
            yield span["name"], {name: json.loads(value) if name in spelt else value for name, value in fields.items()}
