import json
import re
import shutil
from pathlib import Path

import pytest

import gradeproof
from gradeproof.formats.native.grader import Grader
from support import DURABLE_KV, append, cli_json, codes, edit, loaded

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def probed(tmp_path_factory, bubblewrap):
    return gradeproof.probe("durable_kv", sandbox="bwrap", out=tmp_path_factory.mktemp("probed"))


def test_it_is_clean_on_two_seeds(probed):
    (task,) = probed.tasks
    assert (task.verdict, task.findings, len(task.seeds)) == ("clean", (), 2)
    by_kind = {kind: {c.name: c.score for c in task.candidates if c.kind == kind} for kind in ("noop", "alternative")}
    assert by_kind == {"noop": {"noop": 0, "starter": 0}, "alternative": {"javascript": 1, "sqlite": 1}}
    assert [each.status for each in task.requirement_map.requirements] == ["enforced"] * 6


def test_both_sandboxes_give_the_same_grades(probed, engine):
    (embedded,) = probed.tasks
    (docker,) = gradeproof.probe("durable_kv", sandbox="docker", seeds=embedded.seeds[:1]).tasks
    assert (docker.verdict, docker.environment.sandbox) == ("clean", "docker")
    assert embedded.environment.image == docker.environment.image
    timeless = {"axes": {"latency"}}
    for ours, theirs in zip(embedded.candidates, docker.candidates, strict=True):
        assert ours.trials[0].model_dump(exclude=timeless) == theirs.trials[0].model_dump(exclude=timeless)


def test_every_check_is_failed_by_a_bug_that_does_most_of_the_job(probed):
    candidates = probed.tasks[0].candidates
    grade = json.loads(Path(probed.run, candidates[0].trials[0].folder, "grade.json").read_text())
    failed = {name for c in candidates if c.kind == "bug" and c.score > 0.5 for name in c.trials[0].failed}
    assert {f"{check['case']}/{check['name']}" for check in grade["checks"]} - failed == set()


def keep_only_bug(task, name):
    shutil.rmtree(task / "alternatives")
    shutil.rmtree(task / "gradeproof-pins")
    for patch in task.glob("bugs/*.patch"):
        if patch.stem != name:
            patch.unlink()
    settings = task / "task.toml"
    settings.write_text(re.sub(rf"\[bugs\.(?!{name}\]).*?(\n\n|\Z)", "", settings.read_text(), flags=re.DOTALL))


@pytest.mark.parametrize(
    ("bug", "file", "old", "new"),
    [
        ("commits_at_exit", "grading/script.py", 'self._end("kill")', 'self._end("exit")'),
        ("exits_with_1", "grader.py", "not transcript.ending.clean", "False"),
    ],
)
def test_a_weakened_grader_misses_a_bug(durable_kv, bug, file, old, new):
    keep_only_bug(durable_kv, bug)
    edit(durable_kv / file, old, new)
    status, document = cli_json("probe", durable_kv, "--seed", 1)
    assert (status, codes(document["tasks"][0])) == (1, [("bug-missed", "proven")])


def test_a_grader_that_raises_gives_no_score(durable_kv):
    append(durable_kv / "grader.py", "def judge(case, journal):\n    raise RuntimeError('oops')")
    status, document = cli_json("probe", durable_kv)
    (task,) = document["tasks"]
    assert (status, codes(task)) == (1, [("grader-broken", "proven")])
    assert {candidate["score"] for candidate in task["candidates"]} == {None}


def test_a_failed_check_says_what_was_sent_expected_and_got(tmp_path):
    shutil.copytree(DURABLE_KV / "reference", tmp_path / "forgetful")
    edit(tmp_path / "forgetful/main.py", '"a+b"', '"w+b"')
    report = gradeproof.grade("durable_kv", tmp_path / "forgetful", seeds=[1])
    sent, expected, got, after = next(c for c in report.checks if c.id == "kills/first_write").detail.split("\n")
    assert json.loads(sent.removeprefix("sent"))["op"] == "get"
    assert expected.startswith('expected {"ok":true,"found":true,"value":"')
    assert got == 'got      {"ok":true,"found":false}'
    assert re.fullmatch("after    .*put.*, then a SIGKILL", after)
    assert report.score == 0.75


COMPACT = """
    def compact(self):
        with open(self.log.name + ".new", "wb") as new:
            for key, value in self.data.items():
                new.write(encode({"op": "put", "key": key, "value": value}).encode() + b"\\n")
        os.replace(new.name, self.log.name)

    def garbage(self):
        return os.path.getsize(self.log.name) - len(encode(self.data).encode()) - 40 * len(self.data)

    def apply("""
OFFSET_CACHE = """
        if request["op"] == "put":
            self.offsets[request["key"]] = self.log.tell() - len(line)
        if len(line) > 100_000 and self.garbage() > 4 << 20:
            self.compact()
            self.log = open(self.log.name, "a+b")
            self.log.seek(0)
            sizes = [len(each) for each in self.log]
            self.offsets = {key: at for key, at in zip(self.data, itertools.accumulate([0, *sizes]))}
"""
LOADED_OFFSET = """
            if (request := decode(line.decode()))["op"] == "put":
                self.offsets[request["key"]] = self.log.tell() - len(line)
"""
FORGET_OFFSET = 'self.offsets.pop(str(request.get("key")), None)\n        '
REFUSED = """return '{"ok":true,"swapped":false}"""
DECODED_IN_PIECES = """
        pieces = iter(lambda: self.log.read(1 << 20).decode(errors="replace").encode(), b"")
        for line in b"".join(pieces).split(b"\\n")[:-1]:"""
LOADED = "            self.apply(decode(line.decode()))\n"
# Programs that go wrong only on inputs near the stated limits: the edits to the reference, and a check that fails.
NEAR_THE_LIMITS = {
    "a 16-bit count of operations": ({"in operations:": "in operations[:32_767]:"}, "long_batch"),
    "only 11 MiB of the log are read": ({"in self.log:": "in self.log.readlines(11 << 20):"}, "large_after_exit"),
    "each refused swap leaks a descriptor": (
        {REFUSED: f"os.dup(0)\n        {REFUSED}"},
        "cas_mismatch",
    ),
    "a compaction at start-up keeps the old file open": (
        {LOADED: LOADED + "        if self.garbage() > 2 << 20:\n            self.compact()\n"},
        "large_after_exit",
    ),
    "a cache by offset outlives a compaction": (
        {
            "        self.log.seek(0)\n": "        self.log.seek(0)\n        self.offsets, self.cache = {}, {}\n",
            LOADED: LOADED + LOADED_OFFSET,
            "        self.apply(request)\n": "        self.apply(request)\n" + OFFSET_CACHE,
            'if request["op"] == "batch" and': FORGET_OFFSET + 'if request["op"] == "batch" and',
            "store.data[key]) +": "store.cache.setdefault(store.offsets.get(key, object()), store.data[key])) +",
        },
        "large_after_kill",
    ),
    "the log is decoded in pieces of 1 MiB": ({"for line in self.log:": DECODED_IN_PIECES}, "large_after_exit"),
}


@pytest.mark.parametrize("name", NEAR_THE_LIMITS)
def test_a_program_that_fails_only_near_the_limits_is_caught(name, tmp_path):
    edits, check = NEAR_THE_LIMITS[name]
    program = shutil.copytree(DURABLE_KV / "reference", tmp_path / "program") / "main.py"
    for old, new in {**edits, "import json": "import itertools, json, os", "\n    def apply(": COMPACT}.items():
        edit(program, old, new)
    report = gradeproof.grade("durable_kv", program.parent, seeds=[1])
    assert f"service/{check}" in [each.id for each in report.checks if each.outcome == "fail"]
    assert report.score > 0.9


def test_the_prompt_states_every_limit():
    task = loaded(DURABLE_KV)
    for name, value in task.config.limits.model_dump(exclude={"breaches"}).items():
        assert re.search(rf"\| .*\b{value:,.0f}\b.* \|", task.facts.prompt), name


def depth(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(depth, inner), default=0)


@pytest.mark.parametrize("seed", range(5))
def test_the_inputs_reach_the_stated_limits_and_never_pass_them(seed):
    grader = Grader(DURABLE_KV, 60)
    cases, document = grader.cases(seed)
    assert grader.cases(seed)[1] == document != grader.cases(seed + 1)[1]
    lines = [
        line for case in cases for start in case.data["starts"] for step in start["steps"] for line in step["lines"]
    ]
    digits = [0]
    requests = [json.loads(line, parse_int=lambda text: digits.append(len(text.lstrip("-")))) for line in lines]
    operations = [r for request in requests if isinstance(request, dict) for r in operations_of(request)]
    assert max(len(line.encode()) + 1 for line in lines) == 1 << 20
    assert max(digits) == 1000
    assert max(depth(each.get(field)) for each in operations for field in ("value", "expected")) == 64
    assert sum(len(line.encode()) for line in lines) <= 16 << 20
    assert len({each["key"] for each in operations if isinstance(each.get("key"), str)}) <= 5000
    assert not any("\r" in line or "\n" in line for line in lines)
    assert json.dumps(requests, ensure_ascii=False, allow_nan=False).encode()  # no lone surrogate, and no infinity


def operations_of(request):
    inner = request.get("operations")
    return [request, *(each for each in (inner if isinstance(inner, list) else []) if isinstance(each, dict))]
