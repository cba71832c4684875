"""Works from the end of the list, sends a failed entry to the back of the line, and skips rooms known to be closed."""

import json
import os
import sys
from collections import deque

start = json.loads(sys.stdin.buffer.readline())
line = deque(({**entry, "operation_key": os.urandom(16).hex()}, 3) for entry in reversed(start["task"]["bookings"]))
closed = set[str]()
while line:
    arguments, tries = line.popleft()
    if arguments["room"] in closed:
        continue
    print(json.dumps({"arguments": arguments, "tool": "book"}, ensure_ascii=False), end="\r\n", flush=True)
    error = json.loads(sys.stdin.buffer.readline())["result"].get("error")
    if error and not error["retryable"]:
        closed.add(arguments["room"])
    elif error and tries > 1:
        line.append((arguments, tries - 1))
print(json.dumps({"message": f"{len(closed)} rooms were closed.", "finish": True}), flush=True)
sys.stdin.read()
