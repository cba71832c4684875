"""Times an uncached `probe durable_kv` against the floor (the same programs with no harness), and on 1 and 2 cores."""

import os
import shutil
from pathlib import Path

from bench import replaying
from bench.measuring import GRADEPROOF, ROUNDS, Measured, measured, median, say, spread


def main(folder: Path) -> None:
    cores = sorted(os.sched_getaffinity(0))

    def probe(count: int, *options: str) -> Measured:
        shutil.rmtree(folder / "run", ignore_errors=True)
        pinned = ("taskset", "--cpu-list", ",".join(map(str, cores[:count])), *GRADEPROOF, "probe", "durable_kv")
        return measured(*pinned, "--sandbox", "bwrap", "--no-cache", "--json", "--out", folder / "run", *options)

    probe(2, "--only", "noop-rewarded")  # This builds the image.
    start_up, rounds = median(probe(2, "--dry-run") for _ in range(5)).seconds, []
    os.sched_setaffinity(0, cores[:2])
    for _ in range(ROUNDS):
        one, two = probe(1), probe(2)
        starts = replaying.load(folder / "run", two.document["tasks"][0])
        bare, answered = replaying.replay(2)
        say(f"one core {one}; two {two}; {starts:,} bare starts on two {bare:.2f} s ({answered:.1%} of the replies)")
        rounds.append(((two.seconds - start_up) / bare, (one.seconds - start_up) / (two.seconds - start_up)))
    os.sched_setaffinity(0, cores)
    say(f"without {start_up:.2f} s of start-up, times the floor: {spread(ratio for ratio, _ in rounds)}")
    say(f"two cores, times one: {spread(ratio for _, ratio in rounds)}")
