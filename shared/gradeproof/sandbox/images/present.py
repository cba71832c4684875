"""Looks up the ids of the engine's images, for a run that has to check those of many cached results."""

import functools
from contextlib import suppress
from typing import TYPE_CHECKING

from gradeproof.sandbox.images.names import BUILT
from gradeproof.util.errands import as_errand
from gradeproof.util.errors import NoEngineError

if TYPE_CHECKING:
    from gradeproof.sandbox.images.engine import Engine

# Listing all images takes about as long as this many requests for single ones.
MOST_ASKED_SINGLY = 30


class PresentImages:
    """Asks for each name once, so it does not see an image change later."""

    def __init__(self) -> None:
        self.has_engine = as_errand(_connect)
        self._asked: dict[str, str | None] = {}

    def id_of(self, name: str) -> str | None:
        """Return an image's id, or None if the engine lacks it. Raise HarnessError if there is no answer."""
        if not self.has_engine:
            raise NoEngineError("no Docker engine answers")
        if name not in self._asked:
            if BUILT.fullmatch(name) and len(self._asked) >= MOST_ASKED_SINGLY:
                return self._listed.get(name)
            self._asked[name] = as_errand(_image_id, name)
        return self._asked[name]

    @functools.cached_property
    def _listed(self) -> dict[str, str]:
        return as_errand(_image_ids)


@functools.cache
def _engine() -> "Engine":
    from gradeproof.sandbox.images.engine import Engine  # A process that has a helper is spared this import.

    return Engine()


def _connect() -> bool:
    _engine.cache_clear()
    with suppress(NoEngineError):
        return bool(_engine())
    return False


def _image_id(name: str) -> str | None:
    return (_engine().inspect(name) or {}).get("Id")


def _image_ids() -> dict[str, str]:
    return _engine().image_ids()
