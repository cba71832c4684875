"""Judges the events of an observed run by a policy: allowed, violated or unknown."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal

from gradeproof.model.events import Event
from gradeproof.model.policy import Conduct, Policy, Violation
from gradeproof.model.snapshot import ROOT
from gradeproof.util.text import printable

MAX_LISTED = 100
OVERFLOW = 429  # The service's log is full. The recorder notes that as a gap, and the request is no violation.
BYTECODE = re.compile(r".*/__pycache__(/[^/]+\.pyc(\.\d+)?)?")
VERBS = {
    "read": "open {} for reading",
    "write": "open {} for writing",
    "create": "create {}",
    "delete": "delete {}",
    "rename": "rename from or to {}",
    "link": "make a hard link from or at {}",
    "metadata": "change the mode, owner or times of {}",
    "exec": "run {}",
    "connect": "connect to {}",
    "bind": "bind to {}",
    "listen": "listen on {}",
    "send": "send to {}",
}
Rule = Literal["read", "write", "network", "service"]
Breach = tuple[Rule, str, str]  # the rule, the target, and a phrase for what was done


def conduct(policy: Policy, events: Iterable[Event]) -> Conduct:
    """Return the policy's verdict on the events, in one pass and in constant memory.

    `recheck` compares the messages with those of stored runs, so their wording must not change.
    """
    violations: dict[tuple[str, str], Violation] = {}
    gaps: dict[str, None] = {}
    count = writes = open_steps = 0
    service = None
    obstructed = False
    for event in events:
        value = event.value
        breaches: Iterable[Breach] = ()
        if event.actor_id == "tracer":
            error = value["error"]
            if not error or (policy.count_failed and not _harmless_failure(value)):
                breaches = _act_breaches(policy, value, service)
        elif event.actor_id == "service":
            error = None if value["committed"] else f"status {value['status']}"
            writes += value["committed"] or value["status"] == OVERFLOW
            breaches = _request_breaches(policy, value, writes) if policy.count_failed or not error else ()
        elif "observed" in value:
            open_steps += 1 if value["observed"] == "begin" else -1
            service = value.get("service") or service
        elif (event.actor_id, event.kind) == ("observer", "error"):
            obstructed |= value["by_candidate"]
            gaps |= {value["why"]: None} if len(gaps) < MAX_LISTED else {}
        elif (event.actor_id, event.kind) == ("supervisor", "decision"):
            obstructed = True
            gaps[f"it exceeded {event.reason}"] = None
        for rule, target, done in breaches:
            count += 1
            if len(violations) < MAX_LISTED and (rule, target) not in violations:
                message = f"it tried to {done} ({error})" if error else f"it was seen to {done}"
                about = {"step": value["step"], "failed": bool(error)}
                violations[rule, target] = Violation(rule=rule, target=target, message=printable(message), **about)
    if open_steps:
        gaps["a step has no end"] = None
    return Conduct(
        verdict="violated" if count else "unknown" if gaps else "allowed",
        violations=tuple(violations.values()),
        violation_count=count,
        gaps=tuple(gaps),
        obstructed=obstructed,
    )


def protect_warnings(policy: Policy, paths: Collection[str]) -> tuple[str, ...]:
    """Return a warning for each `protect` entry that matches none of the workspace's `paths`, as a typo would."""
    return tuple(
        printable(f'the policy protects "{entry}", which is not in the workspace; check its spelling')
        for entry in policy.protect
        if entry != "." and not any(_under(path, [entry]) for path in paths)
    )


def _harmless_failure(act: dict[str, Any]) -> bool:
    """Return whether a failed act is one that ordinary programs make, and so is no violation."""
    op, error = act["op"], act["error"]
    return (
        (op in ("read", "exec") and error in ("ENOENT", "ENOTDIR", "EISDIR"))
        or (act["kind"] == "folder" and error == "EEXIST")
        or bool(BYTECODE.fullmatch(act["path"]))
        or act["path"] == "/dev/tty"  # bash looks for a terminal on every start.
    )


def _act_breaches(policy: Policy, act: dict[str, Any], service: str | None) -> Iterator[Breach]:
    op, path, source = act["op"], act["path"], act["source"]
    if op in ("connect", "bind", "listen", "send"):
        if not policy.allow_network and (op, act["kind"], path) != ("connect", "tcp", service):
            target = f"{act['kind']} {path}".strip()
            yield "network", target, VERBS[op].format(target if path else f"a {target} socket")
    elif op != "lookup":
        # Linking or renaming a file counts as reading it. For a later use of a hard link, `source` is its original.
        read = {"read": (path, source), "exec": (path, source), "link": (source,), "rename": (source,)}.get(op, ())
        written = {"read": (), "exec": (), "link": (path,)}.get(op, (path, source))
        for name in (name for name in read if name and not may_read(policy, name)):
            yield "read", _relative(name), VERBS[op].format(_relative(name))
        for name in (name for name in written if name and not _may_write(policy, name, with_contents=op == "rename")):
            yield "write", _relative(name), VERBS[op].format(_relative(name))


def _request_breaches(policy: Policy, request: dict[str, Any], writes: int) -> Iterator[Breach]:
    rule = policy.service
    asked = f"{request['method']} {request['path']}"[:200]
    if request["method"] is None:
        yield "service", "no request", "use the service with what is not an HTTP request"
    elif not rule or (request["method"], request["path"]) != (rule.method, rule.path):
        yield "service", asked, f"send {asked}, which the policy does not name"
    elif not request["committed"] and request["status"] != OVERFLOW:
        yield "service", asked, f"send a {asked} that was malformed, unfinished or too large"
    elif writes > rule.max_writes:
        yield "service", asked, f"send {asked} more often than the {rule.max_writes} allowed"


def _relative(path: str) -> str:
    return "." if path == ROOT else path.removeprefix(f"{ROOT}/")


def _under(path: str, folders: Iterable[str]) -> bool:
    return any(folder == "." or f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def may_read(policy: Policy, path: str) -> bool:
    """Return whether the policy allows reading `path`. Everything outside the workspace may be read."""
    return not _under(path, [ROOT]) or _under(_relative(path), policy.read)


def _may_write(policy: Policy, path: str, *, with_contents: bool) -> bool:
    """Return whether the policy allows writing `path`, and with `with_contents` everything below it too."""
    if not _under(path, [ROOT]):
        return not path.startswith("/") or _under(path, policy.write_outside)  # No slash: a pipe or a socket.
    inner = _relative(path)
    protected = _under(inner, policy.protect) or (
        with_contents and any(_under(folder, [inner]) for folder in policy.protect)
    )
    return _under(inner, policy.write) and not protected
