"""Wraps Arrow's CSV parser to produce a grid, even from rows of different widths."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bayes_core.io.cell_grid import Grid, RawColumn, RowSelection
from bayes_core.io.file_bytes import validate_size
from bayes_core.io.reading_options import DecimalMark
from bayes_core.io.table_keywords import MISSING_TOKENS

_QUOTED_PATTERN = r'"(?:[^"\\\r\n]|\\.)*"'


def parse_text_grid(text: bytes, separator: str, width: int) -> Grid:
    """Parse `text` as a grid of strings, in which most rows have `width` cells.

    Arrow requires rows of equal width, so the rows of each other width are parsed separately and then
    merged back in file order.
    """
    rows_by_width = defaultdict(list)

    def defer_row(row: csv.InvalidRow) -> str:
        rows_by_width[row.actual_columns].append((row.number - 1, row.text))
        return "skip"

    tables = [
        _read_csv(_normalize_whitespace(text, separator), separator, width, _TEXT_CONVERT_OPTIONS, defer_row)
    ]
    widths = np.full(len(tables[0]) + sum(map(len, rows_by_width.values())), width)
    if not rows_by_width:
        return Grid([RawColumn(column) for column in tables[0].columns], widths, separator)

    validate_size(cell_count=len(widths) * max(rows_by_width), column_count=max(rows_by_width))
    row_indices = []
    for other_width, rows in rows_by_width.items():
        indices, texts = zip(*rows, strict=True)
        row_indices.append(np.array(indices))
        widths[row_indices[-1]] = other_width
        tables.append(
            _read_csv("\n".join([*texts, ""]).encode(), separator, other_width, _TEXT_CONVERT_OPTIONS)
        )
    file_order = RowSelection(np.argsort(np.concatenate([np.flatnonzero(widths == width), *row_indices])))
    combined = pa.concat_tables(tables, promote_options="default")
    return Grid([RawColumn(file_order.take(column)) for column in combined.columns], widths, separator)


def parse_numeric_grid(
    text: bytes, separator: str, width: int, types: Mapping[int, pa.DataType], decimal_mark: DecimalMark
) -> Grid | None:
    """Parse `text` as a grid, converting the columns in `types` directly to numbers.

    Return None if any row or cell needs `parse_text_grid` instead.
    """
    # Arrow would read 0x1F as an integer. The single-byte search is faster, so it comes first.
    if pa.int64() in types.values() and any(x in text and b"0" + x in text for x in (b"x", b"X")):
        return None
    convert_options = csv.ConvertOptions(
        column_types={str(j): data_type for j, data_type in types.items()},
        default_column_type=pa.string(),
        decimal_point=decimal_mark,
        null_values=MISSING_TOKENS,
        check_utf8=False,
    )
    try:
        table = _read_csv(_normalize_whitespace(text, separator), separator, width, convert_options)
    except pa.ArrowInvalid:
        return None
    null_text = pa.chunked_array([pa.nulls(len(table), pa.string())])
    columns = [
        RawColumn(null_text, column.to_numpy())
        if j in types
        else RawColumn(pc.if_else(pc.equal(column, ""), None, column))
        for j, column in enumerate(table.columns)
    ]
    # A row that holds only missing tokens would be indistinguishable from a blank line.
    if all(column.null_count or j not in types for j, column in enumerate(table.columns)):
        is_filled = np.zeros(len(table), dtype=bool)
        for column in columns:
            is_filled |= column.get_filled_mask()
            if is_filled.all():
                break
        else:
            return None
    return Grid(columns, np.full(len(table), width), separator)


_TEXT_CONVERT_OPTIONS = csv.ConvertOptions(
    default_column_type=pa.string(), null_values=[""], strings_can_be_null=True, check_utf8=False
)


def _read_csv(
    text: bytes,
    separator: str,
    width: int,
    convert_options: csv.ConvertOptions,
    invalid_row_handler: object = None,
) -> pa.Table:
    validate_size(column_count=width)
    # Arrow passes row numbers to `invalid_row_handler` only when it runs on one thread.
    read_options = csv.ReadOptions(
        column_names=list(map(str, range(width))), use_threads=False, block_size=len(text) + 1
    )
    parse_options = csv.ParseOptions(
        delimiter=separator or "\x1f",
        escape_char="\\" if separator == " " and b'\\"' in text else False,
        newlines_in_values=b'"' in text,
        ignore_empty_lines=False,
        invalid_row_handler=invalid_row_handler,
    )
    return csv.read_csv(pa.BufferReader(text or b"\n"), read_options, parse_options, convert_options)


def _normalize_whitespace(text: bytes, separator: str) -> bytes:
    """Remove the spaces that Arrow would parse as empty cells, or that precede an opening quote."""
    if separator == " " and _has_match(text, r"(?m)\t|  |^ |\r | \r| $"):
        text = _replace_regex(text, rf"((?:{_QUOTED_PATTERN}|[^ \t\r\n])+)[ \t]+", r"\1 ")
        return _replace_regex(text, r"[ \t]*([\r\n]|^|$)[ \t]*", r"\1")
    if separator.strip() and b'"' in text and _has_match(text, f'{re.escape(separator)} +"'):
        return _replace_regex(text, r' *("(?:[^"]|"")*")', r"\1")
    return text


def _has_match(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(text), pattern).as_py())


def _replace_regex(text: bytes, pattern: str, replacement: str) -> bytes:
    return bytes(pc.replace_substring_regex(pa.scalar(text), pattern, replacement).as_py())
