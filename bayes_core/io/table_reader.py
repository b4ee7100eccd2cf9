"""Detects a file's format, and runs the steps that read it as a table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.io.cell_grid import Grid
from bayes_core.io.file_bytes import FileSource, decompress_file, read_bytes
from bayes_core.io.formats import r_data, workbooks
from bayes_core.io.formats.delimited_text import parse_delimited, transcode_to_utf8
from bayes_core.io.formats.parquet import read_parquet
from bayes_core.io.formats.readstat_files import read_readstat_file
from bayes_core.io.layout.table_detection import find_layout
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.read_report import ReadReport, ReadResult
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.io.row_excerpts import build_error_excerpt
from bayes_core.io.table_assembly import build_result_from_grid, build_result_from_stored
from bayes_core.io.table_overview import TableOverview
from bayes_core.io.unicode_normalization import normalize_options


def read_table(
    source: FileSource,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | Sequence[int] | None = None,
    drop: Iterable[int] = (),
    keep: Iterable[int] = (),
    decimal: str | Mapping[str, str] | None = None,
    day_first: bool | None = None,
    missing: Collection[str | float] | str | float = (),
    text: Collection[str] = (),
    columns: Mapping[str, Mapping[str, Any]] | None = None,
) -> pd.DataFrame:
    """Read a table from delimited text, a workbook, Parquet, or an SPSS, Stata, SAS or R file.

    The format is detected from the content, and so is each option that is None. Line numbers start at 1,
    as in a spreadsheet.

    Parameters
    ----------
    source : path, bytes or open file
        The file, which may be compressed with gzip, bzip2 or xz.
    sheet : str, optional
        The workbook's sheet or the rda file's table. By default it is the first of `sheet_names`.
    encoding : str, optional
        The name of any text encoding that Python supports.
    separator : str, optional
        The character between cells. " " means any run of spaces and tabs, and "" a single column.
    header : int or sequence of int, optional
        The line that names the columns, followed by any lines that describe them. An empty sequence
        means that there is no header.
    drop : iterable of int, optional
        The lines to exclude.
    keep : iterable of int, optional
        The lines to read as data, even if they resemble a note, a summary or a header.
    decimal : {".", ","} or dict, optional
        The decimal mark of every column, or a dict of decimal marks by column name.
    day_first : bool, optional
        Whether the day precedes the month in dates such as 01/02/2026.
    missing : str, float or collection of them, optional
        Additional codes for a missing value, in every column.
    text : collection of str, optional
        The names of the columns to keep as text.
    columns : dict, optional
        A mapping from a column's name to a dict of `ColumnOptions` fields.

    Returns
    -------
    pandas.DataFrame
        The table. Columns of delimited text and workbooks become floats, datetimes or text; other
        formats keep their types. ``attrs["notes"]`` lists what was excluded or converted, and
        ``attrs["descriptions"]`` holds any further header rows or variable labels. An ambiguous column
        stays text, and `Regression` raises its error if a formula uses it.

    Raises
    ------
    DoubtfulRowError
        If a row may be a summary or another header. List its line in `keep` or `drop`.
    InputError
        If the file is unreadable, empty or too large, an option is invalid, or `columns` names a
        column that the table does not have.
    """
    options = ReadingOptions().replace(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header=[header] if isinstance(header, int) else header,
        drop=drop,
        keep=keep,
        decimal=None if isinstance(decimal, Mapping) else decimal,
        day_first=day_first,
        missing=missing,
        columns=columns or {},
    )
    if isinstance(decimal, Mapping):
        for name, mark in decimal.items():
            options = options.with_column(name, decimal=mark)
    text_columns = [text] if isinstance(text, str) else text
    for name in text_columns:
        options = options.with_column(name, type="text")

    result = read_file_content(read_bytes(source, limits.MAX_FILE_BYTES), options)
    table, report = result.table, result.report
    if row_issues := [issue for issue in report.questions if not issue.column]:
        raise row_issues[0].to_error()
    if unknown_columns := [name for name in columns or {} if name not in table]:
        raise InputError(
            f"The table has no column {format_quoted_list(unknown_columns)}. "
            f"It has {format_quoted_list(table.columns)}."
        )
    table.attrs |= {"notes": report.notes, "descriptions": dict(report.descriptions)}
    return table


def sheet_names(source: FileSource) -> list[str]:
    """Return the names of a workbook's non-empty sheets, or of an rda file's tables.

    Parameters
    ----------
    source : path, bytes or open file
        The file.

    Returns
    -------
    list of str
        The names, starting with the one that `read_table` reads by default. The list is empty for
        any other file format.

    Raises
    ------
    InputError
        If the file is unreadable or too large, or is an R file without a table.
    """
    raw = decompress_file(read_bytes(source, limits.MAX_FILE_BYTES))
    if r_data.is_r_data(raw):
        return [name for name in r_data.RFile(raw, None).table_names if name]
    if not workbooks.is_workbook(raw):
        return []
    workbook = workbooks.Workbook(raw)
    nonempty_sheets = [name for name in workbook.sheet_names if workbook.read_head(name)]
    return list(dict.fromkeys([workbook.choose_default_sheet(), *nonempty_sheets])) if nonempty_sheets else []


def read_file_content(raw: bytes, options: ReadingOptions) -> ReadResult:
    """Read `raw` as a table. Unresolved issues are not raised, but listed in `report.questions`."""
    raw = decompress_file(raw)
    options = normalize_options(options)
    if r_data.is_r_data(raw):
        file = r_data.RFile(raw, options.encoding)
        name = options.sheet or file.table_names[0]
        result = build_result_from_stored(file.read_table(name), options.replace(sheet=name or None))
        return replace(result, sheets=tuple(filter(None, file.table_names)))
    if stored_table := read_parquet(raw) or read_readstat_file(raw, options.encoding):
        return build_result_from_stored(stored_table, options)
    if workbooks.is_workbook(raw):
        workbook = workbooks.Workbook(raw)
        sheet = workbook.read_sheet(options.sheet or workbook.choose_default_sheet())
        layout = find_layout(sheet.grid, options)
        result = build_result_from_grid(sheet.grid, layout, options.replace(sheet=sheet.name), sheet.issues)
        return replace(result, sheets=tuple(workbook.sheet_names))
    return _read_delimited(raw, options)


def preview_file(raw: bytes, options: ReadingOptions, line: int | None, is_hidden: bool) -> TableOverview:
    """Return an overview of a file that `read_file_content` rejects: its sheets and rows near `line`."""
    return TableOverview.from_result(
        _read_partial_result(raw, options, line), options, has_file=True, is_hidden=is_hidden
    )


def _read_partial_result(raw: bytes, options: ReadingOptions, line: int | None) -> ReadResult:
    result = ReadResult(pd.DataFrame(), ReadReport(used=options))
    with suppress(InputError):
        raw = decompress_file(raw)
        if r_data.is_r_data(raw):
            return replace(
                result, sheets=tuple(filter(None, r_data.RFile(raw, options.encoding).table_names))
            )
        if workbooks.is_workbook(raw):
            workbook = workbooks.Workbook(raw)
            result = replace(result, sheets=tuple(workbook.sheet_names))
            sheet = workbook.read_sheet(options.sheet or workbook.choose_default_sheet())
            grid = sheet.grid
            effective_options = options.replace(sheet=sheet.name)
        else:
            text, encoding = transcode_to_utf8(raw, options.encoding)
            grid = parse_delimited(text, options.separator)
            effective_options = options.replace(encoding=encoding, separator=grid.separator)
        result = replace(
            result, report=ReadReport(used=effective_options), excerpt=build_error_excerpt(grid, line)
        )
    return result


def _read_delimited(raw: bytes, options: ReadingOptions) -> ReadResult:
    """Read delimited text, parsing it again if any column was wrongly parsed as numbers."""
    text, encoding = transcode_to_utf8(raw, options.encoding)
    is_encoding_assumed = not options.encoding and not encoding.startswith("utf")
    issues = [ReadIssue(kind="encoding", cells=(encoding,))] if is_encoding_assumed else []
    text_columns: set[int] = set()
    while True:
        grid = parse_delimited(text, options.separator, text_columns)
        layout = find_layout(grid, options)
        result = build_result_from_grid(
            grid, layout, options.replace(encoding=encoding, separator=grid.separator), issues
        )
        if not (mistyped := _find_mistyped_columns(grid, result)):
            return result
        text_columns |= mistyped
        del grid, layout, result


def _find_mistyped_columns(grid: Grid, result: ReadResult) -> set[int]:
    """Return the indices of columns parsed as numbers that are non-numeric, recoded or use another mark."""
    report = result.report
    names = result.excerpt.column_names if result.excerpt else []
    comma_columns = {issue.column for issue in report.findings if issue.kind == "decimal comma"}
    return {
        j
        for j, name in enumerate(names)
        if name in result.table
        and grid.columns[j].numbers is not None
        and (
            result.table.dtypes[name].kind != "f"
            or report.used.get_column_options(name).recode
            or (name in comma_columns and grid.assumed_decimal_mark == ".")
        )
    }
