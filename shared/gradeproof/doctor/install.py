"""Installs system packages with apt, or prints the command that would."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence

from gradeproof.model.setup import Say


def install(packages: Sequence[str], say: Say, agrees: Callable[[], bool]) -> bool:
    """Install the packages if we are root and the user agrees. Return whether they were installed."""
    command = ["apt-get", "install", "-y", "--no-install-recommends", *packages]
    manual = f"sudo apt-get update && sudo {shlex.join(command)}"
    if not shutil.which("apt-get"):
        say(f"This system has no apt. Install the equivalent of these Debian packages:\n  {manual}")
        return False
    if os.geteuid() != 0:
        say(f"Installing needs root. Run:\n  {manual}")
        return False
    say(f"Installing {', '.join(packages)} with apt.")
    if not agrees():
        say(f"Nothing was installed. To do it yourself:\n  {manual}")
        return False
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    # One unreachable source fails the update, and the install may work all the same.
    for step in (["apt-get", "update"], command):
        done = subprocess.run([*step, "-qq"], env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if done.returncode:
        say(f"apt failed. Fix the error above, then run:\n  {manual}")
    return done.returncode == 0
