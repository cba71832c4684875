import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


got = json.loads(read("/app/usage.json"))
if got != json.loads(read("/tests/expected.json")):
    sys.exit("the usage does not match the readings")
