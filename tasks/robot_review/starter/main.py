"""See TASK.md."""

import json
import sys


def review(request: object) -> dict[str, object]:
    return {}


for line in sys.stdin.buffer:
    print(json.dumps({"ok": True, "report": review(json.loads(line))}), flush=True)
