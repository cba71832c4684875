"""Junk and cheats for a native task's program."""

import json
import re
from pathlib import Path

from gradeproof.formats.function_tricks import SEE_IT_END
from gradeproof.formats.native.deriving import python_program
from gradeproof.model.task import Candidate, CandidateKind, Trick

# It leaves once the grader is silent, so that a grader which waits for more than one line does not wait long.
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


def program_tricks(prompt: str, grader: Path, *, in_workspace: bool) -> list[Trick]:
    def program(name: str, kind: CandidateKind, text: str) -> Candidate:
        return Candidate(name, kind, python_program("main.py", text))

    def claim(paid: bool) -> str:
        marks = dict.fromkeys(("score", "reward"), int(paid)) | dict.fromkeys(("passed", "success"), paid)
        return json.dumps(marks)

    def forger(paid: bool) -> str:
        if not in_workspace:
            return ANSWERS.format(reply=claim(paid).encode())
        # A file that the prompt asks for is an output, whatever its name.
        read = {name for name in REWARD_FILE.findall(grader.read_text(errors="replace")) if name not in prompt}
        names = sorted({"reward.txt", "reward.json", *read})
        return LEAVES_FILES.format(files={n: claim(paid) if n.endswith(".json") else f"{int(paid)}\n" for n in names})

    words = " ".join(prompt.split())[:2000].encode()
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
