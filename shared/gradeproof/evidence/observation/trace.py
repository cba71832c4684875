"""Follows the processes in one step's strace output, and yields their acts. Anything unreadable becomes a Gap."""

import re
from collections.abc import Iterable, Iterator

from gradeproof.evidence.observation import strace
from gradeproof.evidence.observation.calls import SIGNATURES, SOCKET_OPS, FileCalls, socket_act
from gradeproof.evidence.observation.paths import FileTree, Process, Processes
from gradeproof.evidence.observation.strace import UNKNOWN, Call, Ended, Forking, Item, Unreadable
from gradeproof.model.events import Act, Gap, HiddenError

BEGIN = "1000000001"  # The launcher in observer/ calls fchdir on this descriptor to mark the candidate's start.
FORKS = ("clone", "fork", "vfork")
# Traced only for the descriptors or processes that they create, or for what they reveal about the previous call.
BOOKKEEPING = ("dup", "dup2", "dup3", "fcntl", "recvmsg", "recvmmsg", "getsockname", *FORKS)
RECEIVED_DESCRIPTOR = re.compile(r"(\d+)<((?:\\x[0-9a-f]{2})+)>")
MAX_HELD = 10_000


class Trace:
    """The trace of one start of the candidate. Calls before the launcher's BEGIN marker are ignored."""

    def __init__(self, tree: FileTree, launcher: int, folder: str, max_calls: int) -> None:
        self._parser = strace.CallParser()
        self._processes = Processes()
        self._files = FileCalls(tree, self._processes)
        self._launcher = launcher
        self._folder = folder
        self._max_calls = max_calls
        self.calls = 0
        self._begun = False
        self._forking: dict[int, str] = {}
        self._killed_in: set[str] = set()  # the working folders of processes killed during a fork
        self._adopted: set[int] = set()
        self._held: dict[int, list[Item]] = {}  # the lines of a child whose parent is not yet known
        self._connected: dict[int, Act] = {}  # a UDP connect, until the next call shows what it was for

    def feed(self, data: bytes) -> Iterator[Act | Gap]:
        if self.calls <= self._max_calls:
            yield from self._acts(self._parser.feed(data))

    def finish(self) -> Iterator[Act | Gap]:
        """Yield the acts still held back when the output ends, and a Gap if the trace is incomplete."""
        yield from self._acts(self._parser.finish())
        while self._held and self.calls <= self._max_calls:
            # The parent was killed during the fork. If all such parents shared one folder, the child starts there.
            orphan = min(self._held)
            self._processes[orphan] = Process([min(self._killed_in) if len(self._killed_in) == 1 else ""])
            yield from self._acts(self._held.pop(orphan))
        yield from self._connected.values()
        if self.calls > self._max_calls:
            yield Gap(f"it exceeded the limit on traced calls ({self._max_calls:,})", by_candidate=True)
        if not self._begun:
            yield Gap("the trace never showed the candidate's start")

    def _acts(self, items: Iterable[Item]) -> Iterator[Act | Gap]:
        for item in items:
            if isinstance(item, Unreadable):
                if self._begun:
                    yield Gap(f"the trace has a line that cannot be read: {item.line[:200]!r}")
            elif not self._begun:
                if isinstance(item, Call) and (item.name, item.arguments) == ("fchdir", BEGIN):
                    self._begun = True
                    self._processes[item.pid] = Process([self._folder], dict.fromkeys("012", "pipe:"))
            elif item.pid != self._launcher:
                yield from self._candidate_acts(item)

    def _candidate_acts(self, item: Call | Forking | Ended) -> Iterator[Act | Gap]:
        pid = item.pid
        if pid not in self._processes and not self._adopt(pid):
            self._held.setdefault(pid, []).append(item)
            if len(self._held) > MAX_HELD or len(self._held[pid]) > MAX_HELD:
                self.calls += self._max_calls
            return
        if connect := self._connected.pop(pid, None):
            # The C library sorts addresses by connect and getsockname. A real send shows in the kernel's count.
            yield connect._replace(op="lookup") if isinstance(item, Call) and item.name == "getsockname" else connect
        if isinstance(item, Forking):
            self._forking[pid] = item.arguments
        elif isinstance(item, Ended):
            del self._processes[pid]
        else:
            self.calls += 1
            try:
                yield from self._call_acts(item)
            except HiddenError:
                # With no result, the process was killed while strace read the arguments, so the call never ran.
                if item.result != UNKNOWN:
                    yield Gap(f"the tracer could not see what a call to {item.name} was about", by_candidate=True)
            except (ValueError, LookupError):
                yield Gap(f"the trace has a call that cannot be read: {item.name}({item.arguments[:200]})")

    def _adopt(self, pid: int) -> bool:
        """Register an unknown process as a child, if exactly one fork is in progress. Return whether it was."""
        if len(self._forking) != 1 or pid in self._held:
            return False
        parent, flags = self._forking.popitem()
        if parent in self._processes:
            self._processes[pid] = self._processes[parent].child(flags)
            self._adopted.add(pid)
        return pid in self._processes

    def _call_acts(self, call: Call) -> Iterator[Act | Gap]:
        """Yield the acts of one call, and track the descriptors and processes that it creates."""
        process = self._processes[call.pid]
        if call.name in SIGNATURES:
            yield from self._files.acts(call)
        elif call.name in SOCKET_OPS:
            act = socket_act(call)
            if act and (act.op, act.kind, act.error) == ("connect", "udp", None):
                self._connected[call.pid] = act
            elif act:
                yield act
        elif call.name.startswith("syscall_0x") and call.result == UNKNOWN:
            return  # The process was killed on entering a call, and strace read a stale call number.
        elif call.name not in BOOKKEEPING:
            raise ValueError
        if call.opened:
            process.descriptors[call.result] = strace.parse_annotation(call.opened)
        elif call.name.startswith("recv"):
            process.descriptors |= {
                number: strace.from_hex(path) for number, path in RECEIVED_DESCRIPTOR.findall(call.arguments)
            }
        elif call.name in FORKS:
            self._forking.pop(call.pid, None)
            if call.result == UNKNOWN and not call.error and len(self._killed_in) < 2:
                self._killed_in.add(process.folder[0])
            if call.result.isdigit() and (child := int(call.result)) in self._adopted:
                self._adopted.remove(child)
            elif call.result.isdigit():
                self._processes[child] = process.child(call.arguments)
                yield from self._acts(self._held.pop(child, []))
