"""Caches the result of a whole task, so that an unchanged task is neither loaded nor built."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gradeproof.cache.keys import key_of
from gradeproof.cache.store import Store
from gradeproof.model.results import TaskResult
from gradeproof.model.setup import Setup, quietly
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.images.names import BUILT
from gradeproof.sandbox.images.present import PresentImages
from gradeproof.util.errors import HarnessError
from gradeproof.util.stamps import host_part, variables_part


class Copying(NamedTuple):
    """The job of copying a cached result's evidence into a run. It returns whether that worked."""

    cache: Path
    key: str
    run: Path
    files: int
    owner: None = None  # so any worker may do it

    def __call__(self) -> bool:
        store = Store(self.cache, quietly)
        return bool((entry := store.get(self.key)) and store.restore(entry, self.run))

    def lost(self, exit_code: int) -> bool:
        raise HarnessError(f"the process that copied cached evidence into the run ended with status {exit_code}")


class TaskResults:
    def __init__(self, store: Store, setup: Setup, run: Path, options: object) -> None:
        """`options` is a JSON value that holds the run's other options."""
        self._store, self._run = store, run
        self._images = PresentImages()
        sandbox = [setup.sandbox, setup.sandbox == "docker" or bool(bwrap.unavailable_for(setup))]
        root = "image" if self._images.has_engine else host_part()
        self._common = key_of(options, sandbox, root, setup.image, variables_part(setup.variables))

    def key(self, setup: Setup, *parts: object) -> str:
        """Return the key of a task's result. `setup` is the run's, with what the task's settings files add."""
        return key_of(self._common, dict(setup.base_images), setup.network, setup.prefetch, setup.reward_key, parts)

    def recall(self, key: str) -> tuple[TaskResult, Copying] | None:
        """Return a cached result, which holds only once its evidence has been copied into the run."""
        if not (entry := self._store.get(key)):
            return None
        head, _, document = entry.value.partition(b"\n")
        earlier, images = json.loads(head)
        if not self._unchanged(images):
            return None
        fields = json.loads(document)
        for finding in fields["findings"]:
            words = shlex.split(finding["reproduce"])
            moved = (f"{self._run}{w[len(earlier) :]}" if w.startswith(f"{earlier}/tasks/") else w for w in words)
            finding["reproduce"] = shlex.join(moved)
        for trial in (trial for candidate in fields["candidates"] for trial in candidate["trials"]):
            trial["cached"] = True
        copying = Copying(self._store.root, key, self._run, len(entry.files))
        return TaskResult.model_validate(fields | {"cached": True}), copying

    def keep(self, key: str, result: TaskResult, paths: Iterable[str]) -> None:
        images = result.environment.images if result.environment else ()
        head = json.dumps([str(self._run), dict(pair for image in images for pair in image.lineage.items())])
        self._store.put(key, f"{head}\n{result.to_json(indent=None)}".encode(), self._run, paths)

    def _unchanged(self, images: dict[str, str | None]) -> bool:
        """Return whether each image still has its recorded id. One that we built may have been pruned since."""
        try:
            now = {name: self._images.id_of(name) for name in images}
        except HarnessError:
            return False
        return all(now[name] == then or (not now[name] and BUILT.fullmatch(name)) for name, then in images.items())
