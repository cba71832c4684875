def split_jsonl(chunks: list[bytes]) -> list[str]:
    """See TASK.md."""
    return []
