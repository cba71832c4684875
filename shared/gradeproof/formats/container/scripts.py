"""Runs `solve.sh` or `test.sh` as Harbor does.

Each call to the engine costs as much as a small test. So where it cannot change the result, one command uploads the
files, runs the script and reads its result.
"""

import io
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gradeproof.formats.container.containers import LOG_FOLDERS, TaskContainer, User
from gradeproof.util.errors import NotRunError
from gradeproof.util.files import write_tar
from gradeproof.util.paths import shell_source
from gradeproof.util.text import last_lines

LONGEST_LOG, LONGEST_RESULT, LARGEST_ALONG = 1 << 20, 65_536, 1 << 20
NOT_BEGUN = 98
# The kernel counts each packet for which there is no route, so a download shows even where its error is hidden.
NO_ROUTES = "{ read -r _; read -r _ _ _ _ _ _ _ _ _ _ _ _ count _; } < /proc/net/snmp"
READING = shell_source("container/read_result.sh")
HEAD = re.compile(rb"([01]) (\d|-) (\d+)\n")


class StaleResultError(NotRunError):
    """Not even root can remove a result file before the script runs. Harbor gives no reward then."""


class Invocation(NamedTuple):
    path: str
    log: str
    seconds: float
    user: User
    variables: Mapping[str, str]
    results: Sequence[str] = ()  # removed first; afterwards the first that exists is read
    before: str = ":"  # a command to run just before it


class Ran(NamedTuple):
    status: int | None  # None if time ran out
    output: str
    tried_network: bool = False
    result: tuple[str, bytes] | None = None

    @property
    def tail(self) -> str:
        return f"\nIts output ends:\n{last_lines(self.output)}" if self.output.strip() else ""


def run_script(container: TaskContainer, script: Invocation) -> Ran:
    """Upload the pending files, run a script, and read its result file."""
    exists = " || ".join(f"[ -e {path} ] || [ -L {path} ]" for path in script.results) or "false"
    remove, archive = f"if {exists}; then rm -f {' '.join(script.results)}; fi", io.BytesIO()
    ours = all(
        file.path.startswith((*LOG_FOLDERS, "agent-logs", "oracle", "solution", "tests")) for file in container.files
    )
    if script.user in (None, 0, "0", "root") and ours and sum(file.size for file in container.files) < LARGEST_ALONG:
        write_tar(archive, files := container.files, LOG_FOLDERS)
        container.files = []
        if ran := _run(
            container, script, f"[ $EUID = 0 ] && tar -xpf - --numeric-owner -C / && {remove}", archive.getvalue()
        ):
            return ran
        container.files = files
    if ran := _run(container, script, remove):
        return ran
    if (done := container.run(remove, script.seconds, "0")).status == 1:
        said = last_lines(done.errors.decode(errors="replace"))
        raise StaleResultError(f"something in place of the reward file, so the tests cannot run: {said}")
    return _run(container, script, ":") or Ran(NOT_BEGUN, "")


def _run(container: TaskContainer, script: Invocation, first: str, given: bytes = b"") -> Ran | None:
    """Run the command `first` and then the script. Return None if `first` failed."""
    command = f"""{{ {first}; }} 2> /dev/null || exit {NOT_BEGUN}; exec < /dev/null; {script.before}
{NO_ROUTES}; before=$count
({script.path}) > {script.log} 2>&1; status=$?; {NO_ROUTES}; set -- {" ".join(script.results)}
longest={LONGEST_RESULT}; {READING}[ -s {script.log} ] && tail -c {LONGEST_LOG} {script.log}; exit $status"""
    done = container.run(command, script.seconds, script.user, script.variables, most=2 * LONGEST_LOG, given=given)
    if done.status is None:
        return Ran(None, (container.read(script.log, LONGEST_LOG) or b"").decode(errors="replace"))
    if not (head := HEAD.match(done.output)):
        if done.status == NOT_BEGUN:
            return None
        if not done.started:
            raise NotRunError(f"the container cannot run bash as Harbor would: {last_lines(done.said)}")
        return Ran(done.status, done.said, result=_read(container, script.results))
    end = head.end() + int(head[3])
    if head[2] == b"-":
        container.may_have_processes = True
        result = _read(container, script.results)
    else:
        result = next(((path, done.output[head.end() : end]) for path in script.results[int(head[2]) :]), None)
    return Ran(done.status, (done.output[end:] + done.errors).decode(errors="replace"), head[1] == b"1", result)


def _read(container: TaskContainer, paths: Sequence[str]) -> tuple[str, bytes] | None:
    found = ((path, container.read(path, LONGEST_RESULT)) for path in paths)
    return next(((path, data) for path, data in found if data is not None), None)
