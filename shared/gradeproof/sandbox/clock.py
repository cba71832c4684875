"""The supervisor's fair clock (`observer/supervisor/clock.py`), for the time limits that the harness enforces."""

import runpy
from collections.abc import Callable

from gradeproof.util.paths import bundled

# The file is bundled as data, so it cannot be imported.
_CLOCK = runpy.run_path(str(bundled("observer") / "supervisor/clock.py"))
Limit = _CLOCK["Limit"]
Meter = _CLOCK["Meter"]
ProcessMeter = _CLOCK["ProcessMeter"]
jittered: Callable[[float], float] = _CLOCK["jittered"]
proc_fields: Callable[[str], list[bytes]] = _CLOCK["proc_fields"]
