import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


got = json.loads(read("/app/meeting.json"))
if type(got["hour"]) is not int or got["hour"] not in (12, 13, 14) or got["room"] not in ("attic", "garden"):
    sys.exit("that does not suit everyone")
