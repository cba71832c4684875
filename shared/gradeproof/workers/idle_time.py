"""Tells whether a core has been idle, as it is while trials sleep or wait for a server."""

import os
import time
from contextlib import suppress

WINDOW_SECONDS = 0.2
IDLE_CORES = 0.6  # over the window


def _idle_seconds() -> float:
    """Return the idle time of the cores that this process may use, or 0 where the system does not say."""
    with suppress(OSError, AttributeError), open("/proc/stat") as file:
        ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        return sum(int(words[4]) for words in map(str.split, file) if words[0] in ours) / os.sysconf("SC_CLK_TCK")
    return 0


class IdleWatch:
    def __init__(self) -> None:
        self._since, self._idle = time.monotonic(), _idle_seconds()

    def saw_idle_core(self) -> bool:
        """Return whether a whole window has passed in which a core was mostly idle. A new window then begins."""
        if (seconds := time.monotonic() - self._since) < WINDOW_SECONDS:
            return False
        before, self._since, self._idle = self._idle, time.monotonic(), _idle_seconds()
        return self._idle - before >= IDLE_CORES * seconds
