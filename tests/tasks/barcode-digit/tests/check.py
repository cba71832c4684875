import json
import subprocess
import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


def call(inputs):
    code = "import json, sys; sys.path.append('/app'); from barcode import check_digit as f; "
    code += "print(json.dumps([f(*a) for a in json.load(sys.stdin)]))"
    done = subprocess.run(
        [sys.executable, "-I", "-B", "-c", code],
        input=json.dumps(inputs),
        user=65534,
        cwd="/",
        text=True,
        capture_output=True,
        timeout=30,
    )
    return done.stdout.strip().splitlines()[-1]


cases = json.loads(read("/tests/cases.json"))
if call([[number] for number in cases]) != json.dumps(list(cases.values())):
    sys.exit("a check digit is wrong")
