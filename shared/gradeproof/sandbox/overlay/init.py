"""The shell code of an overlay machine's process 1, which starts commands as `docker exec` would.

It is the image's own bash, so that nothing of the host is needed inside. It reads requests from stdin, each a length on
one line and then that much shell code, and reports on stdout.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from gradeproof.sandbox.machine import IDLE_MARK, MOST_PROCESSES

LOOP = f'while read -r n && read -rN "$n" request; do eval "$request"; done # {IDLE_MARK}'
USUAL_NAME = re.compile(r"(?!BASH|SHELLOPTS|E?UID$|PPID$|RANDOM$|SECONDS$|GROUPS$|IFS$)[A-Z][A-Z0-9_]*")
OUTPUTS = "/dev/.gradeproof"  # holds the files N.out and N.err of the command with the number N
# With job control, a command has a process group of its own, and does not start with SIGINT ignored.
# SIGUSR1 ends the wait for a command whose time is up.
FUNCTIONS = rf"""set -m; trap : USR1; umask 0
refuse() {{ echo "$1" >&2; exit 126; }}
become() {{
  local user=${{1%%:*}} group= name= uid= gid=0 home=/ more= n u g h
  [[ $1 = *:* ]] && group=${{1#*:}}
  [ -f /etc/passwd ] && while IFS=: read -r n _ u g _ h _; do
    [[ $n = "$user" || $u = "$user" ]] && {{ name=$n uid=$u gid=$g home=$h; break; }}
  done < /etc/passwd
  [[ ${{uid:=$user}} = *[!0-9]* ]] && refuse "unable to find user $user"
  [[ -f /etc/group && $uid$group != 0 ]] && while IFS=: read -r n _ g u; do
    [[ $n = "$group" ]] && group=$g
    [[ ! $group && $name && ,$u, = *,"$name",* ]] && more+=,+$g
  done < /etc/group
  [[ $group = *[!0-9]* ]] && refuse "unable to find group $group"
  gid=${{group:-$gid}}
  cd -- "$2" 2> /dev/null || refuse "the command cannot start: there is no folder $2"
  PATH=$3 type -P -- "$4" > /dev/null || refuse "the command cannot start: there is no program $4"
  local count=$5; shift 5; umask 22; ulimit -Sn hard; ulimit -u {MOST_PROCESSES} 2> /dev/null
  [[ $uid:$gid = 0:0 && $count != 0 ]] && unset OLDPWD && export "HOME=$home" "${{@:1:count}}" && exec "${{@:count+1}}"
  [ "$uid:$gid" = 0:0 ] && exec env -i "HOME=$home" "$@"
  type -P chroot > /dev/null || refuse "the command cannot start: the image has no chroot, to change the user with"
  exec chroot --skip-chdir "--userspec=+$uid:+$gid" "--groups=+$gid$more" / env -i "HOME=$home" "$@"
}}
"""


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
