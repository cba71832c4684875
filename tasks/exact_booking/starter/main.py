"""See TASK.md."""

import json
import sys

for _observation in sys.stdin.buffer:
    print(json.dumps({"finish": True}), flush=True)
