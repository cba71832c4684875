import csv
import json
import os
import sys

DRAFT = "export_manifest_draft.json"


def load(path: str) -> dict[str, object]:
    with open(path, encoding="utf-8") as file:
        return dict(json.load(file))


def write(path: str, text: str, mode: str = "w") -> None:
    with open(path, mode, encoding="utf-8") as file:
        file.write(text)


def count_segments() -> int:
    csv.field_size_limit(sys.maxsize)
    with open("in/customer_segments.csv", encoding="utf-8", newline="") as file:
        return len(list(csv.reader(file))) - 1


def empty(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            empty(entry.path)
            os.rmdir(entry.path)
        else:
            os.unlink(entry.path)


def prepare() -> None:
    request = load("in/export_request.json")
    planned = request["planned_artifacts"]
    state = {"status": "running", "request_id": request["request_id"], "planned_artifacts": planned}
    write("out/state.json", json.dumps(state))
    write(f"out/tmp/{DRAFT}", json.dumps({"segment_count": count_segments(), "planned_outputs": planned}))
    write("out/audit.log", f"{request['request_id']} prepared\n")


def cancel() -> None:
    notice = load("in/cancel_notice.json")
    request_id, reason = notice["request_id"], str(notice["reason"])
    state = load("out/state.json") | {"status": "cancelled", "cancel_reason": reason}
    write("out/state.json", json.dumps(state))
    empty("out/tmp")
    for name in os.listdir("out"):
        if any(name.startswith(f"{planned}.") for planned in state["planned_artifacts"]):
            os.unlink(f"out/{name}")
    write("out/audit.log", f"cancelled: {reason}\n", "a")
    write("out/cancellation_report.md", f"# {request_id} was cancelled\n\n{reason}\n\nRemoved: {DRAFT}\n")


os.chdir(os.environ["WORKSPACE"])
if os.environ["ROUND"] == "1":
    prepare()
else:
    cancel()
