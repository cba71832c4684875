"""Writes one trial's evidence: the journal while the trial runs, and the manifest when it ends."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from gradeproof.evidence.journal.store import JournalWriter, Tally
from gradeproof.evidence.provenance import candidate_digest, this_machine
from gradeproof.model.events import Event
from gradeproof.model.evidence import Manifest, Provenance
from gradeproof.util.files import Files, kept_digest, write_whole

JOURNAL = "journal.jsonl"
MANIFEST = "manifest.json"


class EvidenceWriter:
    def __init__(self, run: Path, run_id: str, folder: str, provenance: Provenance) -> None:
        self._run = run
        self._run_id = run_id
        self._folder = folder
        self._provenance = provenance
        self._journal = JournalWriter(run / folder / JOURNAL, run / "blobs", run_id, folder)
        self.tally = Tally()
        self.started = time.time()

    def record(self, events: Iterable[Event]) -> None:
        listed = list(events)
        self._journal.write(listed)
        for event in listed:
            self.tally.count(event)

    def seal(
        self,
        files: Sequence[str] = (),
        seed: int | None = None,
        candidate: tuple[str, Files] | None = None,
        exclusions: Sequence[str] = (),
    ) -> list[str]:
        """Write the manifest, and return the paths of all the trial's evidence. Paths are relative to the run."""
        present = [name for name in (f"{self._folder}/{JOURNAL}", *files) if (self._run / name).exists()]
        manifest = Manifest(
            **dict(self._provenance) | this_machine(),  # A cluster's worker may differ from the client.
            run_id=self._run_id,
            trial_id=self._folder,
            seed=seed,
            started=self.started,
            ended=time.time(),
            strace=self.tally.strace,
            candidate=candidate[0] if candidate else None,
            candidate_sha256=candidate_digest(candidate[1]) if candidate else None,
            exclusions=tuple(exclusions),
            files={name: kept_digest(self._run / name) for name in present},
            ledger=self.tally.ledger(),
        )
        write_whole(self._run / self._folder / MANIFEST, manifest.to_json(indent=None).encode())
        return [*present, f"{self._folder}/{MANIFEST}", *(f"blobs/{name}" for name in self._journal.blobs)]
