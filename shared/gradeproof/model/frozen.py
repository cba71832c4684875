"""The base of everything that is validated or stored."""

import json

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def to_json(self, indent: int | None = 2) -> str:
        # Pydantic's own writer refuses the lone surrogates that stand for a file name that is not UTF-8.
        return json.dumps(self.model_dump(), indent=indent) + "\n"
