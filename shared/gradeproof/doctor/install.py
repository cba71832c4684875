"""Installs system packages with apt, or says how to."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence

from gradeproof.model.task import Say


def install(packages: Sequence[str], say: Say, agrees: Callable[[], bool]) -> bool:
    """True if anything was installed."""
    command = ["apt-get", "install", "-y", "--no-install-recommends", *packages]
    by_hand = f"sudo apt-get update && sudo {shlex.join(command)}"
    if not shutil.which("apt-get"):
        say(f"There is no apt here. Install what this would on Debian:\n  {by_hand}")
        return False
    if os.geteuid() != 0:
        say(f"Installing needs root. Run:\n  {by_hand}")
        return False
    say(f"Installing {', '.join(packages)} with apt.")
    if not agrees():
        say(f"Nothing was installed. To do it yourself:\n  {by_hand}")
        return False
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    # One unreachable source fails the update, and the install may work all the same.
    for step in (["apt-get", "update"], command):
        done = subprocess.run([*step, "-qq"], env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if done.returncode:
        say(f"apt failed. Mend what it says above, then run:\n  {by_hand}")
    return done.returncode == 0
