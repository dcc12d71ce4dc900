"""Reads Excel workbooks, with numbers formatted as displayed."""

import contextlib
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
import python_calamine
from openpyxl.utils import escape, get_column_letter

from iarnn_keras.data.readers.table import Table, check_bytes
from iarnn_keras.errors import InputError

MAX_CELLS = 20_000_000
# A number format: text, digits, decimals, and more text. Text may be quoted, escaped or `[$€-407]`.
_LITERAL = r"""(?:"[^"]*"|\\.|\[[^\]]*\]|[_*].|[$€£¥% ()+-])*"""
_FORMAT = re.compile(rf"({_LITERAL})([#0,]*[#0])(?:\.(0+))?({_LITERAL})")
_FORMAT_SYNTAX = re.compile(r"""[_*].|\[\$|-[0-9A-F]+\]|\[[^\]]*\]|["\\\]]""")

Grid = dict[int, list[Any]]


def read_workbook(path: Path) -> list[Table]:
    """Returns a table for each visible sheet."""
    try:
        # openpyxl has number formats, and streams. calamine has merged cells, and `.xls`.
        grids = _read_formatted_cells(path) if zipfile.is_zipfile(path) else {}
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            visible = python_calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except InputError:
        raise
    except Exception as error:  # Each of the libraries, and their XML parsers, has its own types.
        raise InputError(f"{path}: not a workbook that can be opened ({error})") from error
    return [_build_table(path, sheet, grids.get(sheet.name)) for sheet in sheets]


def _build_table(path: Path, sheet: python_calamine.CalamineSheet, grid: Grid | None) -> Table:
    rows = dict(enumerate(sheet.to_python(skip_empty_area=False))) if grid is None else grid
    # A cell merged downwards, such as a question beside its candidates, belongs to each row.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in filter(None, map(rows.get, range(top + 1, bottom + 1))):
            row += [None] * (column + 1 - len(row))
            row[column : column + 1] = rows.get(top, [])[column : column + 1] or [None]
    return _create_table(path, sheet.name).with_rows((i + 1, row) for i, row in rows.items())


def _create_table(path: Path, sheet: str) -> Table:
    return Table(f"{path}, sheet {sheet!r}", "row")


def _read_formatted_cells(path: Path) -> dict[str, Grid]:
    with zipfile.ZipFile(path) as archive:
        check_bytes(path, sum(e.file_size for e in archive.infolist() if ".xml" in e.filename))
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with contextlib.closing(book):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {s.title: dict(_read_rows(s, _create_table(path, s.title))) for s in sheets}


def _read_rows(sheet: Any, table: Table) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Otherwise each row is padded to the width that the file claims.
    widest = (0, 0)
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        filled = [i for i, cell in enumerate(cells, start=1) if cell.value is not None]
        if not filled:
            continue
        width, row = widest = max(widest, (filled[-1], number))
        if width * number > MAX_CELLS:
            raise table.create_error(
                row,
                f"the cell {get_column_letter(width)}{row} takes the sheet past the limit of "
                f"{MAX_CELLS:,} cells. If it is a stray one, delete it",
            )
        yield number - 1, [_format_cell(cell) for cell in cells[: filled[-1]]]


def _format_cell(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return None if cell.data_type == "e" else escape.unescape(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if isinstance(value, datetime.time) and not value.second:
        return f"{value:%H:%M}"
    return _format_number(value, cell.number_format) if type(value) in (int, float) else value


def _format_number(value: float, number_format: str) -> str:
    """Applies a format for percentages, money, leading zeros or decimals."""
    if not (parts := _FORMAT.fullmatch(number_format.partition(";")[0])):
        return f"{value:.15g}"
    before, digits, decimals, after = parts.groups("")
    scale = 100 if "%" in re.sub(r'"[^"]*"|\\.', "", before + after) else 1
    width = digits.count("0") + (len(decimals) + 1 if decimals else 0)
    # A spreadsheet rounds a half up.
    grouping, sign = "," if "," in digits else "", "-" if value < 0 else ""
    number = f"{abs(value) * scale * (1 + 1e-15):0{width}{grouping}.{len(decimals)}f}"
    return sign + _FORMAT_SYNTAX.sub("", before) + number + _FORMAT_SYNTAX.sub("", after)
