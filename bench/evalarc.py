"""Times `probe durable_kv` under bubblewrap against evalarc's unsandboxed audit, for each candidate."""

from collections.abc import Sequence
from pathlib import Path

from bench.measuring import GRADEPROOF, ROUNDS, measured, say, spread
from bench.peers import installed

SEED = 17
THEIR_CANDIDATES = 9  # of durable-kv: its reference and eight faulty programs
LOCAL = ("--backend", "local", "--trust-local")
PROBE = (*GRADEPROOF, "probe", "--no-cache", "--seed", SEED)


def main(folder: Path) -> None:
    measured(*PROBE, "durable_kv", "--sandbox", "bwrap", "--only", "noop-rewarded")  # This builds the image.
    ratios = [times_as_fast("bwrap", LOCAL, folder / str(number)) for number in range(ROUNDS)]
    say(f"for each candidate, times as fast: {spread(ratios)}; the target is 3")


def audit() -> tuple[object, ...]:
    return installed("evalarc", "0.22", 11), "audit"


def times_as_fast(sandbox: str, backend: Sequence[str], output: Path) -> float:
    """Run evalarc's audit on this back end and then `probe` in this sandbox, and return their ratio."""
    theirs = measured(*audit(), "--task", "durable-kv", "--seeds", SEED, "--output", output, *backend)
    ours = measured(*PROBE, "durable_kv", "--sandbox", sandbox, "--json")
    count = len(ours.document["tasks"][0]["candidates"])
    say(f"durable_kv, {sandbox}: {count} candidates {ours}; evalarc's {THEIR_CANDIDATES} {theirs}")
    return theirs.seconds / THEIR_CANDIDATES / (ours.seconds / count)
