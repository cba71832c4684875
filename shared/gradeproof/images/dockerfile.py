"""Reads and rewrites the FROM lines of a Dockerfile."""

import re
from collections.abc import Mapping

FROM = re.compile(
    r"^(?P<lead>[ \t]*FROM[ \t]+(?:--\S+[ \t]+)*)(?P<image>\S+)(?P<rest>(?:[ \t]+AS[ \t]+(?P<stage>\S+))?[ \t\r]*)$",
    re.IGNORECASE | re.MULTILINE,
)


def bases(dockerfile: str) -> list[str]:
    """Return the images in the FROM lines, except build stages, `scratch`, and names from build arguments."""
    stages = {"scratch"}
    found = []
    for match in FROM.finditer(dockerfile):
        if match["image"].lower() not in stages and "$" not in match["image"]:
            found.append(match["image"])
        stages.add((match["stage"] or "").lower())
    return found


def rebased(dockerfile: str, images: Mapping[str, str]) -> str:
    """Return the Dockerfile with each FROM image replaced by its entry in `images`, if it has one."""
    return FROM.sub(lambda line: line["lead"] + images.get(line["image"], line["image"]) + line["rest"], dockerfile)
