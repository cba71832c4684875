"""A model's roles in an audit, and the tools that the built-in loop, the skill and the MCP server share."""
