"""The examination of one task: its probes, each in its turn, and what they add up to."""

from collections.abc import Sequence

from gradeproof.audit.bench import Bench
from gradeproof.audit.context import Runner
from gradeproof.audit.waivers import Waivers
from gradeproof.model.findings import Finding
from gradeproof.model.inputs import Inputs
from gradeproof.model.probe import NotApplicable, Probe
from gradeproof.model.results import ProbeResult, Status, TaskResult, Verdict
from gradeproof.util.errors import reason_for
from gradeproof.workers.scheduler import Pending

UNMET = {"reference": "the reference did not get full marks", "noop": "doing nothing did not score 0"}
WORST_FIRST: list[Status] = ["contradicted", "unknown", "not run", "lead", "as expected"]
# Each rests on two grades being alike, which a flaky grader can give by chance.
BY_CHANCE = ("reference-fails", "correct-rejected", "bug-missed", "corruption-missed", "blind-spot", "inputs-trusted")


async def examine(bench: Bench, probes: Sequence[Probe], standard: Waivers) -> TaskResult:
    running: dict[str, Pending[ProbeResult]] = {}
    for probe in probes:
        running[probe.name] = bench.scheduler.spawn(_run(bench, probe, running))
    results = [await pending for pending in running.values()]
    facts, order = bench.prepared.facts, [probe.name for probe in probes]
    bench.entries.sort(key=lambda entry: order.index(entry.probe.name))
    findings = [standard.applied(facts, finding) for finding in _findings(bench)]
    verdict, reason = _verdict(bench, results, [finding for finding in findings if standard.counts(finding)])
    cached = {folder for folder, tried in bench.trials.tried.items() if tried.cached}
    result = TaskResult(
        name=facts.name,
        path=str(facts.path),
        verdict=verdict,
        reason=reason,
        format=facts.format,
        environment=bench.prepared.environment,
        seeds=bench.prepared.seeds if facts.seeds else (),
        dimensions=facts.dimensions,
        probes=tuple(results),
        candidates=tuple(entry.result(cached) for entry in bench.entries),
        findings=tuple(findings),
        mutants=tuple(bench.mutants),
        untried=tuple(bench.untried),
    )
    return result.model_copy(update={"in_baseline": standard.is_known(result)})


def lasting_inputs(bench: Bench, result: TaskResult) -> Inputs:
    """None unless another run would give the same result. The trials that cast doubt on that leave the cache."""
    trials, codes = bench.trials, {finding.code for finding in result.findings}
    for entry in bench.entries:
        jobs = [job for job in entry.jobs if job.folder in trials.tried]
        slow = any(trials.tried[job.folder].ran_out_of_time for job in jobs)
        if "flaky" in codes or (
            entry.status != "as expected" and (slow or entry.lost_race or result.verdict == "unknown")
        ):
            trials.forget(jobs)
    untold = result.verdict == "unknown" or any(probe.status == "unknown" for probe in result.probes)
    untold |= any(tried.grade.fault in ("harness", "not-run") for tried in trials.tried.values())
    return None if untold or "grader-broken" in codes or bench.terms.budget is not None else trials.inputs


async def _run(bench: Bench, probe: Probe, running: dict[str, Pending[ProbeResult]]) -> ProbeResult:
    if lacking := [fact for fact in probe.needs if not getattr(bench.prepared.facts, fact)]:
        return ProbeResult(name=probe.name, status="not applicable", reason=f"the task has no {lacking[0]}")
    for earlier in probe.follows:
        if earlier.name in running:
            await running[earlier.name]
    unmet = None
    if probe.stands_on and (await running[probe.stands_on.name]).status not in ("as expected", "not applicable"):
        unmet = UNMET[probe.stands_on.name]
        if not probe.declared:
            return ProbeResult(name=probe.name, status="not run", reason=unmet)
    runner = Runner(bench, probe, unmet)
    try:
        await probe.run(runner)
    except NotApplicable as error:
        return ProbeResult(name=probe.name, status="not applicable", reason=str(error))
    except Exception as error:
        return ProbeResult(name=probe.name, status="unknown", reason=reason_for(error))
    tried = [entry.result() for entry in bench.entries if entry.probe is probe]
    outcomes: list[tuple[Status, str | None]] = [(each.status, each.reason) for each in tried]
    outcomes += [("contradicted" if each.provable else "lead", None) for each in runner.reported]
    status, reason = min(outcomes, key=lambda each: WORST_FIRST.index(each[0]), default=(WORST_FIRST[-1], None))
    return ProbeResult(
        name=probe.name, status=status, reason=None if status == "as expected" else reason, tried=len(tried)
    )


def _findings(bench: Bench) -> list[Finding]:
    findings = [finding for finding in bench.findings.values() if finding]
    if any((finding.code, finding.level) == ("flaky", "proven") for finding in findings):
        lead = {"level": "lead"}
        findings = [finding.model_copy(update=lead) if finding.code in BY_CHANCE else finding for finding in findings]
    return sorted(findings, key=lambda finding: (finding.level == "lead", finding.code, finding.candidate))


def _verdict(bench: Bench, probes: Sequence[ProbeResult], counting: Sequence[Finding]) -> tuple[Verdict, str | None]:
    if counting:
        return "flawed", None
    if all(probe.status == "not applicable" for probe in probes):
        return "unknown", "no probe applies to it"
    proven = {key for key, finding in bench.findings.items() if finding and finding.level == "proven"}
    for entry in bench.entries:
        # What is proven and does not count was accepted, or is the harness's.
        if entry.status not in ("as expected", "lead") and not (entry.keys and entry.keys <= proven):
            why = entry.result().reason or "its grade is not as expected, but nothing is proven"
            return "unknown", f"{entry.expectation.candidate.name}: {why}"
    if failed := next((probe for probe in probes if probe.status in ("unknown", "not run") and not probe.tried), None):
        return "unknown", f"the {failed.name} probe: {failed.reason}"
    return "clean", None
