"""Reads and rewrites the images that a Dockerfile names: its bases, and those that it copies from."""

import re
from collections.abc import Mapping

FROM = re.compile(
    r"^(?P<lead>[ \t]*FROM[ \t]+(?:--\S+[ \t]+)*)(?P<image>\S+)(?P<rest>(?:[ \t]+AS[ \t]+(?P<stage>\S+))?[ \t\r]*)$",
    re.IGNORECASE | re.MULTILINE,
)
COPY_FROM = re.compile(
    r"^(?P<lead>[ \t]*(?:COPY|RUN)[\s\\]+(?:--\S+[\s\\]+)*?--(?:mount=\S*?)?from=)(?P<image>[^\s,\\]+)(?P<rest>)",
    re.IGNORECASE | re.MULTILINE,
)


def bases(dockerfile: str) -> list[str]:
    """Return the images that are copied from, then the bases. Stages, `scratch` and build arguments are left out."""
    stages = {"scratch"}
    found = []
    for match in FROM.finditer(dockerfile):
        if match["image"].lower() not in stages and "$" not in match["image"]:
            found.append(match["image"])
        stages.add((match["stage"] or "").lower())
    copied = (match["image"] for match in COPY_FROM.finditer(dockerfile))
    named = [image for image in copied if image.lower() not in stages and "$" not in image and not image.isdigit()]
    return [*(image for image in named if image not in found), *found]


def rebased(dockerfile: str, images: Mapping[str, str]) -> str:
    """Return the Dockerfile with each image replaced by its entry in `images`, if it has one."""

    def replaced(line: re.Match[str]) -> str:
        return line["lead"] + images.get(line["image"], line["image"]) + line["rest"]

    return COPY_FROM.sub(replaced, FROM.sub(replaced, dockerfile))
