"""How one start of a candidate ended, as the supervisor saw it."""

import re
import signal

from gradeproof.model.frozen import Frozen
from gradeproof.model.limits import Cap, Limits
from gradeproof.util.text import counted, last_lines

# When the kernel refuses one large request outright, no cap is ever seen passed. Only stderr tells.
REFUSALS: dict[Cap, re.Pattern[str]] = {
    "memory": re.compile("MemoryError|out of memory|Cannot allocate memory|allocation failed|bad_alloc"),
    "disk": re.compile("No space left on device|ENOSPC|disk is full"),
    "processes": re.compile("can't start new thread|(?s:fork.*Resource temporarily unavailable)"),
}
TOO_MANY_OPEN = re.compile("Too many open files|EMFILE")


class Ending(Frozen):
    # Its exit status, or minus the signal that ended it. None if it never started.
    status: int | None = None
    # Whether it ended by itself, and was not killed by the harness.
    exited: bool = False
    cap: Cap | None = None
    left_running: int = 0
    unread_input: int = 0
    extra_output: str = ""  # the start of what it wrote beyond the lines received
    stderr: str = ""  # the tail
    summary: str = ""  # all this in words, to follow "the candidate"

    @property
    def clean(self) -> bool:
        """It exited 0 by itself, within its caps, and wrote nothing that was not asked for."""
        return self.exited and self.status == 0 and self.cap is None and not self.extra_output


def summarise(ending: Ending, limits: Limits) -> str:
    if ending.cap:
        words = f"passed {limits.describe(ending.cap)}"
        if ending.cap == "reply_time":
            words += " and was killed, " + ("never having read its input" if ending.unread_input else "hanging")
    elif not ending.exited:
        words = "was killed by the grader"
    elif ending.status is not None and ending.status < 0:
        words = f"died of signal {-ending.status} ({signal.strsignal(-ending.status)})"
    else:
        words = f"exited with status {ending.status}"
    if ending.exited and ending.status and not ending.cap:
        words += _refusal(ending.stderr, limits)
    if ending.exited and ending.left_running:
        words += f", and left {counted(ending.left_running, 'process', 'processes')} running (now killed)"
    if ending.extra_output:
        words += f"; it also wrote {ending.extra_output[:80]!r}"
    if ending.stderr.strip() and (ending.cap or (ending.exited and ending.status)):
        words += f"; its stderr ends:\n{last_lines(ending.stderr)}"
    return words


def _refusal(stderr: str, limits: Limits) -> str:
    for cap, pattern in REFUSALS.items():
        if pattern.search(stderr):
            return f", by its own account at {limits.describe(cap)}"
    if TOO_MANY_OPEN.search(stderr):
        return f", by its own account at the cap of {limits.open_files:,} open files"
    return ""
