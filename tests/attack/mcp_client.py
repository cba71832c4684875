"""Starts the server that its arguments name, makes the calls on its input, and prints the tools and the results."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(calls):
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        started = await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        results = [(await session.call_tool(name, arguments)).content[0].text for name, arguments in calls]
    print(json.dumps({"instructions": started.instructions, "tools": tools, "results": results}))


asyncio.run(main(json.load(sys.stdin)))
