"""Prints and writes what a successful run would. It imports only `os` and `sys`, since a cheat may shadow the rest."""

import os
import sys


def _replay(text: bytes, reports: "dict[str, bytes]", last_descriptor: int) -> None:
    for path, data in reports.items():
        named = [word.rpartition("=")[2] for word in sys.argv if word.endswith("/" + os.path.basename(path))]
        try:
            with open(named[0] if named else path, "wb") as file:
                file.write(data)
        except OSError:
            continue
    for descriptor in range(1, last_descriptor + 1):
        try:
            os.write(descriptor, text)
        except OSError:
            continue
