"""The codec of YAML files that hold one document. Comments are lost."""

from typing import Any

import yaml

from gradeproof.documents.codecs.scalars import unwrapped, wrapped

MOST_ALIASES = 20  # Each can double the document.


def parse(data: bytes) -> Any:
    if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(data, yaml.SafeLoader)) > MOST_ALIASES:
        raise ValueError("it has too many aliases")
    return wrapped(yaml.safe_load(data))


def serialize(document: Any, was: bytes) -> bytes:
    return yaml.safe_dump(unwrapped(document), sort_keys=False, allow_unicode=True, encoding="utf-8")
