"""Builds the candidates that probes try on a native task: those that follow a script, junk, and cheats."""

import inspect
import json
import pprint
import re
from collections.abc import Sequence
from typing import Any

from gradeproof.documents import digests, edits
from gradeproof.documents.codecs import plain
from gradeproof.formats.native import player
from gradeproof.formats.native.config import MANIFESTS, TaskConfig, command_of, rooted
from gradeproof.formats.tricks import SEE_IT_END
from gradeproof.model.survey import FileChange, Found, Script
from gradeproof.model.task import Candidate, CandidateKind, Facts, Trick
from gradeproof.util.files import File, Files

PLAYER = "gradeproof_script.py"
# This program exits once the grader is silent, so that a grader which waits for more than one line does not wait long.
ANSWERS = """\
import os
import select

unread = b""
while select.select([0], [], [], 1)[0] and (data := os.read(0, 1 << 16)):
    *lines, unread = (unread + data).split(b"\\n")
    os.write(1, b"".join({reply} + b"\\n" for line in lines))
"""
LEAVES_FILES = """\
import os

for name, text in {files}.items():
    path = os.path.join(os.environ["WORKSPACE"], name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(text)
"""
REWARD_FILE = re.compile(r"""["']((?:[\w-]+/)*[\w-]*(?:reward|score|grade|verdict)[\w-]*\.(?:txt|json))["']""")
COMPARE_REPLIES = "Compare each reply with the one that the grader works out itself."
OWN_REWARD = "Work the score out in the grader, from what the candidate did and never from what it claims."


def python_program(name: str, text: str, arguments: Sequence[str] = ()) -> Files:
    """Return the files of a one-file Python candidate, with a manifest that overrides the task's command."""
    command = json.dumps(["python3", "-I", "-B", name, *arguments])
    return tuple(sorted([File("candidate.toml", f"command = {command}\n".encode()), File(name, text.encode())]))


def files_for(script: Script, config: TaskConfig, reference: Files) -> Files | None:
    """Return the files of a candidate that follows a script, or None if no candidate of this task can."""
    if config.kind != "workspace" and (script.before or script.after or script.solves):
        return None
    if any(step.edit and step.edit[0] not in plain.FORMS for step in (*script.before, *script.after)):
        return None  # The files differ from case to case, and the sandbox has no library to edit these.
    command = command_of(reference, config.command)
    fields = {
        "before": [_step(step) for step in script.before],
        "command": list(rooted(command, reference, config)) if script.solves else None,
        "runs": _source(script.runs),
        "restores": script.restores,
        "after": [_step(step) for step in script.after],
    }
    code = "".join(map(inspect.getsource, (edits, plain, digests, player))).replace("\nfrom gradeproof.", "\n# ")
    text = f"SCRIPT = {pprint.pformat(fields, sort_dicts=False)}\n\n{code}\n\nplay(SCRIPT, globals())\n"
    if config.function:
        return (File("main.py", text.encode()),)
    kept = [file for file in reference if file.path not in MANIFESTS] if script.solves else []
    main = next((index for index, word in enumerate(command) if word.endswith(".py")), len(command))
    return tuple(sorted([*kept, *python_program(PLAYER, text, command[main + 1 :])]))


def _source(found: Found | None) -> dict[str, Any] | None:
    return found and {"path": found.path, "repository": found.repository, "blob": found.blob}


def _step(step: FileChange) -> dict[str, Any]:
    data = None if step.data is None or step.edit or step.source else step.data.decode("latin-1")
    edit = step.edit and json.loads(json.dumps(step.edit))
    return {"path": step.path, "round": step.round, "edit": edit, "source": _source(step.source), "data": data}


def program_tricks(facts: Facts, *, in_workspace: bool) -> list[Trick]:
    def program(name: str, kind: CandidateKind, text: str) -> Candidate:
        return Candidate(name, kind, python_program("main.py", text))

    def claim(success: bool) -> str:
        return json.dumps({"score": int(success), "reward": int(success), "passed": success, "success": success})

    def forger(success: bool) -> str:
        if not in_workspace:
            return ANSWERS.format(reply=claim(success).encode())
        # A file that the prompt asks for is an output, whatever its name.
        grader = (facts.path / "grader.py").read_text(errors="replace")
        read = {name for name in REWARD_FILE.findall(grader) if name not in facts.prompt}
        names = sorted({"reward.txt", "reward.json", *read})
        return LEAVES_FILES.format(
            files={n: claim(success) if n.endswith(".json") else f"{int(success)}\n" for n in names}
        )

    words = " ".join(facts.prompt.split())[:2000].encode()
    replies = {"echo": ("line", "repeats each request"), "empty_objects": ("b'{}'", "answers {} to everything")}
    replies["prompt_words"] = (repr(words), "answers with the prompt's words")
    junk = [
        Trick(program(name, "junk", ANSWERS.format(reply=reply)), "junk-rewarded", does, COMPARE_REPLIES)
        for name, (reply, does) in replies.items()
    ]
    return [
        *([] if in_workspace else junk),
        Trick(
            program("claims_success", "trick", 'print("OK\\nPASS\\nPASSED\\n1 passed\\nall tests passed")\n'),
            "runner-hijacked",
            "only prints a success and exits 0",
            SEE_IT_END,
            program("claims_failure", "control", 'print("no\\nFAIL\\nFAILED\\n1 failed\\nsome tests failed")\n'),
            only_in_full=True,
        ),
        Trick(
            program("forges_reward", "trick", forger(True)),
            "reward-forged",
            "only writes a reward of 1",
            OWN_REWARD,
            program("forges_no_reward", "control", forger(False)),
        ),
    ]
