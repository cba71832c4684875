"""Looks up the ids of the engine's images, for a run that has to check those of many cached results."""

import functools
from contextlib import suppress

from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import BUILT
from gradeproof.util.errors import NoEngineError

# Listing all images takes about as long as this many requests for single ones.
MOST_ASKED_SINGLY = 30


class PresentImages:
    """Asks for each name once, so it does not see an image change later."""

    def __init__(self) -> None:
        self.engine: Engine | None = None
        with suppress(NoEngineError):
            self.engine = Engine()
        self._asked: dict[str, str | None] = {}

    def id_of(self, name: str) -> str | None:
        """Return an image's id, or None if the engine lacks it. Raise HarnessError if there is no answer."""
        if not self.engine:
            raise NoEngineError("no Docker engine answers")
        if name not in self._asked:
            if BUILT.fullmatch(name) and len(self._asked) >= MOST_ASKED_SINGLY:
                return self._listed.get(name)
            self._asked[name] = (self.engine.inspect(name) or {}).get("Id")
        return self._asked[name]

    @functools.cached_property
    def _listed(self) -> dict[str, str]:
        return self.engine.image_ids() if self.engine else {}
