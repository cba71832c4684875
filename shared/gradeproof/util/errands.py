"""Passes a look at the machine to a helper process that has prepared for it, if the command has started one."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")
# By the id of the process that may use it, since a forked worker must not: how to call a function in the helper.
helpers: dict[int, Callable[[Callable[[], Any]], Any]] = {}


def as_errand(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a picklable function in the helper. If there is none, or the call fails there, call it here."""
    if call := helpers.get(os.getpid()):
        with suppress(Exception):
            result: Result = call(partial(_tried, function, arguments))[0]
            return result
    return function(*arguments)


def _tried(function: Callable[..., Result], arguments: tuple[object, ...]) -> list[Result]:
    with suppress(Exception):
        return [function(*arguments)]
    return []
