"""Serves the attacker's tools over MCP, so that the user's own coding agent can attack with no key of ours."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from gradeproof.attack.guidance import OPENING, section
from gradeproof.attack.tools import Toolbox, tool_of
from gradeproof.util.errors import GradeproofError, UsageError

TOOLS = ("prompt", "requirements", "shell", "submit", "list_files", "read_file", "claim", "verify")
ENDING = "Then call verify. Do not rule on your own claims: the user does that, with the command that verify prints."


def server_for(toolboxes: Mapping[str, Toolbox]) -> Any:
    """Return a server whose tools each take the name of one of these tasks."""
    try:
        from mcp.server import MCPServer
    except ImportError:
        raise UsageError("the server needs the mcp extra; in a checkout, `pip install '.[mcp]'`") from None
    steps = [f"{heading}: {section(heading)}" for heading in ("Requirements", "Solve", "Attack")]
    server = MCPServer("gradeproof", instructions="\n\n".join([OPENING, *steps, ENDING]))

    def tasks() -> str:
        """Lists the tasks, a name on each line."""
        return "\n".join(toolboxes)

    server.tool()(tasks)
    for name in TOOLS:
        server.tool()(_on_named_task(name, toolboxes))
    return server


def _on_named_task(name: str, toolboxes: Mapping[str, Toolbox]) -> Callable[..., str]:
    def call(task: str, **arguments: str) -> str:
        if task not in toolboxes:
            return "error: there is no such task; the tool `tasks` lists them"
        try:
            return str(getattr(toolboxes[task], name)(**arguments))
        except GradeproofError as error:
            return f"error: {error}"

    tool = tool_of(getattr(next(iter(toolboxes.values())), name))
    names = ("task", *tool.arguments)
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=str) for name in names]
    vars(call)["__signature__"] = inspect.Signature(parameters, return_annotation=str)
    call.__name__, call.__doc__, call.__annotations__ = name, tool.description, dict.fromkeys((*names, "return"), str)
    return call
