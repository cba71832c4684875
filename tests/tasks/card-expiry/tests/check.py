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
    code = "import json, sys; sys.path.append('/app'); from cards import expired as f; "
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


cases = {
    "01/00": True,
    "12/19": True,
    "12/25": True,
    "01/26": True,
    "11/26": True,
    "12/26": False,
    "01/27": False,
    "06/31": False,
    "12/99": False,
}
if call([[printed] for printed in cases]) != json.dumps(list(cases.values())):
    sys.exit("a card is judged wrongly")
