import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


got = json.loads(read("/app/due.json"))
if not isinstance(got, list) or any(isinstance(item["late"], bool) for item in got):
    sys.exit("not a list of plants")
if sorted((item["plant"], item["late"]) for item in got) != [("basil", 0), ("fern", 3), ("ivy", 7)]:
    sys.exit("the plants that are due are wrong")
