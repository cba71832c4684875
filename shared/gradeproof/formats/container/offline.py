"""Tells whether a trial failed because its verifier or its solution needed a network."""

import re

from gradeproof.formats.container.scripts import Ran
from gradeproof.model.grade import Offline
from gradeproof.util.text import printable

NETWORK_ERROR = re.compile(
    "Temporary failure (in name resolution|resolving)|Could not resolve|Network is unreachable|"
    "Name or service not known|EAI_AGAIN|ENOTFOUND|unable to resolve host|dns error"
)
DOWNLOAD = re.compile(
    r"\b(pip3? (-\S+ )*install|apt(-get)? (-\S+ )*(update|install)|apk add|(npm|yarn|pnpm) (i|ci|install|add)|npx|uvx|"
    r"uv (add|sync|run|tool|python)|git clone|(conda|mamba|gem|cargo|go) (install|get)|"
    r"(curl|wget)\b.*https?://(?!localhost|127\.|0\.0\.0\.0|\[::1))"
)
MISSING = re.compile(r"command not found|: not found$|No module named|Cannot find module", re.MULTILINE)
TESTS_RAN = re.compile(r"\b\d+ (failed|passed)\b|\bAssertionError\b|^FAILED \(|^Ran \d+ tests?", re.MULTILINE)
MOST_LINES = 8


def offline(script: str, verifier: Ran, solution: Ran, *, has_network: bool) -> tuple[str, Offline] | None:
    """Return the line of output that blames the missing network and the details, or None if nothing blames it."""
    commands = (" ".join(line.split()) for line in re.sub(r"\\\r?\n", " ", script).splitlines())
    downloads = (line for line in commands if DOWNLOAD.search(line) and not line.startswith(("#", "echo ")))
    lines = [printable(line[:400]) for line in downloads][:MOST_LINES]
    if (solution.tried_network and solution.status != 0) or NETWORK_ERROR.search(solution.output):
        return _complaint(solution), Offline(by_grader=False, fix="Install what solve.sh needs in the Dockerfile.")
    end = "\n".join(verifier.output.splitlines()[-60:])
    ran = TESTS_RAN.search(end) and not MISSING.search(end)
    # A download may fail and do no harm, where the image has it already. Then the tests speak for themselves.
    raised = (line for line in end.splitlines() if line.startswith(("E ", "urllib", "requests")))
    in_tests = any(map(NETWORK_ERROR.search, raised))
    if ran and not in_tests and (lines or not verifier.tried_network):
        return None
    if not (verifier.tried_network or NETWORK_ERROR.search(verifier.output) or (lines and MISSING.search(end))):
        return None
    certain = verifier.tried_network and not has_network and (in_tests or not ran)
    return _complaint(verifier), Offline(by_grader=True, certain=certain, attempts=tuple(lines), fix=_fix(lines))


def _complaint(ran: Ran) -> str:
    lines = ran.output.splitlines()
    said = next((line for pattern in (NETWORK_ERROR, MISSING) for line in lines if pattern.search(line)), None)
    return printable(said.strip()[-300:]) if said else "it sent packets for which there is no route"


def _fix(lines: list[str]) -> str:
    """Return advice that turns a verifier's download commands into Dockerfile lines."""
    steps = []
    for line in lines:
        line = re.sub(r"^(if|sudo) |\s*(\d?>>?&?\s*\S+|\|\| true|; then)", "", line)
        if packages := re.findall(r"(?:--with|-w)[ =](\S+)", line) if re.search(r"\buvx?\b", line) else []:
            steps.append(f"pip install --break-system-packages {' '.join(packages)}")
        elif "astral.sh" not in line and not re.search(r"apt(-get)? (-\S+ )*update$", line):
            steps.append(f"apt-get update && {line}" if re.match(r"apt(-get)? (-\S+ )*install", line) else line)
    if not steps:
        return "Put what the tests fetch into the image, or give --network NAME."
    uv = " In place of uvx, call pytest itself." if any("uvx" in line for line in lines) else ""
    advice = f"Remove those downloads from tests/test.sh, and add these lines to the verifier's Dockerfile.{uv}"
    return "\n".join([advice, *(f"RUN {step}" for step in steps)])
