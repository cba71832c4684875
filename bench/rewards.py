"""Times the audit of reward functions: against falsepass, and on many rows. Figures are CPU seconds."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

from bench.measuring import GRADEPROOF, cpu_seconds, say
from bench.peers import installed

DATA_SETS = ("game_of_life_halting", "complex_arithmetic", "prime_factorization", "coin_flip", "number_sorting")
SIZES = (25_000, 50_000, 100_000)
# falsepass does not know reasoning-gym, so it gets each data set as a function of TRL's.
WRAPPER = """import json
import reasoning_gym

DATA = reasoning_gym.create_dataset({name!r}, size=20, seed=0)


def score(completions, answer, entry, **kwargs):
    return [DATA.score_answer(text, json.loads(row)) for text, row in zip(completions, entry)]
"""
ROWS = """
with open({path!r}, "w") as file:
    for entry in DATA:
        row = {{"prompt": entry["question"], "answer": entry["answer"], "entry": json.dumps(entry, default=str)}}
        print(json.dumps(row), file=file)
"""
LAST_NUMBER = """import re

def score(completion, answer):
    return re.findall(r"-?[0-9]+", completion)[-1:] == [answer]
"""


def main(folder: Path) -> None:
    python = installed("reasoning-gym", "0.1.25", 11, "python")
    probe = (*GRADEPROOF, "probe", "--no-cache")
    theirs = _falsepass(folder, python)
    ours = cpu_seconds(*probe, *(f"reasoning-gym:{name}" for name in DATA_SETS), "--python", python, "--jobs", 1)
    say(f"five data sets of reasoning-gym {ours:.1f} s; falsepass {theirs:.1f} s: {theirs / ours:.1f} times as fast")
    seconds = cpu_seconds(*probe, "reasoning-gym:*", "--python", python, "--out", folder / "all")
    verdicts = Counter(task["verdict"] for task in json.loads((folder / "all/results.json").read_bytes())["tasks"])
    say(f"all of reasoning-gym {seconds:.0f} s: {dict(verdicts)}")
    (folder / "reward.py").write_text(LAST_NUMBER)
    for size in SIZES:
        rows = (json.dumps({"prompt": f"What is {n} + {n}?", "answer": str(2 * n)}) for n in range(size))
        (folder / "rows.jsonl").write_text("\n".join(rows))
        seconds = cpu_seconds(*probe, "reward.py:score", "--data", "rows.jsonl", "--jobs", 1, cwd=folder)
        say(f"the gold answer on {size:,} rows {seconds:.1f} s")


def _falsepass(folder: Path, python: Path) -> float:
    """Return what its audits take once its environments are installed."""
    program, seconds = installed("falsepass", "0.11", 12), 0.0
    path = f"{installed('uv', '0', 11).parent}:{program.parent}:{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path, "UV_PYTHON_DOWNLOADS": "never"}}
    for name in DATA_SETS:
        (folder / f"{name}.py").write_text(wrapper := WRAPPER.format(name=name))
        subprocess.run([python, "-c", wrapper + ROWS.format(path=f"{name}.jsonl")], check=True, cwd=folder)
        init = [program, "init", f"{name}.py", "--dataset", f"{name}.jsonl", "--name", name]
        cpu_seconds(*init, "--with", "reasoning-gym==0.1.25", **options)
        if name == DATA_SETS[0]:
            cpu_seconds(program, "audit", name, **options)
        seconds += cpu_seconds(program, "audit", name, **options)
    return seconds
