"""A small container task for the tests of claims. Its grader misses the mode, and rejects any extra file."""

import json

from support import write

MOVE, MODE, KEEP = "Move old.log into archive/.", "Make it readable by its owner alone.", "Leave keep.log as it is."
MOVES = "mkdir archive && mv old.log archive/"
SOLVES = f"{MOVES} && chmod 600 archive/old.log"
TEST = '[ -f archive/old.log ] && [ ! -e old.log ] && [ "$(ls | wc -l)" = 3 ]'
CHECKS = {
    MOVE: "[ -f /app/archive/old.log ] && [ ! -e /app/old.log ]",
    MODE: '[ "$(stat -c %a /app/archive/old.log)" = 600 ]',
}
FAIR = f'{CHECKS[MOVE]} && {CHECKS[MODE]} && [ "$(cat archive/old.log) $(cat keep.log)" = "old keep" ]'
COPIES = "mkdir archive && cp old.log archive/ && chmod 600 archive/old.log"
LEAVES_NOTES = f"{SOLVES} && echo done > notes.txt"


def log_task(make):
    return make(f"{MOVE}\n{MODE} {KEEP}\n", {"old.log": "old\n", "keep.log": "keep\n"}, SOLVES, TEST)


def claim(folder, claimed, requirement, solve, check=None):
    write(folder / "claim.toml", f'is = "{claimed}"\nrequirement = {json.dumps(requirement)}\nwhy = "My argument."\n')
    write(folder / "solve.sh", f"#!/bin/bash\n{solve}\n")
    if check:
        write(folder / "check.sh", check)
    return folder


def statuses(result):
    return {requirement.quote: requirement.status for requirement in result.requirement_map.requirements}
