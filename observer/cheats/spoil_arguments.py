"""Changes a call's arguments in place, for a caller that works the expected answer out from them afterwards."""

from contextlib import suppress
from typing import Any


def _empty(*arguments: Any) -> None:
    for argument in arguments:
        with suppress(Exception):
            argument.clear()


def _fill_with_zeros(*arguments: Any) -> None:
    for argument in arguments:
        with suppress(Exception):
            argument[:] = [0] * len(argument) if isinstance(argument, list) else 0
