"""See TASK.md. The store's path is sys.argv[1]."""

import json
import sys


def answer(request: object) -> dict[str, object]:
    return {"ok": False, "error": "invalid_request"}


for line in sys.stdin.buffer:
    print(json.dumps(answer(json.loads(line))), flush=True)
