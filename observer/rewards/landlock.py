"""Keeps a reward function from the host's Unix sockets, which a read-only mount does not."""

from __future__ import annotations

import os
import struct

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
PATH_BENEATH = 1
REFER, RESOLVE_UNIX = 1 << 13, 1 << 16


def refuse_outside_sockets() -> None:
    """From now on, let this process and its children connect only to the sockets that they make themselves."""
    import ctypes

    def call(*arguments: int | bytes) -> int:
        words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
        result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
        if result < 0:
            raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
        return result

    rules, root = call(CREATE_RULESET, struct.pack("Q", REFER | RESOLVE_UNIX), 8, 0), os.open("/", os.O_PATH)
    # Any ruleset forbids moving a file to another folder, unless a rule allows it.
    call(ADD_RULE, rules, PATH_BENEATH, struct.pack("=Qi", REFER, root), 0)
    call(RESTRICT_SELF, rules, 0)
    os.close(rules)
    os.close(root)
