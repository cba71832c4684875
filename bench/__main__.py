"""Runs the named parts of the benchmark, or all of them: nox -s bench -- [PART...]"""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench.measuring import ROOT

PARTS = (
    "floor",
    "cached",
    "grading",
    "stopping",
    "scale",
    "cluster",
    "evalarc",
    "evalarc_more",
    "harbor",
    "overlay",
    "warm",
    "verify",
    "rewards",
    "observer",
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {min(unknown)}; name some of {', '.join(PARTS)}")
    compileall.compile_dir(ROOT / "shared/gradeproof", quiet=1)  # as pip does when it installs a peer
    for name in names or PARTS:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            Path(folder).chmod(0o755)  # Sandboxes read from it as another user.
            os.environ["XDG_STATE_HOME"] = folder
            import_module(f"bench.{name}").main(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
