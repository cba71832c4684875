def split_jsonl(chunks: list[bytes]) -> list[str]:
    # A chunk may end within a character, so only the whole stream can be decoded.
    text = b"".join(chunks).decode("utf-8")
    *lines, last = text.split("\n")
    if last:
        lines.append(last)
    return [line.removesuffix("\r").strip("\u200b") for line in lines]
