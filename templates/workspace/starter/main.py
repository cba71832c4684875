from pathlib import Path

Path("out/summary.json").write_text("{}")
