"""Converts each column to its type, and assembles the columns and their issues into a `ReadResult`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.errors import InputError
from bayes_core.formatting import truncate_text
from bayes_core.io.cell_grid import Grid, RowSelection, map_in_threads
from bayes_core.io.file_bytes import build_empty_file_error
from bayes_core.io.formats.declared_types import interpret_column
from bayes_core.io.formats.stored_columns import StoredTable
from bayes_core.io.layout.table_detection import Layout
from bayes_core.io.read_issues import ALL_ROWS_EXCLUDED_MESSAGE, ReadIssue
from bayes_core.io.read_report import ReadReport, ReadResult, encode_line_runs
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.io.row_excerpts import build_excerpt
from bayes_core.io.types.number_parsing import Dialect
from bayes_core.io.types.type_inference import TypedColumn, convert_column
from bayes_core.io.types.type_overrides import retype_column
from bayes_core.io.unicode_normalization import normalize_text
from bayes_core.io.unresolved_issues import attach_unresolved_issues

_MIN_PARALLEL_ROWS = 20_000


def build_result_from_grid(
    grid: Grid, layout: Layout, options: ReadingOptions, issues: list[ReadIssue]
) -> ReadResult:
    """Build the typed table that `layout` locates in `grid`.

    `issues` are those found while decoding the file, and come first in the report.
    """
    header = layout.header
    lines = layout.rows + 1
    selection = RowSelection(layout.rows)
    raw_names = [header.names[j] if header.rows else f"V{i}" for i, j in enumerate(layout.columns, 1)]
    names, name_issues = _deduplicate_names(raw_names)
    excerpt = build_excerpt(grid, layout, names)
    first_rows = RowSelection(layout.rows[:1000])
    dialect = Dialect.from_columns(
        [grid.columns[j].select_rows(first_rows) for j in layout.columns], grid.separator
    )

    def read_column(name_and_index: tuple[str, int]) -> TypedColumn:
        name, j = name_and_index
        return convert_column(
            name, grid.columns[j].select_rows(selection), lines, options.get_column_options(name), dialect
        )

    named_indices = list(zip(names, layout.columns, strict=True))
    map_columns = map_in_threads if len(lines) > _MIN_PARALLEL_ROWS else map
    columns = dict(zip(names, map_columns(read_column, named_indices), strict=True))
    row_names = None
    is_unnamed = not raw_names[0] and len(names) > 1 and names[0] not in options.columns
    if is_unnamed and _are_row_names(columns[names[0]].values):
        row_names = pd.Index(columns.pop(names[0]).values)
        name_issues.append(ReadIssue(kind="row names"))
    descriptions = {name: header.get_description(j) for name, j in named_indices if header.rows}
    effective_options = options.replace(header=[row.index + 1 for row in header.rows][:20])
    issues = [*issues, *layout.issues, *name_issues]
    return replace(
        _assemble_result(columns, row_names, lines, effective_options, issues, descriptions), excerpt=excerpt
    )


def build_result_from_stored(stored_table: StoredTable, options: ReadingOptions) -> ReadResult:
    """Build the table of a file format that stores column types, with `options` applied."""
    row_counts = {len(column.values) for column in stored_table.columns}
    if not stored_table.columns and stored_table.issues:
        raise InputError(f"No column of the file can be read. {stored_table.issues[-1]}")
    if len(row_counts) > 1:
        raise InputError(
            f"The file's columns differ in length, from {min(row_counts):,} to {max(row_counts):,} rows. "
            "Save it again, or as CSV."
        )
    if not (row_count := max(row_counts, default=0)):
        raise build_empty_file_error()
    lines = np.arange(1, row_count + 1)
    issues = list(stored_table.issues)
    if dropped_lines := [line for line in sorted(set(options.drop)) if line <= row_count]:
        lines = np.setdiff1d(lines, dropped_lines)
        issues.append(ReadIssue.from_lines("dropped", dropped_lines))
    if not len(lines):
        raise InputError(ALL_ROWS_EXCLUDED_MESSAGE)
    names, name_issues = _deduplicate_names([column.name for column in stored_table.columns])
    stored_columns = dict(zip(names, stored_table.columns, strict=True))
    columns = {
        name: interpret_column(name, column, lines, options.get_column_options(name))
        for name, column in stored_columns.items()
    }
    descriptions = {name: column.description for name, column in stored_columns.items()}
    row_names = None if stored_table.row_names is None else stored_table.row_names[lines - 1]
    return _assemble_result(columns, row_names, lines, options, [*issues, *name_issues], descriptions)


def reapply_options(result: ReadResult, options: ReadingOptions) -> ReadResult:
    """Apply further `options` to a table whose file is unavailable. Excluded rows stay excluded."""
    table, report = result.table, result.report
    previous_options = report.used
    lines = report.get_line_numbers(len(table))
    options = options.replace(columns=previous_options.columns | options.columns)
    resolved_lines = {*options.drop, *options.keep}
    issues = [
        issue
        for issue in report.findings
        if issue.column or not (issue.is_unresolved and resolved_lines.issuperset(issue.lines))
    ]
    if (is_dropped := np.isin(lines, options.drop)).all():
        raise InputError(ALL_ROWS_EXCLUDED_MESSAGE)
    if is_dropped.any():
        issues.append(ReadIssue.from_lines("dropped", lines[is_dropped]))
    table, lines = table[~is_dropped].reset_index(drop=True), lines[~is_dropped]
    table.attrs = {}
    unresolved_columns = {issue.column for issue in report.questions}
    columns = {}
    for name in map(str, table.columns):
        columns[name] = TypedColumn(table[name], [])
        column_options = options.get_column_options(name)
        has_new_options = column_options != previous_options.get_column_options(name)
        is_unresolved = name in unresolved_columns
        if has_new_options or (is_unresolved and is_dropped.any()):
            columns[name] = retype_column(
                name, table[name], lines, column_options, keep_type=not is_unresolved
            )
            issues = [
                issue
                for issue in issues
                if issue.column != name or issue.kind in ("missing", "recoded", "unit")
            ]
    effective_options = previous_options.replace(
        **{name: getattr(options, name) for name in ("drop", "keep", "columns", "missing")}
    )
    return _assemble_result(columns, None, lines, effective_options, issues, report.descriptions)


def _assemble_result(
    columns: dict[str, TypedColumn],
    row_names: pd.Index | None,
    lines: Array,
    effective_options: ReadingOptions,
    issues: list[ReadIssue],
    descriptions: Mapping[str, str],
) -> ReadResult:
    table = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    if row_names is not None:
        table.index = row_names
    report = ReadReport(
        used=effective_options,
        findings=(*issues, *(issue for column in columns.values() for issue in column.issues)),
        descriptions={
            name: truncate_text(text, 1000) for name, text in descriptions.items() if text and name in columns
        },
        runs=encode_line_runs(lines),
    )
    attach_unresolved_issues(table, report)
    return ReadResult(table, report)


def _deduplicate_names(raw_names: list[str]) -> tuple[list[str], list[ReadIssue]]:
    """Return unique, non-empty, NFC-normalized column names, and an issue for each renamed duplicate."""
    names: dict[str, None] = {}
    issues = []
    for column_number, name in enumerate(map(normalize_text, raw_names), 1):
        unique_name = truncate_text(name, 900) or f"column {column_number}"
        while unique_name in names:
            unique_name = f"{unique_name} ({column_number})"
        if unique_name != name and name in names:
            issues.append(ReadIssue(kind="renamed", column=unique_name, cells=(name,)))
        names[unique_name] = None
    return list(names), issues


def _are_row_names(column: pd.Series) -> bool:
    is_integral = column.dtype != float or bool(np.all(column == np.floor(column)))
    return is_integral and column.dtype.kind != "M" and column.is_unique
