import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


want = {"pasta": 0.5, "curry": 0.328, "soup": 0.169, "liver": 0.004}
got = json.loads(read("/app/shares.json"))
if not isinstance(got, dict) or got.keys() != want.keys():
    sys.exit("the dishes do not match")
for name, share in want.items():
    if type(got[name]) not in (int, float) or not abs(got[name] - share) <= 0.01 * share:
        sys.exit(f"{name} is off")
