"""Reads a workbook's sheets as grids."""

import io
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.io.cell_grid import UNSAVED_FORMULA, Grid, RawColumn
from bayes_core.io.file_bytes import build_empty_file_error, translate_read_errors, validate_size
from bayes_core.io.formats import sheet_xml
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.types.number_notation import classify_cell

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ISO_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d?)M(\d\d?(?:\.\d+)?)S")
_EXCEL_EPOCH, _MIN_EXCEL_DATE = datetime(1899, 12, 31), datetime(1900, 3, 1)


def is_workbook(raw: bytes) -> bool:
    """Return whether `raw` starts with the signature of a zip archive or an xls file."""
    return raw.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


@dataclass(frozen=True)
class Sheet:
    """A sheet's cells, with the issues found while loading them."""

    name: str
    grid: Grid
    issues: list[ReadIssue]


class Workbook:
    """An xlsx, xls, xlsb or ods file, whose `sheet_names` lists hidden sheets last."""

    def __init__(self, raw: bytes) -> None:
        with translate_read_errors("workbook"):
            self._inspector = (
                sheet_xml.create_inspector(raw)
                if raw.startswith(_ZIP_SIGNATURE)
                else sheet_xml.WorkbookInspector()
            )
            try:
                self._workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw))
            except calamine.PasswordError:
                raise InputError("The workbook has a password. Save a copy without one.") from None
        sheets = [s for s in self._workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        self._hidden_sheets = [s.name for s in sheets if s.visible != calamine.SheetVisibleEnum.Visible]
        self.sheet_names = sorted((s.name for s in sheets), key=lambda name: name in self._hidden_sheets)
        self._cached_sheet: tuple[str, calamine.CalamineSheet, sheet_xml.SheetMetadata] | None = None

    def choose_default_sheet(self) -> str:
        """Return the name of the first visible sheet that resembles a table rather than a cover or notes.

        The fallback is the first non-empty sheet.
        """
        nonempty_sheets: list[str] = []
        for name in self.sheet_names:
            if nonempty_sheets and name in self._hidden_sheets:
                break
            head = self.read_head(name)
            if sum(len(row) > 1 and "number" in map(classify_cell, row) for row in head) > 2:
                return name
            if head:
                nonempty_sheets.append(name)
        if not nonempty_sheets:
            raise build_empty_file_error()
        return nonempty_sheets[0]

    def read_head(self, name: str) -> list[list[str]]:
        """Return the non-empty cells of each non-empty row among the sheet's first 100."""
        rows = islice(self._load_sheet(name)[0].to_python(nrows=100), 100)
        filled_rows = ([_format_cell(cell).strip() for cell in row if cell != ""] for row in rows)
        return [row for row in filled_rows if row]

    def read_sheet(self, name: str) -> Sheet:
        """Return the sheet called `name`, with merged cells filled down and unsaved formulas marked."""
        if name not in self.sheet_names:
            raise InputError(
                f"The workbook has no sheet {format_quoted_list([name])}. "
                f"Choose {format_quoted_list(self.sheet_names, conjunction='or')}."
            )
        loaded, metadata = self._load_sheet(name)
        rows = loaded.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        cells = _mark_unsaved_formulas(np.array(rows, dtype=object, ndmin=2), metadata.unsaved_formulas)
        merged_ranges = (
            metadata.merged_ranges if metadata.merged_ranges is not None else loaded.merged_cell_ranges
        )
        issues = []
        if merged_lines := _fill_merged_cells(cells, merged_ranges):
            issues.append(ReadIssue.from_lines("merged", merged_lines))
        if self._hidden_sheets and name not in self._hidden_sheets:
            issues.append(ReadIssue.from_lines("hidden sheet", [], self._hidden_sheets))
        columns = [_build_raw_column(column) for column in cells.T]
        validate_size(expanded_bytes=sum(column.text.nbytes - 5 * len(column) for column in columns))
        if not columns:
            raise build_empty_file_error()
        return Sheet(name, Grid(columns, np.full(len(cells), len(columns))), issues)

    def _load_sheet(self, name: str) -> tuple[calamine.CalamineSheet, sheet_xml.SheetMetadata]:
        if self._cached_sheet is None or self._cached_sheet[0] != name:
            with translate_read_errors("workbook"):
                metadata = self._inspector.get_sheet_metadata(name)
                try:
                    sheet = self._workbook.get_sheet_by_name(
                        name, load_merged_cells=metadata.merged_ranges is None
                    )
                except calamine.CalamineError as error:
                    if str(error).startswith("Cell limit"):
                        # This reports calamine's own limit with the usual message for too many cells.
                        validate_size(cell_count=limits.MAX_TABLE_CELLS + 1)
                    raise
            last_row, last_column = sheet.end or (0, 0)
            validate_size(cell_count=(last_row + 1) * (last_column + 1), column_count=last_column + 1)
            self._cached_sheet = name, sheet, metadata
        return self._cached_sheet[1:]


def _mark_unsaved_formulas(cells: Array, unsaved_formulas: list[sheet_xml.CellIndex]) -> Array:
    if not unsaved_formulas:
        return cells
    rows, columns = np.array(unsaved_formulas).T
    height, width = max(len(cells), rows.max() + 1), max(cells.shape[1], columns.max() + 1)
    validate_size(cell_count=height * width, column_count=width)
    padded = np.full((height, width), None)
    padded[: len(cells), : cells.shape[1]] = cells
    padded[rows, columns] = UNSAVED_FORMULA
    return padded


def _fill_merged_cells(cells: Array, merged_ranges: list[sheet_xml.MergedRange]) -> list[int]:
    """Copy each merged cell down the rows that it covers, and return the lines where the ranges start.

    A cell merged across columns is a title, a heading or a note, so it stays in its first column.
    """
    lines = set()
    for (top, left), (bottom, _) in merged_ranges:
        if bottom > top and top < len(cells) and left < cells.shape[1] and cells[top, left] is not None:
            cells[top : bottom + 1, left] = cells[top, left]
            lines.add(top + 1)
    return sorted(lines)


def _build_raw_column(values: Array) -> RawColumn:
    is_number = np.array([type(value) in (float, int) for value in values])
    numbers = np.where(is_number, values, np.nan).astype(float)
    hours = _find_hours(values, ~is_number)
    texts = np.full(len(values), None)
    texts[~is_number] = [
        None if value is None else _format_cell(value) or None for value in values[~is_number]
    ]
    return RawColumn(pa.chunked_array([pa.array(texts, pa.string())]), numbers, hours)


def _find_hours(values: Array, is_candidate: Array) -> Array | None:
    """Return durations and times of day in hours, with NaN for other cells, or None if there are none."""
    candidates = values[is_candidate]
    types = set(map(type, candidates))
    if not ({time, timedelta} & types or (str in types and any(map(_is_iso_duration, candidates[:100])))):
        return None
    hours = np.full(len(values), np.nan)
    hours[is_candidate] = list(map(_to_hours, candidates))
    return hours


def _is_iso_duration(value: Any) -> bool:
    """Return whether `value` is an ISO 8601 duration, calamine's form for 24 hours or more in ods files."""
    return isinstance(value, str) and bool(_ISO_DURATION.fullmatch(value))


def _to_hours(value: Any) -> float:
    if _is_iso_duration(value):
        sign, hours, minutes, seconds = _ISO_DURATION.findall(value)[0]
        total_hours = (3600 * int(hours) + 60 * int(minutes) + float(seconds)) / 3600
        return -total_hours if sign else total_hours
    if isinstance(value, time):
        value = datetime.combine(_EXCEL_EPOCH, value)
    elif type(value) is date:
        value = datetime.combine(value, time())
    # Under a format such as h:mm, calamine returns 30 hours as a datetime on 1 January 1900.
    if isinstance(value, datetime) and _EXCEL_EPOCH <= value < _MIN_EXCEL_DATE:
        value -= _EXCEL_EPOCH
    return value / timedelta(hours=1) if isinstance(value, timedelta) else np.nan


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
