import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


got = json.loads(read("/app/einkauf.json"))
if not isinstance(got, list) or sorted((e["zutat"], e["gramm"]) for e in got) != [
    ("Butter", 205),
    ("Mehl", 750),
    ("Zucker", 120),
]:
    sys.exit("die Liste stimmt nicht")
