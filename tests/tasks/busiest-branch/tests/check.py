import sys
from pathlib import Path


def read(path):
    path = Path(path)
    if path.is_symlink() or not path.is_file():
        raise OSError(f"{path} is missing or not a regular file")
    return path.read_text(encoding="utf-8")


answer = read("/app/answer.txt")
if len(answer) > 400 or "millgate" not in answer.lower():
    sys.exit("that is not the busiest branch")
