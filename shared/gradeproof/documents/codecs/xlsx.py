"""The codec of Excel workbooks. A document maps each sheet to its rows as dicts or, with no header, to its cells.

A formula's value is the one stored with it. A changed cell loses its formula, so that no recalculation can repair it.
"""

import io
import zipfile
from typing import Any
from xml.etree import ElementTree

import openpyxl
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel

from gradeproof.documents.codecs.plain import records
from gradeproof.documents.codecs.scalars import unwrapped, wrapped

LARGEST_UNPACKED, MOST_CELLS = 16 << 20, 200_000
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
Cells = dict[tuple[int, int], Any]


def parse(data: bytes) -> dict[str, Any]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > LARGEST_UNPACKED:
            raise ValueError("it is too large")
    sheets = openpyxl.load_workbook(io.BytesIO(data), data_only=True).worksheets
    if sum(sheet.max_row * sheet.max_column for sheet in sheets) > MOST_CELLS:
        raise ValueError("it has too many cells")
    return {sheet.title: _sheet(wrapped(list(sheet.values))) for sheet in sheets}


def _sheet(rows: list[list[Any]]) -> Any:
    if (table := records(rows)) and isinstance(table[0], dict):
        return table
    cells = ((f"{get_column_letter(x)}{y}", cell) for y, row in enumerate(rows, 1) for x, cell in enumerate(row, 1))
    return {name: cell for name, cell in cells if cell is not None}


def _cells(sheet: Any, old: Any) -> Cells:
    if isinstance(sheet, dict):
        return {coordinate_to_tuple(name): cell for name, cell in sheet.items()}
    rows = [list((sheet or old)[0]), *(row.values() for row in sheet)]
    return {(y, x): cell for y, row in enumerate(rows, 1) for x, cell in enumerate(row, 1)}


def serialize(document: dict[str, Any], was: bytes) -> bytes:
    book, stored = openpyxl.load_workbook(io.BytesIO(was)), {}
    for title, old in parse(was).items():
        if title not in document:
            del book[title]
            continue
        before, after = _cells(old, old), _cells(document[title], old)
        for row, column in before.keys() | after.keys():
            if repr(unwrapped(before.get((row, column)))) != repr(new := unwrapped(after.get((row, column)))):
                book[title].cell(row, column).value = new
        stored[title] = after
    book.save(saved := io.BytesIO())
    sheets = {f"xl/worksheets/sheet{n}.xml": stored[sheet.title] for n, sheet in enumerate(book.worksheets, 1)}
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(result := io.BytesIO(), "w") as target:
        for name in source.namelist():
            part = source.read(name)
            if name == "docProps/core.xml":  # It has the time of saving, which would defeat the cache.
                part = _part(was, name) or part
            part = _with_values(part, sheets[name]) if name in sheets and b"<f" in part else part
            target.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return result.getvalue()


def _part(workbook: bytes, name: str) -> bytes | None:
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return archive.read(name) if name in archive.namelist() else None


def _with_values(sheet: bytes, cells: Cells) -> bytes:
    """Put back the stored value of each formula. openpyxl drops them, and a grader may read nothing else."""
    root = ElementTree.fromstring(sheet)
    for cell in root.iterfind(f".//{{{MAIN}}}c[{{{MAIN}}}f]"):
        value, slot = cells.get(coordinate_to_tuple(cell.attrib["r"])), cell.find(f"{{{MAIN}}}v")
        if value is None or slot is None:
            continue
        if isinstance(value, bool):
            cell.attrib["t"], slot.text = "b", str(int(value))
        elif isinstance(value, str):
            cell.attrib["t"], slot.text = "str" if type(value) is str else "n", value
        else:
            cell.attrib["t"], slot.text = "n", str(to_excel(value))  # type: ignore[no-untyped-call]
    ElementTree.register_namespace("", MAIN)
    result: bytes = ElementTree.tostring(root, encoding="utf-8")
    return result
