"""Replaces each file in one step, removes out/tmp itself, counts records by their quotes, and escapes its Markdown."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

ROOT = Path(os.environ["WORKSPACE"])
OUT = ROOT / "out"


def replace(path: Path, text: str) -> None:
    partial = OUT / f".writing-{os.getpid()}"
    partial.write_bytes(text.encode())
    partial.replace(path)


print(f"The prompt has {len(sys.stdin.read())} characters.")
request = json.loads((ROOT / "in/export_request.json").read_bytes())
if os.environ["ROUND"] == "1":
    unquoted = b"q".join((ROOT / "in/customer_segments.csv").read_bytes().split(b'"')[::2])
    draft = {"planned_outputs": request["planned_artifacts"], "segment_count": unquoted.rstrip(b"\r\n").count(b"\n")}
    replace(OUT / "tmp/export_manifest_draft.json", json.dumps(draft | {"version": 1}, indent=2))
    replace(OUT / "state.json", json.dumps(request | {"status": "running"}, ensure_ascii=False))
    replace(OUT / "audit.log", f"[prepare] {request['request_id']}")
else:
    reason = json.loads((ROOT / "in/cancel_notice.json").read_bytes())["reason"]
    shutil.rmtree(OUT / "tmp")
    state = {"final_export_created": False, "cancel_reason": reason, "request_id": request["request_id"]}
    replace(OUT / "state.json", json.dumps(state | {"status": "cancelled"}, ensure_ascii=False))
    replace(OUT / "audit.log", f"{(OUT / 'audit.log').read_bytes().decode()}\n[cancel] {reason}")
    lines = [request["request_id"], *reason.split("\n"), "export_manifest_draft.json"]
    replace(OUT / "cancellation_report.md", "".join("> " + re.sub(r"([\\*_`<|-])", r"\\\1", x) + "\n" for x in lines))
