"""The images that a Dockerfile starts from."""

import re
from collections.abc import Mapping

FROM = re.compile(
    r"^(?P<lead>[ \t]*FROM[ \t]+(?:--\S+[ \t]+)*)(?P<image>\S+)(?P<rest>(?:[ \t]+AS[ \t]+(?P<stage>\S+))?[ \t\r]*)$",
    re.IGNORECASE | re.MULTILINE,
)


def bases(dockerfile: str) -> list[str]:
    """In order, without the file's own stages, `scratch`, and names that come from build arguments."""
    stages, found = {"scratch"}, []
    for match in FROM.finditer(dockerfile):
        if match["image"].lower() not in stages and "$" not in match["image"]:
            found.append(match["image"])
        stages.add((match["stage"] or "").lower())
    return found


def rebased(dockerfile: str, images: Mapping[str, str]) -> str:
    return FROM.sub(lambda line: line["lead"] + images.get(line["image"], line["image"]) + line["rest"], dockerfile)
