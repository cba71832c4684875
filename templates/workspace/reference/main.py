import json
from pathlib import Path

numbers = json.loads(Path("in/numbers.json").read_text())
Path("out/summary.json").write_text(json.dumps({"count": len(numbers), "total": sum(numbers)}))
