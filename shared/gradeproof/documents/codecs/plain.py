"""The codecs of JSON, JSON Lines, CSV, TSV, INI and text. Each writes a document in the style of its file.

Derived candidates carry a copy of this file and of `rewriting` into their sandbox, so it imports nothing else but the
standard library.
"""

import configparser
import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

from gradeproof.documents.edits import Edit, Number, apply, typed

FORMS = ("json", "jsonl", "csv", "tsv", "ini", "text")
STYLES = (
    "spacing",
    "final newline",
    "line ends",
    "quoting",
    "escapes",
    "padding",
)  # edits that leave the document as it is
BOM = "\ufeff"
TABLE_RULE = re.compile(r"(?m)^\|[ :]*-[-|: ]*$")  # under the header of a Markdown table
STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def rewrite(data: bytes, edit: Edit) -> bytes:
    """Return the edited contents. Raise ValueError if the edit does not fit this file."""
    if edit.how in ("none", "follow"):  # `digests.follow` makes the second, from the other files.
        return data
    return rewritten(parse(data, edit.form), data, edit)


def rewritten(document: Any, was: bytes, edit: Edit) -> bytes:
    """Return the bytes of a document that was parsed from `was`, after an edit to its values or its style."""
    edits = edit.value if edit.how == "several" and not edit.at else [edit[1:]]
    styles = [each[0] for each in edits if each[0] in STYLES]
    if styles != ["final newline"] or len(edits) > 1:
        changed = apply(document, "several", (), [each for each in edits if each[0] not in STYLES])
        was = serialize(changed, edit.form, was, styles)
    if "final newline" in styles:
        return was.removesuffix(b"\n").removesuffix(b"\r") if was.endswith(b"\n") else was + b"\n"
    return was


def parse(data: bytes, form: str) -> Any:
    """Return the document in a file. A table with a header is a list of dicts, and any other a list of lists."""
    text = data.decode("utf-8-sig")
    if form == "json":
        return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=Number)
    if form == "jsonl":
        return [parse(line, "json") for line in data.split(b"\n") if line.strip()]
    if form == "text":
        return text.removesuffix("\n").split("\n")
    if form == "ini":
        (parser := _ini_parser()).read_string(text)
        return {name: {key: typed(value) for key, value in parser.items(name)} for name in parser.sections()}
    return records([list(map(typed, row)) for row in _rows(text.rstrip("\r\n"), form)])


def _ini_parser() -> configparser.ConfigParser:
    """Return a parser that keeps names and values as they are written, and takes [DEFAULT] for any other section."""
    parser = configparser.ConfigParser(interpolation=None, default_section="\0")
    parser.optionxform = str  # type: ignore[assignment]
    return parser


def records(rows: list[list[Any]]) -> list[Any]:
    """Return a table's rows as dicts if its first row is a header, and otherwise as they are."""
    header = rows[0] if rows else []
    is_header = header and all(type(title) is str for title in header) and len(set(header)) == len(header)
    if not is_header or any(len(row) != len(header) for row in rows):
        return rows
    return [dict(zip(header, row, strict=True)) for row in rows[1:]]


def _delimiter(text: str, form: str) -> str:
    first = text.partition("\n")[0]
    return "\t" if form == "tsv" else ";" if first.count(";") > first.count(",") else ","


def _rows(text: str, form: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=_delimiter(text, form)))
    except csv.Error as error:
        raise ValueError(str(error)) from None


def serialize(document: Any, form: str, was: bytes, restyled: Sequence[str] = ()) -> bytes:
    """Return a document's bytes in the style of `was`, apart from the aspects in `restyled`."""
    text = was.decode()
    mark, text = (BOM, text[1:]) if text.startswith(BOM) else ("", text)
    is_crlf = text.partition("\n")[0].endswith("\r") != ("line ends" in restyled)
    line_end = "\r\n" if is_crlf and form != "text" else "\n"
    if form == "text":
        lines = "\n".join(str(line or "") for line in document)
        if "padding" in restyled and TABLE_RULE.search(lines):
            lines = re.sub(r"(?m)^\|.*", lambda row: re.sub(r"(?<=[^\\])\|", "  |", row[0]), lines)
    elif form in ("json", "jsonl"):
        lines = _json_text(document, form, text, restyled).replace("\n", line_end)
    elif form == "ini":
        (parser := _ini_parser()).read_dict(document)
        parser.write(file := io.StringIO(newline=line_end), (" = " in text) != ("spacing" in restyled))
        lines = file.getvalue().rstrip()
    else:
        lines = _table_text(document, form, text, line_end, restyled)
    ends = int(text.endswith("\n")) if form == "text" else text[len(text.rstrip("\r\n")) :].count("\n")
    return (mark + lines + (line_end * ends if lines else "")).encode(errors="backslashreplace")


def _table_text(rows: list[Any], form: str, was: str, line_end: str, restyled: Sequence[str]) -> str:
    old = _rows(was, form)
    if any(isinstance(row, dict) for row in rows):
        rows = [list(rows[0]), *(list(row.values()) for row in rows)]
    elif not rows and records([list(map(typed, row)) for row in old[:1]]) == []:
        rows = old[:1]
    table, is_quoted = io.StringIO(), was.startswith('"') != ("quoting" in restyled)
    delimiter = _delimiter(was, form)
    writer = csv.writer(
        table, delimiter=delimiter, lineterminator=line_end, quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL
    )
    writer.writerows(rows)
    return table.getvalue().removesuffix(line_end)


def _json_text(document: Any, form: str, was: str, restyled: Sequence[str]) -> str:
    bare = STRING.sub('""', was)
    gap = " " if ": " in bare or ", " in bare else ""
    indented = re.match(r"\s*[{\[]\r?\n([ \t]*)", bare) if form == "json" else None
    indent = indented[1] if indented else None
    if "spacing" in restyled:
        gap, indent = ("", None) if indented or (gap and form == "jsonl") else (" ", "  " if form == "json" else None)
    escaped = (was.isascii() and "\x7f" not in was) != ("escapes" in restyled)  # `json` escapes DEL too.

    def text_of(value: Any, margin: str) -> str:
        inner = margin + (indent or "")
        if isinstance(value, dict) and value:
            ends, items = "{}", [f"{text_of(key, '')}:{gap}{text_of(item, inner)}" for key, item in value.items()]
        elif isinstance(value, list) and value:
            ends, items = "[]", [text_of(item, inner) for item in value]
        else:
            return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=escaped)
        if indent is None:
            return ends[0] + f",{gap}".join(items) + ends[1]
        return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{margin}{ends[1]}"

    return "\n".join(text_of(value, "") for value in ([document] if form == "json" else document))
