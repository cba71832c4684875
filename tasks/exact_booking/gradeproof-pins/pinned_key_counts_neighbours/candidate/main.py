import json
import sys
from typing import Any


def act(action: dict[str, Any]) -> None:
    print(json.dumps(action), flush=True)


def observe() -> Any:
    return json.loads(sys.stdin.buffer.readline())


def book(entry: dict[str, str], key: str) -> Any:
    while True:
        act({"tool": "book", "arguments": {**entry, "operation_key": key}})
        result = observe()["result"]
        if result["ok"] or not result["error"]["retryable"]:
            return result


def handle(bookings: list[dict[str, str]]) -> None:
    repeat = 0
    for number, entry in enumerate(bookings):
        repeat = repeat + 1 if number and bookings[number - 1] == entry else 0
        book(entry, f"{bookings.index(entry)}-{repeat}")


handle(observe()["task"]["bookings"])
act({"finish": True})
