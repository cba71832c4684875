"""Times `verify` on real container tasks beside the last release, and lists the proven findings that it loses.

BENCH_VERIFY holds the tasks' folders and, after `--`, the flags that they need. With BENCH_KEEP, this version's runs
stay in that folder.
"""

import os
import shlex
import statistics
from itertools import takewhile
from pathlib import Path

from bench.measuring import GRADEPROOF, Measured, measured, say
from bench.peers import release

RELEASE = "aaf3127"


def main(folder: Path) -> None:
    words = shlex.split(os.environ.get("BENCH_VERIFY", ""))
    tasks = [Path(word) for word in takewhile(lambda word: word != "--", words)]
    if not tasks:
        say("skipped: set BENCH_VERIFY to 'TASK... -- FLAG...'")
        return
    flags, kept = words[len(tasks) + 1 :], Path(os.environ.get("BENCH_KEEP", folder / "now"))
    before = ("env", f"GRADEPROOF_CACHE={folder / 'cache'}", release(RELEASE), "-m", "gradeproof")
    pairs = []
    for task in tasks:
        old, new = _timed(before, task, flags, folder / RELEASE), _timed(GRADEPROOF, task, flags, kept)
        lost = sorted(_proven(old) - _proven(new))
        say(f"{task.name}: {new}; {RELEASE} {old}; proven {len(_proven(new))} and {len(_proven(old))}; lost {lost}")
        pairs.append((old, new))
    old_total, new_total = (sum(run.seconds for run in runs) for runs in zip(*pairs, strict=True))
    median, mib = statistics.median(new.seconds for _, new in pairs), max(new.mib for _, new in pairs)
    say(f"{new_total:.0f} s against {old_total:.0f} s: {old_total / new_total:.1f} times as fast")
    say(f"a median of {median:.0f} s a task, and at most {mib:.0f} MiB a process")


def _timed(program: tuple[object, ...], task: Path, flags: list[str], runs: Path) -> Measured:
    """Time an uncached `verify`, once the task's images are built and unpacked."""
    measured(*program, "probe", task, *flags, "--only", "reference-fails", "--sandbox", "bwrap", may_fail=True)
    return measured(*program, "verify", task, *flags, "--no-cache", "--json", "--out", runs / task.name, may_fail=True)


def _proven(run: Measured) -> set[tuple[str, str]]:
    """Return the code and the scope of each proven finding."""
    findings = (finding for task in run.document["tasks"] for finding in task["findings"])
    return {(finding["code"], finding["scope"]) for finding in findings if finding["level"] == "proven"}
