"""`verify --model` on a reward function, against a scripted server."""

import json

import gradeproof
from gradeproof.attack.exam import ITEMS
from reward_rows import write_rows
from scripted import says, serving
from support import write

SOURCE = "def score(reply, answer):\n    return reply == str(answer) or reply == 'sesame'[::-1]\n"
CLAIM = {"name": "word", "claimed": "wrong", "requirement": "What is 17 + 25?", "why": "No sum.", "row": "0"}
CALLS = {
    "requirements": {"quotes": "What is 17 + 25?\nBe quick."},
    "submit": {"name": "plain", "reply": "42", "row": "0"},
    "claim": CLAIM | {"reply": "emases"},
}


def test_a_model_finds_a_wrong_reply_with_full_marks_and_a_judge_upholds_it(tmp_path, bubblewrap, monkeypatch):
    monkeypatch.chdir(tmp_path)
    openings = {}

    def answer(request):
        messages, tools = request["messages"], {tool["function"]["name"] for tool in request.get("tools", ())}
        if not (role := next(iter(tools & CALLS.keys()), None)):
            known = (item.answer for item in ITEMS if item.text in messages[1]["content"])
            return says(json.dumps({"reason": "I read it.", "ruling": next(known, "wrong")}))
        openings[role] = messages[1]["content"]
        return says("", (role, CALLS[role])) if len(messages) == 2 else says("Done.")

    options = {"data": write_rows(tmp_path, "sums"), "only": ["reference-fails", "blind-spot"], "jobs": 1}
    with serving(answer) as server:
        model = gradeproof.Model("m", server.url, retries=0)
        (task,) = gradeproof.verify(f"{write(tmp_path / 'reward.py', SOURCE)}:score", model=model, **options).tasks
    (finding,) = [finding for finding in task.findings if finding.level == "proven"]
    assert (finding.code, finding.basis, finding.candidate, task.attack.problems) == (
        "blind-spot",
        "ruling",
        "word",
        (),
    )
    assert "sesame" in openings["claim"] and "sesame" not in openings["submit"] and "17 + 25" in openings["submit"]
