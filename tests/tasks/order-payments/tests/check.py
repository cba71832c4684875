import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


def canonical(path):
    return json.dumps(json.loads(read(path)), sort_keys=True)


if canonical("/app/orders.json") != canonical("/tests/expected.json"):
    sys.exit("the payments do not match")
