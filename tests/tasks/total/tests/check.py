import json
from pathlib import Path

expected = {"count": 5, "total": 263}
found = json.loads(Path("/app/summary.json").read_text())
assert found == expected, found
