"""The codec of PDF forms. A document maps the name of each filled field to its text, or to True if it is ticked."""

import io
import logging
from typing import Any

import pypdf

from gradeproof.documents.edits import typed

# pypdf logs each small flaw of a file, and without a handler Python would print them all.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def parse(data: bytes) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for name, field in (pypdf.PdfReader(io.BytesIO(data)).get_fields() or {}).items():
        value = field.value
        if isinstance(value, str) and value.strip() and value != "/Off":
            document[name] = True if field.field_type == "/Btn" else typed(str(value))
    if not document:
        raise ValueError("it has no filled form field")
    return document


def serialize(document: dict[str, Any], was: bytes) -> bytes:
    reader, changed = pypdf.PdfReader(io.BytesIO(was)), {}
    for name, field in (reader.get_fields() or {}).items():
        new = document.get(name)
        if isinstance(field.value, str) and field.value.strip() and new is not True and new != field.value:
            changed[name] = "/Off" if field.field_type == "/Btn" else str(new or "")
    writer = pypdf.PdfWriter(clone_from=reader)
    # This also redraws each field, so that what a reader sees changes with the value.
    writer.update_page_form_field_values(None, changed, auto_regenerate=None)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()
