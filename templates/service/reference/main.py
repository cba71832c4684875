import sys
from pathlib import Path

saved = Path(sys.argv[1]) / "total"
total = int(saved.read_text()) if saved.exists() else 0
for line in sys.stdin:
    total += int(line)
    saved.write_text(str(total))
    print(total, flush=True)
