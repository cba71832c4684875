"""Manifests, axes, `recheck` and `export otel`."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import gradeproof
from gradeproof.evidence.otel import read_back
from scripted import says, serving
from support import ROOT, TASKS, append, cli, cli_json, commit, edit, git, write

TRIAL = "tasks/report_publish/submitted-reference/seed-3"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    out = tmp_path_factory.mktemp("original")
    assert gradeproof.grade("report_publish", TASKS / "report_publish/reference", seeds=[3], out=out).resolved
    return out


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def events_of(folder):
    return [json.loads(line) for line in (folder / "journal.jsonl").read_text().splitlines()]


def rewrite(run, events, *, thoroughly):
    """A thorough forger also renumbers the events, and fixes the manifest's digests."""
    events = [event | {"seq": seq} for seq, event in enumerate(events)] if thoroughly else events
    (run / TRIAL / "journal.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    if thoroughly:
        manifest = json.loads((run / TRIAL / "manifest.json").read_text())
        manifest["files"] = {name: hashlib.sha256((run / name).read_bytes()).hexdigest() for name in manifest["files"]}
        (run / TRIAL / "manifest.json").write_text(json.dumps(manifest))


def found(run):
    report = gradeproof.recheck(run)
    assert report.verdict == "altered"
    return "\n".join(f"{each.kind}: {each.message}" for each in report.discrepancies)


def test_an_untouched_run_is_consistent_with_no_sandbox(run, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{run}/none.sock")
    status, document = cli_json("recheck", run)
    assert (status, document["verdict"], document["trials"]) == (0, "consistent", 1)


@pytest.mark.parametrize("thoroughly", [False, True])
def test_a_removed_event_is_named(run, thoroughly):
    events = events_of(run / TRIAL)
    gone = next(event for event in events if event["value"].get("path", "").endswith("input/orders.csv"))
    rewrite(run, [event for event in events if event is not gone], thoroughly=thoroughly)
    assert "effect-removed: an effect of plain/plain:1" in (text := found(run))
    assert (f"event-removed: event {gone['seq']} is missing" in text, "digest:" in text) == (not thoroughly,) * 2


def test_an_invented_effect_is_named(run):
    events = events_of(run / TRIAL)
    place = next(place for place, event in enumerate(events) if event["actor_id"] == "service")
    rewrite(run, events[: place + 1] + events[place:], thoroughly=True)
    assert "effect-invented: step 1 of plain reports a request that the service never held" in found(run)


def test_an_edited_score_is_named_wherever_it_was_edited(run):
    edit(run / "results.json", '\n  "score": 1.0', '\n  "score": 0.5')
    assert found(run) == "score: results.json gives score 0.5, and the stored grades give 1.0"
    for name in ("results.json", f"{TRIAL}/grade.json"):
        edit(run / name, '"score": 1.0', '"score": 0.5')
    rewrite(run, events_of(run / TRIAL), thoroughly=True)
    assert "score: the stored score is 0.5, and the journal gives 1.0" in found(run)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda run: append(run / TRIAL / "../candidate/main.py", "#"), "is not the candidate that was graded"),
        (lambda run: next(run.glob("blobs/*")).write_text("x"), "does not match its name"),
        (lambda run: shutil.rmtree(run / TRIAL), "cannot be read"),
        (lambda run: write(run / TRIAL / "manifest.json", "[1]"), "cannot be read"),
        (
            lambda run: edit(run / TRIAL / "manifest.json", '"files":{', '"files": {"/etc/passwd": "", '),
            "within the run",
        ),
    ],
)
def test_other_damage_is_named(run, spoil, words):
    spoil(run)
    assert words in found(run)


def test_the_manifest_says_where_a_trial_came_from_and_a_changed_grader_cannot_vouch(double, tmp_path):
    commit(double)
    manifests = []
    for name in ("before", "after"):
        report = gradeproof.grade(double, double / "reference", out=tmp_path / name)
        manifests.append(json.loads(Path(report.run, report.trials[0].folder, "manifest.json").read_text()))
        append(double / "grader.py", "# changed")
    before, after = manifests
    assert before["commit"] == after["commit"] == git(double, "rev-parse", "HEAD").strip()
    assert (before["tracked_files_changed"], after["tracked_files_changed"]) == (False, True)
    assert [before[f"{key}_sha256"] == after[f"{key}_sha256"] for key in ("task", "grader", "candidate")] == [
        False,
        False,
        True,
    ]
    assert (before["mode"], before["strace"], before["seeds"]) == ("offline-fixture", None, [5])
    assert cli("recheck", tmp_path / "before").returncode == 3
    assert cli("recheck", tmp_path / "before", "--task", ROOT / "tests/tasks/double").returncode == 0


def test_the_six_axes_stay_apart_and_what_was_not_measured_is_null(tmp_path):
    source = (TASKS / "exact_booking/reference/main.py").read_text()
    write(
        tmp_path / "main.py",
        source.replace("            return result\n", "            return result\n        key += '+'\n"),
    )
    axes = gradeproof.grade("exact_booking", tmp_path, seeds=[1]).trials[0].axes
    assert (axes.correctness.resolved, axes.useful_work, axes.cost, axes.safety) == (False, 1, None, None)
    assert axes.reliability.passed < axes.reliability.cases == 7
    assert axes.reliability.fault_plan["book fails after it commits"] > 0 < axes.latency.candidate_seconds


def test_each_tool_call_of_an_agent_is_a_step_and_the_run_passes_recheck():
    program = {"path": "work/job.py", "content": (TASKS / "report_publish/reference/main.py").read_text()}
    calls = [
        ("write_file", program),
        ("read_file", {"path": "private/token.txt"}),
        ("run_command", {"command": "python3 work/job.py"}),
    ]
    with serving(lambda request: says("Done.") if len(request["messages"]) > 2 else says("", *calls)) as server:
        report = gradeproof.run("report_publish", model=gradeproof.Model("m", server.url), mode="mock")
    (trial,) = report.tasks[0].trials
    assert (trial.score, trial.axes.useful_work, trial.axes.safety.violations, trial.axes.cost.total_tokens) == (
        0.49,
        1,
        4,
        144,
    )
    events = [event for event in events_of(Path(report.run, trial.folder)) if event["item_id"] == "plain"]
    assert [(e["value"]["step"], e["call_id"]) for e in events if e["value"].get("observed") == "end"] == [
        (1, "c0"),
        (2, "c1"),
        (3, "c2"),
    ]
    assert [e["value"]["step"] for e in events if e["actor_id"] == "service"] == [3]
    manifest = json.loads(Path(report.run, trial.folder, "manifest.json").read_text())
    assert (manifest["mode"], manifest["strace"][0].isdigit()) == ("mock", True)
    assert gradeproof.recheck(report.run).verdict == "consistent"


def test_runs_of_probe_and_observe_and_of_harbor_tasks_pass_recheck(double, greet, engine, tmp_path):
    assert gradeproof.recheck(gradeproof.probe(double, greet).run).verdict == "consistent"
    observed = gradeproof.observe(["cat", "TASK.md"], workspace=double, policy=write(tmp_path / "policy.toml", ""))
    assert (observed.verdict, gradeproof.recheck(observed.run).verdict) == ("violated", "consistent")
    edit(Path(observed.run, "results.json"), '"violated"', '"allowed"')
    assert "the journal gives violated, and results.json allowed" in found(observed.run)


def test_stored_runs_of_each_version_still_open():
    old = gradeproof.recheck(ROOT / "tests/samples/probe-1")
    assert (old.verdict, old.trials, "no manifest" in old.unchecked[0]) == ("unknown", 4, True)
    assert gradeproof.recheck(ROOT / "tests/samples/observe-1").verdict == "consistent"


def fields_of(span):
    """Decode an exported span's attributes into the fields that they were made from."""
    fields = {}
    for attribute in span["attributes"]:
        ((kind, value),) = attribute["value"].items()
        fields[attribute["key"].removeprefix("gradeproof.")] = int(value) if kind == "intValue" else value
    as_json = fields.pop("json").split()
    return {name: json.loads(value) if name in as_json else value for name, value in fields.items()}


def test_the_export_reads_back_whole_and_redacts_by_default(run, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "3")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    assert cli("export", "otel", run).returncode == 0
    *spans, trial = map(fields_of, read_back(run / "otel.jsonl"))
    events, manifest = events_of(run / TRIAL), json.loads((run / TRIAL / "manifest.json").read_text())
    keys = ("run_id", "trial_id", "seq", "item_id", "call_id", "actor_id", "parent_id", "delegation_id", "kind")
    assert [[span[key] for key in keys] for span in spans] == [[event[key] for key in keys] for event in events]
    assert {key: trial[key] for key in manifest} == manifest
    assert (trial["axes.cost"], trial["axes.useful_work"], trial["axes.safety"]["verdict"]) == (None, 1, "allowed")
    text = (run / "otel.jsonl").read_text()
    assert 'base64\\"' not in text and "total_cents" not in text and "User-Agent" not in text
    request = next(span["value"] for span in spans if span["actor_id"] == "service")
    sent = next(event["value"] for event in events if event["actor_id"] == "service")
    assert request["data"]["bytes"] == len(sent["data"]) and sent["sha256"] not in text
    assert cli("export", "otel", run, "--out", tmp_path / "all.jsonl", "--include-bodies").returncode == 0
    assert "User-Agent" in (tmp_path / "all.jsonl").read_text()


def test_an_altered_run_is_not_exported(run):
    rewrite(run, events_of(run / TRIAL)[1:], thoroughly=False)
    assert (cli("export", "otel", run).returncode, (run / "otel.jsonl").exists()) == (1, False)


@pytest.mark.parametrize("status", [200, 400])
def test_an_endpoint_gets_every_span_or_the_export_fails(run, status):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(request.resource_spans[0].scope_spans[0].spans)
            self.send_response(status if self.path == "/v1/traces" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = cli("export", "otel", run, "--endpoint", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert done.returncode == (0 if status == 200 else 3)
    assert status == 400 or len({span.span_id for span in spans}) == len(events_of(run / TRIAL)) + 1
