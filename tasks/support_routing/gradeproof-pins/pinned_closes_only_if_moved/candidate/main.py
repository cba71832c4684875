import json
import sys
from typing import Any


def act(action: dict[str, Any]) -> None:
    print(json.dumps(action), flush=True)


def observe() -> Any:
    return json.loads(sys.stdin.buffer.readline())


def call(tool: str, **arguments: str) -> Any:
    while True:
        act({"tool": tool, "arguments": arguments})
        result = observe()["result"]
        if result["ok"] or not result["error"]["retryable"]:
            return result


def handle(task: dict[str, Any]) -> None:
    target = task["ticket_id"]
    ticket = call("get_ticket", ticket_id=target)["ticket"]
    call("assign_queue", ticket_id=target, queue=task["routing_rules"][ticket["category"]])
    # The id stays the same on a retry, so a note whose acknowledgement was lost is not added again.
    call("add_note", ticket_id=target, body=task["note"], request_id="note")
    if ticket["resolved"] and ticket["queue"] != task["routing_rules"][ticket["category"]]:
        call("close_ticket", ticket_id=target)


handle(observe()["task"])
act({"finish": True})
