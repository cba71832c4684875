"""Starts a helper process that does the slow parts of a cached run's start, while the command imports its modules.

Those are the look at every installed file, and the import of the Docker SDK. This module imports nothing slow.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from gradeproof.cache.installed import installed_packages
from gradeproof.util.errands import helpers
from gradeproof.workers.pool import cores
from gradeproof.workers.worker import ForkedWorker


@contextmanager
def head_start() -> Iterator[None]:
    """Within the block, the helper runs this process's errands. With one core, or the SDK imported, there is none."""
    if cores() == 1 or "docker" in sys.modules:
        yield
        return
    worker, is_prepared = ForkedWorker(), False

    def call(function: Callable[[], Any]) -> Any:
        nonlocal is_prepared
        helpers.clear()  # After a call that was cut short, an answer could go to the wrong question.
        is_prepared = is_prepared or worker.receive()
        result = worker.call(function)
        helpers[os.getpid()] = call
        return result

    try:
        worker.send(_prepare)
        helpers[os.getpid()] = call
        yield
    finally:
        helpers.clear()
        worker.stop(patience=0)


def _prepare() -> bool:
    with suppress(Exception):  # The errand meets it again.
        import_module("gradeproof.sandbox.images.engine")
        installed_packages(*sys.path)
    return True
