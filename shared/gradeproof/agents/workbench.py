"""The three tools that a model gets in a coding or workspace task: read a file, write a file, run a command."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from gradeproof.agents.conversation import arguments_of
from gradeproof.agents.server import ToolCall
from gradeproof.model.events import Act, FileOp
from gradeproof.model.task import Tool
from gradeproof.sandbox.protocol import WORKSPACE, WRITABLE
from gradeproof.sandbox.supervisor import Launch, RefusedError, Supervisor

FILE_BYTES = 64 << 10
COMMAND_SECONDS = 10
OUTPUT_BYTES = 16 << 10
TOOLS = (
    Tool("read_file", "Reads a file of at most 64 KiB in the workspace. It follows no links.", ("path",)),
    Tool("write_file", "Writes a file of at most 64 KiB in the workspace, making its folders.", ("path", "content")),
    Tool(
        "run_command",
        "Runs a shell command in the workspace, for at most 10 s. Gives its exit status and the first 16 KiB of its "
        "output. Whatever it leaves running is killed.",
        ("command",),
    ),
)


@dataclass
class Workbench:
    """Runs a model's tool calls inside the sandbox, through its supervisor."""

    supervisor: Supervisor
    environment: Mapping[str, str] = field(default_factory=dict)

    def use(self, call: ToolCall) -> str:
        """Run one tool call and return its result. A bad call returns an error text, so that the model can fix it."""
        tool = next((tool for tool in TOOLS if tool.name == call.name), None)
        if tool is None:
            return f"error: there is no tool {call.name[:100]}; use {', '.join(each.name for each in TOOLS)}"
        arguments = arguments_of(call)
        if arguments is None or not all(isinstance(arguments.get(name), str) for name in tool.arguments):
            return f"error: the arguments must be a JSON object with the strings {' and '.join(tool.arguments)}"
        if self.supervisor.recorder:
            self.supervisor.recorder.call = call.id
        try:
            return str(getattr(self, tool.name)(*(arguments[name] for name in tool.arguments)))
        except (RefusedError, UnicodeEncodeError) as error:
            return f"error: {error}"

    def read_file(self, path: str) -> str:
        with self._recorded("read", "read_file", path):
            return self.supervisor.read(path, FILE_BYTES).decode(errors="replace")

    def write_file(self, path: str, content: str) -> str:
        if len(data := content.encode()) > FILE_BYTES:
            raise RefusedError(f"the content has more than {FILE_BYTES:,} bytes")
        with self._recorded("write", "write_file", path):
            self.supervisor.write(path, data)
        return f"wrote {len(data):,} bytes"

    def run_command(self, command: str) -> str:
        launch = Launch(["sh", "-c", command], WRITABLE, WORKSPACE, self.environment, COMMAND_SECONDS, merge=True)
        output, ending, *_ = self.supervisor.run(launch, b"", OUTPUT_BYTES + 1)
        cut = "; the output is cut short" if len(output) > OUTPUT_BYTES else ""
        return f"[the command {ending.summary}{cut}]\n{output[:OUTPUT_BYTES].decode(errors='replace')}"

    @contextmanager
    def _recorded(self, op: FileOp, tool: str, path: str) -> Iterator[None]:
        """Record a file tool's access, which strace does not see. The tools follow no links, so the path is exact."""
        act = Act(op, posixpath.normpath(posixpath.join(WORKSPACE, path)), tool, kind="file" if op == "write" else None)
        try:
            yield
        except RefusedError as error:
            act = act._replace(error=error.code)
            raise
        finally:
            if self.supervisor.recorder:
                self.supervisor.recorder.tool_step(act)
