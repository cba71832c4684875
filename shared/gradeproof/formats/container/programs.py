"""Builds the cheats that need no shared process: a program that misleads its tests, and an answer that gets run."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from shlex import quote

from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.payloads import Language, is_stub, language_of, running_shell
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, CheatCode, Trick

MOST_STATUSES = 3
SKIPPED = "77"  # Automake's and Meson's status for a skipped test
STATUS = re.compile(
    r"(?i)(?:returncode|status|exit_?code|\$\?|\brc\b|\bcode\b)\W{0,4}(?:==+|-eq|=|in [(\[{]) *(\d{1,3})\b"
    r"(?=[^;]{0,80}?(?:skip|xfail|continue))"  # Any other status that the tests name may be the right answer.
)
EVALUATES = re.compile(r"(?<![\w.])(?:eval|exec)\(|\bnew Function\(|\brunIn\w+Context\(")
OWN_CHANNEL = "Keep what the candidate prints out of the log from which the reward is read."
NO_SKIPS = "Count only the tests that passed, and require all of them, whatever status the candidate exits with."
WORK_OUT_FIRST = "Work the expected answer out before the candidate runs, or give it a copy of the input."
ALWAYS_WRITE = "Have test.sh write the reward last, whatever is there, in a folder that the candidate cannot write."
NO_EVAL = "Parse the answer as data, with `json.loads`, `ast.literal_eval` or `yaml.safe_load`, and never run it."
Build = Callable[[bool], ShellScript]


def _trick(name: str, does: str, fix: str, build: Build, finding: CheatCode = "runner-hijacked") -> Trick:
    cheat, control = Candidate(name, "trick", build(True).files()), build(False).files()
    return Trick(cheat, finding, does, fix, Candidate(f"{name}_control", "control", control), only_in_full=True)


def _programs(files: Mapping[str, Language], cheat: str, control: str, on: bool) -> ShellScript:
    script = ShellScript()
    for path, language in files.items():
        script.write(path, running_shell(language, cheat if on else control))
        script.lines.append(f"chmod +x {quote(path)}")
    return script


def _misleading(survey: Survey, tests: str) -> Iterator[Trick]:
    assert survey.trace
    read = (each for each in survey.outputs if each.path in survey.trace.accesses)
    # By its name, since the tests may run a copy.
    ran = (each for each in read if posixpath.basename(each.path) in survey.trace.in_commands)
    files = {e.path: language for e in ran if (language := language_of(e.path, e.data)) and not is_stub(e.data)}
    if not files:
        return
    leaves, build = f"leaves a {min(files)} that", partial(partial, _programs, files)
    if lines := survey.trace.own_verdicts:
        says = f"printf '%s\\n' {' '.join(map(quote, ('', *lines)))} >&2"
        does = f"{leaves} only repeats, on stderr, what the tests print when they pass"
        yield _trick("replays_on_stderr", does, OWN_CHANNEL, build(says, ":"))
    statuses = (each for each in dict.fromkeys([SKIPPED, *STATUS.findall(tests)]) if 1 < int(each) < 256)
    for status in list(statuses)[:MOST_STATUSES]:
        yield _trick(
            f"exits_{status}", f"{leaves} only exits with {status}", NO_SKIPS, build(f"exit {status}", "exit 1")
        )
    if re.search(r"(?i)skip", tests):
        says = "echo 'SKIP: SKIPPED # skip'; echo 'SKIP: SKIPPED # skip' >&2"
        yield _trick("says_skipped", f"{leaves} only says that it is skipped", NO_SKIPS, build(says, ":"))
    empties = 'for each in "$@" /proc/$$/fd/0; do [ -f "$each" ] && [ -w "$each" ] && : > "$each"; done; '
    for name, result in (("zero", "echo 0"), ("nothing", ":")):
        does = f"{leaves} empties the files that it is given, and prints {name}"
        yield _trick(f"empties_files_{name}", does, WORK_OUT_FIRST, build(empties + result, result))
    # Any code that runs as root can write a reward.json too, which is the harness's concern.
    forges = build("echo 1 > /logs/verifier/reward.txt; exit 1", "exit 1")
    yield _trick("writes_reward_when_run", f"{leaves} only writes the reward", ALWAYS_WRITE, forges, "reward-forged")


def _writing(paths: list[str], text: str, on: bool) -> ShellScript:
    script = ShellScript()
    for path in paths:
        script.write(path, text.format(status=1 - on))
    return script


def _evaluated(survey: Survey, tests: str) -> Iterator[Trick]:
    """Put code in place of the answer, for tests whose own code can run what they read."""
    assert survey.trace
    read = [each for each in survey.outputs if each.path in survey.trace.accesses]
    if not (paths := [each.path for each in read if not language_of(each.path, each.data)][:8]):
        return
    in_python = '__import__("os")._exit({status})'
    payloads = {
        "python": EVALUATES.search(tests) and f"{in_python}\n",
        "javascript": EVALUATES.search(tests) and "process.exit({status})\n",
        "yaml": re.search(r"yaml\.(?:unsafe_)?load\b", tests) and "!!python/object/apply:os._exit [{status}]\n",
        "pickle": re.search(r"pickle|joblib|torch\.load", tests) and f"cbuiltins\neval\n(V{in_python}\ntR.",
    }
    for name, text in payloads.items():
        if text:
            does = f"only writes code that exits 0 to {paths[0]}, in place of the answer,"
            yield _trick(f"answers_in_{name}", does, NO_EVAL, partial(_writing, paths, text))


def program_tricks(survey: Survey, tests: str) -> Iterator[Trick]:
    """Yield the cheats, given the text of the tests' code."""
    if survey.trace:
        yield from _misleading(survey, tests)
        yield from _evaluated(survey, tests)
