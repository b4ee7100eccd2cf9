"""Parses delimited text to a grid in chunks, so that a large file is never held in memory twice."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from bayes_core import limits
from bayes_core.errors import InputError, build_line_error
from bayes_core.io.cell_grid import Grid, RawColumn, map_in_threads
from bayes_core.io.file_bytes import build_empty_file_error, validate_size
from bayes_core.io.formats.arrow_csv import parse_numeric_grid, parse_text_grid
from bayes_core.io.formats.separator_detection import detect_separator, detect_width
from bayes_core.io.reading_options import DecimalMark
from bayes_core.io.table_keywords import MISSING_TOKENS
from bayes_core.io.types.number_notation import detect_decimal_mark

_HEAD_BYTES, _HEAD_LINES = 300_000, 100
# The first and last chunks are small and are parsed as text, because they hold headers and summary rows.
_CHUNK_BYTES, _EDGE_CHUNK_BYTES = 2_000_000, 100_000
# Each chunk has an overhead per column, so a table with this many columns or more gets larger chunks.
_WIDE_TABLE_COLUMNS = 50


def transcode_to_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return `raw` as UTF-8 for Arrow, and its original encoding, detected if `encoding` is None."""
    if encoding:
        return raw.decode(encoding, errors="replace").encode(errors="replace"), encoding
    if raw.isascii():
        return raw, "utf-8"
    from bs4 import UnicodeDammit  # The import is slow, and most sessions never need it.

    detected = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"])
    encoding = detected.original_encoding or "utf-8"
    is_unchanged = encoding == "utf-8" and not detected.contains_replacement_characters
    return raw if is_unchanged else (detected.unicode_markup or "").encode(), encoding


def parse_delimited(text: bytes, separator: str | None, text_columns: Collection[int] = ()) -> Grid:
    """Parse UTF-8 `text` as a grid, detecting `separator` if it is None.

    In all chunks but the first and the last, columns of plain numbers are parsed directly as numbers,
    unless their index is in `text_columns`.
    """
    text = text.rstrip(b"\x1a")
    head = _extract_head(text)
    separator = detect_separator(head) if separator is None else separator
    width = detect_width(head, separator)
    line_ending = b"\n" if b"\n" in head else b"\r"
    chunks, line_count = _split_into_chunks(text, line_ending, scale=1 + width // _WIDE_TABLE_COLUMNS)
    validate_size(cell_count=width * line_count)

    first_grid = parse_text_grid(text[chunks[0]], separator, width)
    types, decimal_mark = (
        _detect_numeric_columns(first_grid, width, text_columns) if len(chunks) > 2 else ({}, None)
    )

    def parse_chunk(chunk: slice) -> Grid:
        if (
            decimal_mark
            and chunk is not chunks[-1]
            and (numeric_grid := parse_numeric_grid(text[chunk], separator, width, types, decimal_mark))
        ):
            return numeric_grid
        return parse_text_grid(text[chunk], separator, width)

    grids = chain([first_grid], map_in_threads(parse_chunk, chunks[1:]))
    grid = _concatenate_grids(_validate_closed_quotes(grids, text, chunks), line_count, types)
    return replace(grid, separator=separator, assumed_decimal_mark=decimal_mark)


def _extract_head(text: bytes) -> bytes:
    """Return the first non-blank lines, or raise InputError if `text` cannot be a table."""
    prefix = text[:_HEAD_BYTES].removeprefix("\ufeff".encode())
    if control_match := re.search(rb"[\x00-\x08\x0e-\x19]", prefix):
        raise build_line_error(
            prefix.count(b"\n", 0, control_match.start()) + 1,
            "has control characters, as a binary file does. Save the table as CSV or xlsx, "
            "or choose its encoding.",
        )
    if re.match(rb"\s*(<[!?a-zA-Z].*>|\[\s*\{|\{\s*\")", prefix[:1000]):
        raise InputError("This is a web page, XML or JSON, and not a table. Save it as CSV or xlsx.")
    if not prefix.strip():
        raise build_empty_file_error()
    size = _HEAD_BYTES if prefix.count(b"\n") > 10 else limits.MAX_LINE_BYTES
    lines = text[:size].removeprefix("\ufeff".encode()).splitlines(keepends=True)
    if len(text) > size and not (lines := lines[:-1]):
        raise _build_long_line_error(1)
    return b"".join([line for line in lines if line.strip()][:_HEAD_LINES])


def _split_into_chunks(text: bytes, line_ending: bytes, scale: int) -> tuple[list[slice], int]:
    """Return slices of whole rows, and an upper bound on the row count.

    The first and last slices are short. `scale` multiplies the chunk sizes.
    """
    chunks: list[slice] = []
    start = line_count = 0
    middle_size = _CHUNK_BYTES * min(scale, 10)
    edge_size = _EDGE_CHUNK_BYTES * scale
    while start < len(text):
        remaining = len(text) - start
        size = min(middle_size, remaining - edge_size) if chunks and remaining > 2 * edge_size else edge_size
        stop = _find_row_end(text, start, start + size, line_ending)
        if stop - start > size + limits.MAX_LINE_BYTES:
            raise _build_long_line_error(line_count + text.count(line_ending, start, start + size) + 1)
        chunks.append(slice(start, stop))
        line_count += _count_byte(text, line_ending, chunks[-1])
        start = stop
    if not text.endswith(line_ending):
        line_count += 1
    return chunks, line_count


def _find_row_end(text: bytes, start: int, offset: int, line_ending: bytes) -> int:
    """Return the offset just past the first line ending from `offset` on that is outside quotes."""
    first_stop = stop = text.find(line_ending, offset) + 1 or len(text)
    quote_count = _count_byte(text, b'"', slice(start, stop)) if text.find(b'"', start, stop) >= 0 else 0
    while quote_count % 2 and stop < len(text):
        next_stop = text.find(line_ending, stop) + 1 or len(text)
        quote_count += text.count(b'"', stop, next_stop)
        stop = next_stop
        if stop - first_stop > _HEAD_BYTES:
            return first_stop  # No cell is that long, so the unmatched quote is a literal, as in 12".
    return stop


def _count_byte(text: bytes, byte: bytes, chunk: slice) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8)[chunk] == ord(byte)))


def _detect_numeric_columns(
    first_grid: Grid, width: int, text_columns: Collection[int]
) -> tuple[dict[int, pa.DataType], DecimalMark | None]:
    """Return the types of the columns that end `first_grid` with plain numbers, and their decimal mark."""
    samples = {}
    for j in set(range(width)).difference(text_columns):
        cells = [
            cell
            for cell in first_grid.columns[j].text[-50:].to_pylist()
            if cell and cell not in MISSING_TOKENS
        ]
        if cells and all(re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", cell) for cell in cells):
            samples[j] = cells
    detected_marks = {j: detect_decimal_mark(cells) for j, cells in samples.items()}
    decimal_mark: DecimalMark = "," if "," in detected_marks.values() else "."
    types = {}
    for j, cells in samples.items():
        if detected_marks[j] == decimal_mark or (
            first_grid.separator == "," and decimal_mark == "." and all("." in cell for cell in cells)
        ):
            types[j] = pa.float64()
        elif all(cell.lstrip("-").isdigit() for cell in cells):
            types[j] = pa.int64()  # A later 1.250 then fails to parse, instead of being read as 1.25.
    return types, decimal_mark if types else None


def _validate_closed_quotes(grids: Iterable[Grid], text: bytes, chunks: list[slice]) -> Iterator[Grid]:
    """Yield `grids`, raising InputError if an unclosed quote put the rest of a chunk in its last cell."""
    line_count = 0
    for grid, chunk in zip(grids, chunks, strict=True):
        line_count += len(grid)
        last_cell = (grid.columns[grid.widths[-1] - 1].text[-1].as_py() or "").rstrip("\r\n").encode()
        tail = text[max(chunk.stop - 2 * len(last_cell) - 100, 0) : chunk.stop].rstrip(b"\r\n")
        if last_cell and tail.endswith(b'"' + last_cell.replace(b'"', b'""')):
            raise build_line_error(line_count, "opens a quote that is never closed. Correct that line.")
        yield grid


def _concatenate_grids(grids: Iterable[Grid], max_rows: int, numeric_columns: Collection[int]) -> Grid:
    """Concatenate `grids`, copying each one's numbers to preallocated buffers so that it can be freed."""
    buffers = {j: np.frombuffer(pa.allocate_buffer(8 * max_rows)) for j in numeric_columns}
    texts: list[list[pa.ChunkedArray]] = []
    widths = []
    row_count = 0
    for grid in grids:
        if row_count + len(grid) > max_rows and buffers:
            raise InputError("The file's lines end in different ways. Save it again from one program.")
        for j, buffer in buffers.items():
            chunk_numbers = grid.columns[j].numbers
            buffer[row_count : row_count + len(grid)] = np.nan if chunk_numbers is None else chunk_numbers
        row_count += len(grid)
        texts.append([column.text for column in grid.columns])
        widths.append(grid.widths)
        validate_size(cell_count=row_count * len(grid.columns))

    def build_column(j: int) -> RawColumn:
        parts = (
            columns[j].chunks if j < len(columns) else [pa.nulls(len(columns[0]), pa.string())]
            for columns in texts
        )
        text = pa.chunked_array(chain.from_iterable(parts), pa.string())
        return RawColumn(text, buffers[j][:row_count] if j in buffers else None)

    column_count = max(map(len, texts))
    validate_size(cell_count=row_count * column_count)
    return Grid(list(map(build_column, range(column_count))), np.concatenate(widths, dtype=np.int16))


def _build_long_line_error(line: int) -> InputError:
    return build_line_error(
        line, f"is past the limit of {limits.MAX_LINE_BYTES:,} bytes. Is the file a table?"
    )
