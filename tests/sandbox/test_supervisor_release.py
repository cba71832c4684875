"""An image whose supervisor has no fair clock is refused."""

import pytest

from gradeproof.model.limits import Limits
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.supervisor import Supervisor
from gradeproof.util.errors import HarnessError


def test_a_supervisor_without_the_fair_clock_is_refused_with_the_upgrade_step(bubblewrap, monkeypatch):
    files = {name: data for name, data in bwrap._host_files() if not name.endswith("/clock.py")}
    files |= {name: b"def main(): pass" for name in files if name.endswith("/server.py")}
    monkeypatch.setattr(bwrap, "_host_files", files.items)
    with pytest.raises(HarnessError, match="gradeproof publish"), bwrap.Bubblewrap(None).open(Limits()) as channel:
        Supervisor(channel, Limits(), (), ())
