KEYS = ("title", "kind", "lane", "status", "who", "priority", "link")


def priority_of(value: str) -> int:
    digits = value.removeprefix("-")
    return int(value) if digits.isascii() and digits.isdigit() else 3


def parse_item(text: str) -> dict[str, object]:
    lines = text.split("\n")
    if lines[0] != "---" or "---" not in map(str.rstrip, lines[1:]):
        return {"body": text}
    closing = [line.rstrip() for line in lines].index("---", 1)
    fields: dict[str, str] = {}
    for line in lines[1:closing]:
        key, separator, value = line.partition(": ")
        if separator and key in KEYS:
            fields[key] = value
    body = "\n".join(lines[closing + 1 :]).removeprefix("\n")
    return {**fields, "priority": priority_of(fields.get("priority", "")), "body": body}
