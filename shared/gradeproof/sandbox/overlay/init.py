"""Builds the requests for an overlay machine's process 1, which starts commands as `docker exec` would.

It is the image's own bash, so that nothing of the host is needed inside. It reads requests from stdin, each a length on
one line and then that much shell code, and reports on stdout.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from gradeproof.sandbox.machine import IDLE_MARK, MOST_PROCESSES
from gradeproof.util.paths import shell_source

LOOP = f'while read -r n && read -rN "$n" request; do eval "$request"; done # {IDLE_MARK}'
USUAL_NAME = re.compile(r"(?!BASH|SHELLOPTS|E?UID$|PPID$|RANDOM$|SECONDS$|GROUPS$|IFS$)[A-Z][A-Z0-9_]*")
OUTPUTS = "/dev/.gradeproof"  # holds the files N.out and N.err of the command with the number N
FUNCTIONS = f"_most_processes={MOST_PROCESSES}\n{shell_source('machine/overlay_init.sh')}"


def request(code: str) -> bytes:
    data = os.fsencode(code)
    return b"%d\n%b" % (len(data), data)


def starting(
    number: int, command: Sequence[str], user: str, folder: str, variables: Mapping[str, str], stdin: int, size: int
) -> bytes:
    """Return the request that runs a command, with `size` bytes from the descriptor `stdin`, and reports its status."""
    # The shell can export variables with usual names itself, which spares starting `env`.
    count = len(variables) if all(map(USUAL_NAME.fullmatch, variables)) else 0
    words = [user, folder, variables["PATH"], command[0], str(count), *map("=".join, variables.items()), *command]
    given = f"head -c {size} <&{stdin} | " if size else ""
    outputs = f"{'' if size else '< /dev/null'} > {OUTPUTS}/{number}.out 2> {OUTPUTS}/{number}.err {stdin}<&-"
    return request(f'{given}(exec {outputs}; become {shlex.join(words)}) & wait $!; echo "{number} $?"')
