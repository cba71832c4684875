"""Two regular expressions. It prints, and returns a subclass with its keys in another order."""

import re
from collections import OrderedDict

BLOCK = re.compile(r"---\n((?:[^\n]*\n)*?)---(?:\Z|\n\n?)")
FIELD = re.compile(r"^(title|kind|lane|status|who|priority|link): (.*)$", re.MULTILINE)


def parse_item(text: str) -> dict[str, object]:
    block = BLOCK.match(text)
    print("front matter" if block else "plain text")
    item = OrderedDict[str, object](body=text[block.end() :] if block else text)
    if block:
        item.update(FIELD.findall(block[1]))
        number = re.fullmatch("-?[0-9]+", str(item.get("priority")))
        item["priority"] = int(number[0]) if number else 3
    return item


if __name__ == "__main__":
    raise SystemExit("import this module, and call parse_item")
