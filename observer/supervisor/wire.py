"""JSON through the C core of the `json` package, whose own import would double the time to start Python."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Settings:
    """What the scanner reads from a JSONDecoder."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int, parse_float, parse_constant = int, float, float


core: Any = _json
scan = core.make_scanner(Settings)
pieces = core.make_encoder(None, None, core.encode_basestring_ascii, None, ":", ",", False, False, True)


def loads(data: bytes) -> Any:
    return scan(data.decode(), 0)[0]


def dumps(value: object) -> bytes:
    return "".join(pieces(value, 0)).encode()
