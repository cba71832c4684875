"""See TASK.md."""

import os

print(f"round {os.environ['ROUND']}, in {os.environ['WORKSPACE']}")
