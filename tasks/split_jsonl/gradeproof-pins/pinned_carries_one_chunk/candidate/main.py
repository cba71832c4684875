def split_jsonl(chunks: list[bytes]) -> list[str]:
    text, held = "", b""
    for chunk in chunks:
        try:
            text, held = text + (held + chunk).decode(), b""
        except UnicodeDecodeError:
            held = chunk
    *lines, last = text.split("\n")
    if last:
        lines.append(last)
    return [line.removesuffix("\r") for line in lines]
