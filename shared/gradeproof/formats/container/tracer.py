"""Runs a container task's verifier under strace, which is beside the container, so the task's image needs none."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from gradeproof.evidence.observation.processes import Process, processes_in
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import last_lines

LONGEST_TRACE = 48 << 20
# The verifier's shell takes a name by which the tracer finds it, and waits for a signal that it is traced.
AWAIT_TRACER = """trap traced=1 URG; printf gradeproof-wait > /proc/$$/comm
for _ in {1..1500}; do [ "$traced" ] && break; sleep 0.02; done; trap - URG; printf bash > /proc/$$/comm"""
# It traces until it reads a line, and then prints the trace. Reads of anything but stdin would drown the rest.
TRACER = f"""file=$(mktemp) || exit
waiting() {{ grep -ls gradeproof-wait /proc/[0-9]*/comm | tr -cd '0-9\\n' | sort -n | head -n 1; }}
(until pid=$(waiting) && [ "$pid" ]; do sleep 0.02; done
(while grep -qs 'TracerPid:.0$' /proc/$pid/status; do sleep 0.01; done; kill -URG $pid) > /dev/null &
exec strace -f -qq -xx -y -s 4096 -e signal=none -e trace=%file,%process,fchdir,$0 -p $pid \
  -o "|grep -Ev '^[0-9]+ +read[(][1-9]' | {{ head -c {LONGEST_TRACE} > $file; cat > /dev/null; }}") 2> $file.err &
read -r _; kill $! 2> /dev/null; wait; cat $file $file.err; rm $file $file.err"""


@contextmanager
def traced(container: TaskContainer, processes: list[Process], *, stdin: bool = False) -> Iterator[str]:
    """Yield a command, and trace the shell that runs it. Its processes join the list, with their `stdin` if asked."""
    settings, trace = container.site.settings, io.BytesIO()
    with container.machine.beside(["sh", "-c", TRACER, "write,read" if stdin else "write"], trace):
        yield AWAIT_TRACER
    folder = settings.workdir or settings.working_dir or container.machine.config.get("WorkingDir") or "/"
    if len(found := processes_in(trace.getvalue(), folder)) < 2:
        raise NotRunError(
            f"strace could not trace the verifier: {last_lines(trace.getvalue().decode('latin-1'), 1):.200}"
        )
    processes += found
