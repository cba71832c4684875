def parse_item(text: str) -> dict[str, object]:
    """See TASK.md."""
    return {"body": text}
