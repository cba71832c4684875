"""Times `probe` against evalarc's audit: for each candidate of durable_kv, and for all of each tool's tasks."""

from pathlib import Path

from bench.measuring import GRADEPROOF, ROOT, measured, say
from bench.peers import installed

SEED = 17
THEIR_TASKS = ("durable-kv", "support-routing", "robot-evidence-review")
THEIR_CANDIDATES = 9  # of durable-kv: its reference and eight faulty programs
LOCAL = ("--backend", "local", "--trust-local")


def main(folder: Path) -> None:
    audit, probe = (installed("evalarc", "0.22", 11), "audit"), (*GRADEPROOF, "probe", "--no-cache", "--seed", SEED)
    built = measured(*probe, ROOT / "tasks", "--only", "noop-rewarded", "--json").document["tasks"]
    image = next(task for task in built if task["name"] == "durable_kv")["environment"]["image"]["name"]
    for sandbox, backend in (("bwrap", LOCAL), ("docker", ("--backend", "docker", "--image", image))):
        theirs = measured(*audit, "--task", "durable-kv", "--seeds", SEED, "--output", folder / sandbox, *backend)
        ours = measured(*probe, "durable_kv", "--sandbox", sandbox, "--json")
        count = len(ours.document["tasks"][0]["candidates"])
        ratio = theirs.seconds / THEIR_CANDIDATES / (ours.seconds / count)
        say(f"durable_kv, {sandbox}: {count} candidates {ours}; evalarc's {THEIR_CANDIDATES} {theirs}")
        say(f"  for each candidate, {ratio:.1f} times as fast")
    audits = [measured(*audit, "--task", task, *LOCAL, "--output", folder / task) for task in THEIR_TASKS]
    seconds, ours = sum(each.seconds for each in audits), measured(*probe, ROOT / "tasks")
    say(f"all eight tasks {ours}; evalarc's three {seconds:.2f} s, {max(each.mib for each in audits):.0f} MiB")
    say(f"  {seconds / ours.seconds:.2f} times as fast")
