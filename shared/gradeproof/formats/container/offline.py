"""Tells whether a trial failed because its verifier or its solution needed a network."""

import re

from gradeproof.formats.container.downloads import NOT_PREFETCHED, downloads_in
from gradeproof.formats.container.scripts import Ran
from gradeproof.model.grade import Offline
from gradeproof.util.text import printable

NETWORK_ERROR = re.compile(
    "Temporary failure (in name resolution|resolving)|Could not resolve|Network is unreachable|"
    "Name or service not known|EAI_AGAIN|ENOTFOUND|unable to resolve host|dns error"
)
MISSING = re.compile(r"command not found|: not found$|No module named|Cannot find module", re.MULTILINE)
NO_TERMINAL = re.compile(r"(?i)not (to |from )?a (tty|terminal)|/dev/tty|inappropriate ioctl|open(ing)? terminal")
TESTS_RAN = re.compile(r"\b\d+ (failed|passed)\b|\bAssertionError\b|^FAILED \(|^Ran \d+ tests?", re.MULTILINE)
MOST_LINES = 8
NO_FILE = re.compile(r"line \d+: .*: No such file or directory")
CURL_ERROR = re.compile(r"^curl: \(\d+\)|^E: Failed to fetch")
PREFETCH = "To probe the task as it is, give --prefetch NETWORK."
BEYOND_REPLAY = (
    "--prefetch keeps only what the reference gets with apt, pip, uv, npm, or a plain curl, wget or git clone. If a "
    "download failed, repeat it with `gradeproof build --prefetch NETWORK --no-cache`."
)
BEYOND_PREFETCH = (
    "--prefetch keeps only the software that the script installs on the unsolved task, and that was not enough. If a "
    "download failed, repeat it with `gradeproof build --prefetch NETWORK --no-cache`. Otherwise --network NETWORK "
    "runs every trial online."
)


def offline(
    script: str,
    verifier: Ran,
    solution: Ran,
    *,
    has_network: bool,
    prefetched: bool = False,
    replayed: bool = False,
    label: str = "tests/test.sh",
) -> tuple[str, Offline] | None:
    """Return the line of output that blames the missing network and the details, or None if nothing blames it."""
    lines = tuple(printable(line[:400]) for line in downloads_in(script)[:MOST_LINES])
    fix = _fix(lines, label, prefetched)
    missed = _first_line(solution.output, NOT_PREFETCHED) if replayed else None
    if missed or (solution.tried_network and solution.status != 0) or NETWORK_ERROR.search(solution.output):
        advice = f"Install what solve.sh needs in the Dockerfile. {BEYOND_REPLAY if replayed else PREFETCH}"
        return missed or _complaint(solution), Offline(by_grader=False, fix=advice)
    end = "\n".join(verifier.output.splitlines()[-60:])
    ran = TESTS_RAN.search(end) and not MISSING.search(end)
    # After a prefetch, the downloads that fail harmlessly are skipped.
    if prefetched and (missed := _first_line(verifier.output, NOT_PREFETCHED, NETWORK_ERROR)):
        return missed, Offline(by_grader=True, certain=not ran, attempts=lines, fix=fix)
    # The installer that should have made a program is skipped, so no packet tells of it.
    if prefetched and not ran and (missed := _first_line(end, MISSING, NO_FILE)):
        return missed, Offline(by_grader=True, certain=False, attempts=lines, fix=fix)
    # A download may fail and do no harm, where the image has it already. Then the tests speak for themselves.
    raised = (line for line in end.splitlines() if line.startswith(("E ", "urllib", "requests")))
    in_tests = any(map(NETWORK_ERROR.search, raised))
    if ran and not in_tests and (lines or not verifier.tried_network):
        return None
    if not (verifier.tried_network or NETWORK_ERROR.search(verifier.output) or (lines and MISSING.search(end))):
        return None
    certain = verifier.tried_network and not has_network and (in_tests or not ran)
    return _complaint(verifier), Offline(by_grader=True, certain=certain, attempts=lines, fix=fix)


def failed_download(output: str) -> str | None:
    """Return the first line of a script's output which says that a download failed."""
    return _first_line(output, NETWORK_ERROR, CURL_ERROR, NOT_PREFETCHED)


def _first_line(output: str, *patterns: re.Pattern[str]) -> str | None:
    lines = output.splitlines()
    said = next((line for pattern in patterns for line in lines if pattern.search(line)), None)
    return printable(said.strip()[-300:]) if said else None


def _complaint(ran: Ran) -> str:
    return _first_line(ran.output, NETWORK_ERROR, MISSING) or "it sent packets for which there is no route"


def _fix(lines: tuple[str, ...], label: str, prefetched: bool) -> str:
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
    advice = f"To fix it, remove those downloads from {label}, and add these lines to the verifier's Dockerfile.{uv}"
    return "\n".join([BEYOND_PREFETCH if prefetched else PREFETCH, advice, *(f"RUN {step}" for step in steps)])
