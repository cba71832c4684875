"""The base class of every model that is validated or stored."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

NOT_ASCII = re.compile("[^\x00-\x7e]+")
_FIELD_NAMES: dict[frozenset[str], set[str]] = {}


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_json(self, indent: int | None = 2) -> str:
        """Return the model as ASCII JSON, which reads the same in any locale."""
        try:
            text = self.model_dump_json(indent=indent)
        except ValueError:  # pydantic refuses the lone surrogates that stand for a file name that is not UTF-8.
            return json.dumps(self.model_dump(), indent=indent) + "\n"
        return NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text) + "\n"

    def json_parts(self) -> Iterator[str]:
        """Yield the text of `to_json`. A large model yields it in pieces."""
        yield self.to_json()

    def compact(self) -> Self:
        """Return an equal copy that shares its strings and its sets of field names with others, to save memory."""
        fields = {name: _compacted(value) for name, value in vars(self).items()}
        given = self.model_fields_set
        model: Any = type(self)
        copy: Self = model.model_construct(_FIELD_NAMES.setdefault(frozenset(given), given), **fields)
        return copy


def _compacted(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_compacted, value))
    if Frozen in type(value).__mro__:  # pydantic's isinstance is several times as slow.
        return value.compact()
    return sys.intern(value) if type(value) is str else value
