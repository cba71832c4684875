"""The supervisor's fair clock, for the time limits that the harness enforces itself."""

import runpy
from typing import TYPE_CHECKING

from gradeproof.util.paths import bundled

if TYPE_CHECKING:
    from observer.supervisor.clock import Limit, Meter, jittered, proc_fields
else:
    # The file is bundled as data, so it cannot be imported.
    _CLOCK = runpy.run_path(str(bundled("observer") / "supervisor/clock.py"))
    Limit, Meter, jittered, proc_fields = (_CLOCK[name] for name in ("Limit", "Meter", "jittered", "proc_fields"))

__all__ = ["Limit", "Meter", "jittered", "proc_fields"]
