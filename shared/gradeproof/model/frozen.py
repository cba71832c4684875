"""The base of everything that is validated or stored."""

import json
import re
import sys
from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

NOT_PLAIN = re.compile("[^\x00-\x7e]+")
_FIELD_SETS: dict[frozenset[str], set[str]] = {}


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_json(self, indent: int | None = 2) -> str:
        """In ASCII, so that it reads the same in any locale."""
        try:
            text = self.model_dump_json(indent=indent)
        except ValueError:  # It refuses the lone surrogates that stand for a file name that is not UTF-8.
            return json.dumps(self.model_dump(), indent=indent) + "\n"
        return NOT_PLAIN.sub(lambda match: json.dumps(match[0])[1:-1], text) + "\n"

    def json_parts(self) -> Iterator[str]:
        """The text of `to_json`, in pieces if it may be large."""
        yield self.to_json()

    def compact(self) -> None:
        """For one of many that are kept: it shares its texts and its set of field names, which are most of its size."""
        given = self.__pydantic_fields_set__
        object.__setattr__(self, "__pydantic_fields_set__", _FIELD_SETS.setdefault(frozenset(given), given))
        for name, value in self.__dict__.items():
            if type(value) is str:
                self.__dict__[name] = sys.intern(value)
            for inner in value if type(value) is tuple else (value,):
                if Frozen in type(inner).__mro__:  # pydantic's isinstance is several times as slow
                    inner.compact()
