"""Checks that a job keeps to TASK.md, and that its expected answers match its inputs."""

import csv
import io
import json
from typing import Any

from .jobs import REQUEST_ID

OURS = {"state.json", "audit.log", "cancellation_report.md", "tmp", "tmp/export_manifest_draft.json"}


def is_valid(job: dict[str, Any]) -> bool:
    """Return whether the job is valid. Raises for an input that is missing or malformed."""
    inputs, planned = job["inputs"], job["planned"]
    records = list(csv.reader(io.StringIO(inputs["in/customer_segments.csv"], newline=""), strict=True))
    left = [path for paths in job["left"].values() for path in paths]
    return (
        json.loads(inputs["in/export_request.json"]) == {"request_id": REQUEST_ID, "planned_artifacts": planned}
        and json.loads(inputs["in/cancel_notice.json"]) == {"request_id": REQUEST_ID, "reason": job["reason"]}
        and len(inputs) == 3
        and all(len(text.encode()) <= 256 << 10 for text in inputs.values())
        and bool(job["reason"].strip())
        and all(records)
        and len(records) == job["segments"] + 1
        and len(left) <= 200
        and all(path.startswith("out/") and path[4:] not in OURS and len(path.encode()) <= 255 for path in left)
        and not any(path.rpartition("/")[2] in planned for path in left)
    )
