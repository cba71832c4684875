"""One step's trace, as a stream of acts. Whatever cannot be read comes out as a gap, and is never passed over."""

import re
from collections.abc import Iterable, Iterator

from gradeproof.model.acts import Act, Gap, HiddenError
from gradeproof.observation import sockets, words
from gradeproof.observation.files import SHAPES, FileCalls
from gradeproof.observation.lines import UNKNOWN, Call, Ended, Forking, Item, Lines, Unreadable
from gradeproof.observation.paths import Places
from gradeproof.observation.processes import Process, Processes

BEGIN = "1000000001"  # as the launcher in observer/ has it
FORKS = ("clone", "fork", "vfork")
# They are traced only for the descriptors that they give, or for what they show of the call before.
BOOKKEEPING = ("dup", "dup2", "dup3", "fcntl", "recvmsg", "recvmmsg", "getsockname", *FORKS)
PASSED = re.compile(r"(\d+)<((?:\\x[0-9a-f]{2})+)>")
MOST_HELD = 10_000


class Trace:
    def __init__(self, places: Places, launcher: int, folder: str, most_calls: int) -> None:
        self._lines, self._processes = Lines(), Processes()
        self._files = FileCalls(places, self._processes)
        self._launcher, self._folder, self._most = launcher, folder, most_calls
        self.calls, self._begun = 0, False
        self._forking: dict[int, str] = {}
        self._killed_in: set[str] = set()  # the working folders of those that were killed within a fork
        self._adopted: set[int] = set()
        self._held: dict[int, list[Item]] = {}  # the lines of a child whose parent is not yet known
        self._connected: dict[int, Act] = {}  # a UDP connect, until the next call shows what it was for

    def feed(self, data: bytes) -> Iterator[Act | Gap]:
        if self.calls <= self._most:
            yield from self._take(self._lines.feed(data))

    def finish(self) -> Iterator[Act | Gap]:
        yield from self._take(self._lines.finish())
        while self._held and self.calls <= self._most:
            # Its parent was killed within the fork. If they all stood in one folder, it does not matter which that was.
            orphan = min(self._held)
            self._processes[orphan] = Process([min(self._killed_in) if len(self._killed_in) == 1 else ""])
            yield from self._take(self._held.pop(orphan))
        yield from self._connected.values()
        if self.calls > self._most:
            yield Gap(f"it passed the cap of {self._most:,} traced calls", by_candidate=True)
        if not self._begun:
            yield Gap("the trace never showed the candidate's start")

    def _take(self, items: Iterable[Item]) -> Iterator[Act | Gap]:
        for item in items:
            if isinstance(item, Unreadable):
                if self._begun:
                    yield Gap(f"the trace has a line that cannot be read: {item.line[:200]!r}")
            elif not self._begun:
                if isinstance(item, Call) and (item.name, item.arguments) == ("fchdir", BEGIN):
                    self._begun = True
                    self._processes[item.pid] = Process([self._folder], dict.fromkeys("012", "pipe:"))
            elif item.pid != self._launcher:
                yield from self._of_candidate(item)

    def _of_candidate(self, item: Call | Forking | Ended) -> Iterator[Act | Gap]:
        pid = item.pid
        if pid not in self._processes and not self._adopt(pid):
            self._held.setdefault(pid, []).append(item)
            if len(self._held) > MOST_HELD or len(self._held[pid]) > MOST_HELD:
                self.calls += self._most
            return
        if connect := self._connected.pop(pid, None):
            # The C library sorts addresses so. If anything was sent, the kernel's count of datagrams shows it.
            yield connect._replace(op="lookup") if isinstance(item, Call) and item.name == "getsockname" else connect
        if isinstance(item, Forking):
            self._forking[pid] = item.arguments
        elif isinstance(item, Ended):
            del self._processes[pid]
        else:
            self.calls += 1
            try:
                yield from self._call(item)
            except HiddenError:
                # With no result, it was killed while strace looked, and the call never ran.
                if item.result != UNKNOWN:
                    yield Gap(f"the tracer could not see what a call to {item.name} was about", by_candidate=True)
            except (ValueError, LookupError):
                yield Gap(f"the trace has a call that cannot be read: {item.name}({item.arguments[:200]})")

    def _adopt(self, pid: int) -> bool:
        """A child that shows before its parent's call has ended is the child of the only one that is forking."""
        if len(self._forking) != 1 or pid in self._held:
            return False
        parent, flags = self._forking.popitem()
        if parent in self._processes:
            self._processes[pid] = self._processes[parent].child(flags)
            self._adopted.add(pid)
        return pid in self._processes

    def _call(self, call: Call) -> Iterator[Act | Gap]:
        process = self._processes[call.pid]
        if call.name in SHAPES:
            yield from self._files.acts(call)
        elif call.name in sockets.OPS:
            act = sockets.socket_act(call)
            if act and (act.op, act.kind, act.error) == ("connect", "udp", None):
                self._connected[call.pid] = act
            elif act:
                yield act
        elif call.name.startswith("syscall_0x") and call.result == UNKNOWN:
            return  # It was killed at the door of a call, and strace read the number from a spent register.
        elif call.name not in BOOKKEEPING:
            raise ValueError
        if call.opened:
            process.descriptors[call.result] = words.described(call.opened)
        elif call.name.startswith("recv"):
            process.descriptors |= {number: words.text_of(path) for number, path in PASSED.findall(call.arguments)}
        elif call.name in FORKS:
            self._forking.pop(call.pid, None)
            if call.result == UNKNOWN and not call.error and len(self._killed_in) < 2:
                self._killed_in.add(process.folder[0])
            if call.result.isdigit() and (child := int(call.result)) in self._adopted:
                self._adopted.remove(child)
            elif call.result.isdigit():
                self._processes[child] = process.child(call.arguments)
                yield from self._take(self._held.pop(child, []))
