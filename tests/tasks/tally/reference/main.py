import json
from pathlib import Path

numbers = json.loads(Path("in/numbers.json").read_text())
summary = {"count": len(numbers), "total": sum(numbers)}
Path("out/summary.json").write_text(json.dumps(summary))
