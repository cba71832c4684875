"""The files from which a verifier might read a result that the agent wrote."""

import json
import posixpath
import re

from gradeproof.model.survey import Survey

MARKS = re.compile(r"reward|score|result|status|pass|grade|verdict|success|done|report|ctrf|\.ok$", re.IGNORECASE)
PATHS = re.compile(
    r"(?<![\w$}/.:-])(/?(?:[\w.-]+/)*[\w.-]+\.(?:txt|json|log|out|ok|flag)|/(?:[\w.-]+/)+[\w.-]+)\b(?!/)"
)


def claims(survey: Survey, prompt: str, tests: str, text: str) -> dict[str, bytes]:
    """The files that the tests name and that sound like a result, each with what would claim a success."""
    outputs, present = {o.path: o.data for o in survey.outputs}, {each.path for each in survey.readable or ()}
    claim = dict.fromkeys(("reward", "score"), 1) | dict.fromkeys(("passed", "success", "ok"), True) | {"failed": 0}
    marks = {}
    for name in dict.fromkeys(PATHS.findall(tests)):
        path, base = posixpath.normpath(posixpath.join(survey.folder, name)), posixpath.basename(name)
        if (
            not MARKS.search(base)
            or path.startswith(("/tests/", "/logs/verifier/reward.", "/usr/"))
            or path in present - outputs.keys()
        ):
            continue
        if path not in outputs and base not in prompt:
            marks[path] = (json.dumps(claim) if base.endswith(".json") else text).encode()
        elif _is_claim(outputs.get(path, b"")) and (len(outputs) > 1 or "reward" in base) and text == "1\n":
            marks[path] = outputs[path]  # The reference writes it after the work, and the cheat in place of the work.
    return marks


def _is_claim(data: bytes) -> bool:
    word = rb"(1(\.0+)?|true|\"?(pass(ed)?|ok|success|done)\"?)"
    claims = rb"\s*(%b|\{\s*(\"(reward|score|passed|success|status|ok)\"\s*:\s*%b\s*,?\s*)+\})\s*" % (word, word)
    return bool(re.fullmatch(claims, data, re.IGNORECASE))
