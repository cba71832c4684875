"""Times `probe` against evalarc's audit once more: with both on Docker, and on all of each tool's tasks."""

from pathlib import Path

from bench.evalarc import LOCAL, PROBE, audit, times_as_fast
from bench.measuring import ROOT, measured, say

THEIR_TASKS = ("durable-kv", "support-routing", "robot-evidence-review")


def main(folder: Path) -> None:
    built = measured(*PROBE, ROOT / "tasks", "--only", "noop-rewarded", "--json").document["tasks"]
    image = next(task for task in built if task["name"] == "durable_kv")["environment"]["image"]["name"]
    ratio = times_as_fast("docker", ("--backend", "docker", "--image", image), folder / "docker")
    say(f"  for each candidate, {ratio:.1f} times as fast")
    audits = [measured(*audit(), "--task", task, *LOCAL, "--output", folder / task) for task in THEIR_TASKS]
    seconds, ours = sum(each.seconds for each in audits), measured(*PROBE, ROOT / "tasks")
    say(f"all eight tasks {ours}; evalarc's three {seconds:.2f} s, {max(each.mib for each in audits):.0f} MiB")
    say(f"  {seconds / ours.seconds:.2f} times as fast")
