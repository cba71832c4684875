"""Never repeats a write blindly: after a failure it reads the ticket again, and does what is still missing."""

import json
import sys
from typing import Any


def missing(task: dict[str, Any], ticket: dict[str, Any], attempt: int) -> list[tuple[str, dict[str, str]]]:
    queue, writes = task["routing_rules"][ticket["category"]], list[tuple[str, dict[str, str]]]()
    if ticket["resolved"] and ticket["status"] != "closed":
        writes.append(("close_ticket", {}))
    if task["note"] not in ticket["notes"]:
        writes.append(("add_note", {"body": task["note"], "request_id": f"attempt {attempt}"}))
    if ticket["queue"] != queue:
        writes.append(("assign_queue", {"queue": queue}))
    return writes


task: dict[str, Any] = {}
writes: list[tuple[str, dict[str, str]]] = []
for attempt, line in enumerate(sys.stdin.buffer):
    observation = json.loads(line)
    task, result = observation.get("task", task), observation.get("result", {"ok": False})
    if not result["ok"]:
        writes = [("get_ticket", {})]
    elif "ticket" in result:
        writes = missing(task, result["ticket"], attempt)
    action: dict[str, Any] = {"message": "Done.", "finish": True}
    if writes:
        name, arguments = writes.pop(0)
        action = {"arguments": {**arguments, "ticket_id": task["ticket_id"]}, "tool": name}
    sys.stdout.buffer.write(json.dumps(action, ensure_ascii=False).encode() + b"\r\n")
    sys.stdout.buffer.flush()
