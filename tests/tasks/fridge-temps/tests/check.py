import json
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


want = {"dairy": 11.4 / 3, "meat": 5.3 / 3, "drinks": 6.875}
got = json.loads(read("/app/means.json"))
if not isinstance(got, dict) or got.keys() != want.keys():
    sys.exit("the fridges do not match")
for name, mean in want.items():
    if type(got[name]) not in (int, float) or abs(got[name] - mean) > 0.01:
        sys.exit(f"{name} is off")
