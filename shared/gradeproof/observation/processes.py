"""Each process's working folder and descriptors, which relative paths and /proc's links stand on."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gradeproof.model.acts import HiddenError


@dataclass
class Process:
    folder: list[str]  # of one item, so that threads can share it
    descriptors: dict[str, str] = field(default_factory=dict)

    def child(self, flags: str) -> "Process":
        folder = self.folder if "CLONE_FS" in flags else [*self.folder]
        return Process(folder, self.descriptors if "CLONE_FILES" in flags else {**self.descriptors})


class Processes(dict[int, Process]):
    def magic(self, pid: int, whose: str, name: str) -> str:
        """Where a link such as /proc/self/fd/3 leads."""
        process = self.get(int(whose) if whose.isdigit() else pid)
        if name == "root":
            return "/"
        if process and name == "cwd" and process.folder[0]:
            return process.folder[0]
        if not process or name[3:] not in process.descriptors:
            raise HiddenError
        return process.descriptors[name[3:]]

    def move(self, moved: Callable[[str], str]) -> None:
        for folder in {id(process.folder): process.folder for process in self.values()}.values():
            folder[0] = moved(folder[0])
        for table in {id(process.descriptors): process.descriptors for process in self.values()}.values():
            table.update({number: moved(path) for number, path in table.items()})
