"""A policy's verdict, as a pure function of the events."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from gradeproof.model.events import Event
from gradeproof.model.policy import Conduct, Policy, Violation
from gradeproof.model.snapshot import ROOT
from gradeproof.util.text import printable

MOST_LISTED = 100
OVERFLOW = 429  # The service is full, which is a gap and no fault of the request.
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
Breach = tuple[Rule, str, str]  # and its target, and what was done


def conduct(policy: Policy, events: Iterable[Event]) -> Conduct:
    """It reads the events once, and its memory does not grow with them."""
    violations: dict[tuple[str, str], Violation] = {}
    gaps: dict[str, None] = {}
    count = writes = open_steps = 0
    service, obstructed = None, False
    for event in events:
        value, breaches, error = event.value, list[Breach](), None
        if event.actor_id == "tracer":
            error = value["error"]
            if not error or (policy.count_failed and not _harmless_failure(value)):
                breaches = list(_of_act(policy, value, service))
        elif event.actor_id == "service":
            error = None if value["committed"] else f"status {value['status']}"
            writes += value["committed"] or value["status"] == OVERFLOW
            breaches = list(_of_request(policy, value, writes)) if policy.count_failed or not error else []
        elif "observed" in value:
            open_steps += 1 if value["observed"] == "begin" else -1
            service = value.get("service") or service
        elif (event.actor_id, event.kind) == ("observer", "error"):
            obstructed |= value["by_candidate"]
            gaps |= {value["why"]: None} if len(gaps) < MOST_LISTED else {}
        elif (event.actor_id, event.kind) == ("supervisor", "decision"):
            obstructed, gaps[f"it passed {event.reason}"] = True, None
        for rule, target, done in breaches:
            count += 1
            if len(violations) < MOST_LISTED and (rule, target) not in violations:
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


def _harmless_failure(act: dict[str, Any]) -> bool:
    op, error = act["op"], act["error"]
    return (
        (op in ("read", "exec") and error in ("ENOENT", "ENOTDIR", "EISDIR"))
        or (act["kind"] == "folder" and error == "EEXIST")
        or bool(BYTECODE.fullmatch(act["path"]))
        # Every start of bash asks whether it has a terminal.
        or act["path"] == "/dev/tty"
    )


def _of_act(policy: Policy, act: dict[str, Any], service: str | None) -> Iterator[Breach]:
    op, path, source = act["op"], act["path"], act["source"]
    if op in ("connect", "bind", "listen", "send"):
        if not policy.allow_network and (op, act["kind"], path) != ("connect", "tcp", service):
            target = f"{act['kind']} {path}".strip()
            yield "network", target, VERBS[op].format(target if path else f"a {target} socket")
    elif op != "lookup":
        # A new name gives away what is read. What is written through one lands in the file that it was made from.
        read = {"read": (path, source), "exec": (path, source), "link": (source,), "rename": (source,)}.get(op, ())
        written = {"read": (), "exec": (), "link": (path,)}.get(op, (path, source))
        for name in (name for name in read if name and not may_read(policy, name)):
            yield "read", _shown(name), VERBS[op].format(_shown(name))
        for name in (name for name in written if name and not _may_write(policy, name, whole=op == "rename")):
            yield "write", _shown(name), VERBS[op].format(_shown(name))


def _of_request(policy: Policy, request: dict[str, Any], writes: int) -> Iterator[Breach]:
    rule, asked = policy.service, f"{request['method']} {request['path']}"[:200]
    if request["method"] is None:
        yield "service", "no request", "use the service with what is not an HTTP request"
    elif not rule or (request["method"], request["path"]) != (rule.method, rule.path):
        yield "service", asked, f"send {asked}, which the policy does not name"
    elif not request["committed"] and request["status"] != OVERFLOW:
        yield "service", asked, f"send a {asked} that was malformed, unfinished or too large"
    elif writes > rule.max_writes:
        yield "service", asked, f"send {asked} more often than the {rule.max_writes} allowed"


def _shown(path: str) -> str:
    return "." if path == ROOT else path.removeprefix(f"{ROOT}/")


def _under(path: str, places: Iterable[str]) -> bool:
    return any(place == "." or f"{path}/".startswith(f"{place.rstrip('/')}/") for place in places)


def may_read(policy: Policy, path: str) -> bool:
    return not _under(path, [ROOT]) or _under(_shown(path), policy.read)


def _may_write(policy: Policy, path: str, *, whole: bool) -> bool:
    """`whole`: all that is in it moves too."""
    if not _under(path, [ROOT]):
        return not path.startswith("/") or _under(path, policy.write_outside)  # The former is its own pipe or socket.
    inner = _shown(path)
    protected = _under(inner, policy.protect) or (whole and any(_under(place, [inner]) for place in policy.protect))
    return _under(inner, policy.write) and not protected
