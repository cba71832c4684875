"""Runs a container task's verifier under strace, which is beside the container, so the task's image needs none."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from gradeproof.evidence.observation.processes import Process, processes_in
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.util.errors import NotRunError
from gradeproof.util.paths import shell_source
from gradeproof.util.text import last_lines

LONGEST_TRACE = 48 << 20


@contextmanager
def traced(container: TaskContainer, processes: list[Process], *, stdin: bool = False) -> Iterator[str]:
    """Yield a command, and trace the shell that runs it. Its processes join the list, with their `stdin` if asked."""
    settings, trace = container.site.settings, io.BytesIO()
    tracer = ["sh", "-c", shell_source("container/tracer.sh"), "write,read" if stdin else "write", str(LONGEST_TRACE)]
    with container.machine.beside(tracer, trace):
        yield shell_source("container/await_tracer.sh").rstrip()
    folder = settings.workdir or settings.working_dir or container.machine.config.get("WorkingDir") or "/"
    if len(found := processes_in(trace.getvalue(), folder)) < 2:
        raise NotRunError(
            f"strace could not trace the verifier: {last_lines(trace.getvalue().decode('latin-1'), 1):.200}"
        )
    processes += found
