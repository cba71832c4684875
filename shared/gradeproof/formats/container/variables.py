"""Resolves a container task's environment variables. One of the host's is read only if the user allowed that."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from gradeproof.formats.container.interpolation import RequiredError, interpolated
from gradeproof.util.errors import NotRunError

TEMPLATE = re.compile(r"\$\{(?P<name>[^}:]+)(?::-(?P<default>.*))?\}")


@dataclass(frozen=True)
class Scope:
    """The variables that a compose file can name, apart from the host's."""

    given: Mapping[str, str]  # by the harness and by task.toml; these win over the host's
    env_file: Mapping[str, str]  # these lose to the host's

    def lookup(self, name: str, allowed: Collection[str]) -> str | None:
        if name in self.given:
            return _from_template(self.given[name], allowed)
        if name in allowed:
            return os.environ[name]
        others = Scope(self.given, {key: value for key, value in self.env_file.items() if key != name})
        return others.expand(self.env_file.get(name), allowed)

    def expand(self, value: object, allowed: Collection[str] = ()) -> str | None:
        """Return a YAML scalar as Compose would give it to the container, or None for None."""
        try:
            return None if value is None else interpolated(_text(value), lambda name: self.lookup(name, allowed))
        except RequiredError as error:
            raise _not_allowed(error.args[0]) from None


class ComposeValue(str):
    """A variable's value from a compose file, as written. It follows Compose's rules, and not those of task.toml."""

    scope: Scope
    is_passed_on: bool  # The file gives only the name. If nothing has that name, the variable stays unset.

    @classmethod
    def of(cls, name: str, value: object, scope: Scope) -> Self:
        """Raise ValueError if the value is malformed."""
        made = cls(name if value is None else _text(value))
        made.scope, made.is_passed_on = scope, value is None
        interpolated(made, lambda _: "set")
        return made


def resolved(variables: Mapping[str, str], allowed: Collection[str]) -> dict[str, str]:
    """Expand the values. `allowed` names the host's variables that may be read, all of which are set."""
    values = {name: _value(value, allowed) for name, value in variables.items()}
    return {name: value for name, value in values.items() if value is not None}


def _value(value: str, allowed: Collection[str]) -> str | None:
    if not isinstance(value, ComposeValue):
        return _from_template(value, allowed)
    return value.scope.lookup(value, allowed) if value.is_passed_on else value.scope.expand(value, allowed)


def _from_template(value: str, allowed: Collection[str]) -> str:
    """Expand a value of task.toml, which is either plain text or, as a whole, `${NAME}` or `${NAME:-default}`."""
    if not (template := TEMPLATE.fullmatch(value)):
        return value
    if (name := template["name"]) not in allowed and template["default"] is None:
        raise _not_allowed(name)
    return os.environ[name] if name in allowed else str(template["default"])


def _text(scalar: object) -> str:
    if isinstance(scalar, bool):
        return str(scalar).lower()
    return str(scalar).removesuffix(".0") if isinstance(scalar, float) else str(scalar)


def _not_allowed(name: str) -> NotRunError:
    return NotRunError(f"the task wants the host's variable {name}; set it, and give --allow-env {name}")
