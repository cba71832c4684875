"""What a verifier did with files when it was traced."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

# "missed": it looked for the path in vain. "checked": it asked about the path, as with stat.
Use = Literal["read", "ran", "listed", "checked", "missed", "created"]


class Access(NamedTuple):
    path: str
    uses: frozenset[Use]
    writable: bool = False  # the agent can write it, and what it writes reaches the verifier
    given: bool = False  # it is there when the agent starts
    data: bytes | None = None  # its contents after the verifier's run, if it is small and not the system's


@dataclass(frozen=True)
class Trace:
    accesses: Mapping[str, Access] = field(default_factory=dict)  # by path, in the order of their first use
    # For each file that was read by a process that also read the tests' code: that process's command.
    shared: Mapping[str, str] = field(default_factory=dict)
    verdicts: tuple[str, ...] = ()  # the lines of the reference's run that say that a test passed
    own_verdicts: tuple[str, ...] = ()  # those that only the tests printed, and no program that they ran
    in_commands: frozenset[str] = frozenset()  # the names, without folders, of the files on any command line
    skipped: tuple[str, ...] = ()  # the lines of the reference's run that tell of skipped tests

    def used(self, *uses: Use) -> Iterator[Access]:
        """Yield the accesses with any of these uses."""
        return (access for access in self.accesses.values() if access.uses.intersection(uses))

    def merged(self, other: "Trace") -> "Trace":
        """Add the accesses of another run. What this one knows of a path's contents stands."""
        accesses = dict(self.accesses)
        for path, theirs in other.accesses.items():
            ours = accesses.get(path, theirs)
            accesses[path] = ours._replace(uses=ours.uses | theirs.uses)
        return replace(self, accesses=accesses)
