"""Detects the separator and the column count of delimited text from its first lines."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from bayes_core.errors import InputError
from bayes_core.io.formats.arrow_csv import parse_text_grid
from bayes_core.io.types.number_notation import classify_cell

# The separators are in order of preference. The empty string means a single column.
SEPARATORS = ("\t", ";", "|", ",", " ", "")
_MAX_SAMPLED_COLUMNS = 30


def detect_separator(head: bytes) -> str:
    """Return the separator with the highest score for the lines in `head`."""
    candidates = [separator for separator in SEPARATORS if separator.encode() in head]
    return max(candidates, key=lambda separator: _score_separator(head, separator))


def detect_width(head: bytes, separator: str) -> int:
    """Return the most common number of cells per row in `head`."""
    return _find_modal_width(_parse_head_rows(head, separator), separator)


def _parse_head_rows(head: bytes, separator: str) -> list[list[str]]:
    """Return the non-blank rows of `head`, with the cells past `_MAX_SAMPLED_COLUMNS` left empty."""
    # The initial width is arbitrary, because rows of other widths are parsed too.
    grid = parse_text_grid(head, separator, 1)
    sampled_rows = replace(grid, columns=grid.columns[:_MAX_SAMPLED_COLUMNS]).get_row_texts(range(len(grid)))
    rows = [
        [cell.strip() for cell in row[:width]] + [""] * (width - len(row))
        for row, width in zip(sampled_rows, grid.widths, strict=True)
    ]
    return [row for row in rows if any(row) or len(row) > _MAX_SAMPLED_COLUMNS]


def _find_modal_width(rows: list[list[str]], separator: str) -> int:
    widths = Counter(len(row) for row in rows if not row[0].startswith("#"))
    if separator == "\t" and len(widths) > 1:
        del widths[1]
    return max(widths, key=lambda width: (widths[width], width == len(rows[-1])), default=1)


def _score_separator(head: bytes, separator: str) -> float:
    """Return a score that rewards rows of equal width, columns of numbers or dates, and a header."""
    try:
        rows = _parse_head_rows(head, separator)
    except InputError:
        # The table is too wide. With this score, that error is reported unless another separator fits.
        return 0.7
    width = _find_modal_width(rows, separator)
    if not rows or (separator and width == 1):
        return 0
    start = next(i for i, row in enumerate(rows) if len(row) >= width)
    body = [row[:_MAX_SAMPLED_COLUMNS] for row in rows[start:]]
    widths = np.array([len(row) for row in rows[start:]])
    consistency = min(2 * np.mean(widths > 1), 1) if separator == "\t" else np.mean(widths == width)
    last_rows = [row for row, cell_count in zip(body, widths, strict=True) if cell_count >= width][-20:]
    is_value_column = [_are_numbers_or_dates(cells) for cells in zip(*last_rows, strict=False)]
    has_header = any(_could_be_header(row, width) for row in rows[: start + 3])
    # Quotes that remain inside cells indicate a different separator.
    stray_quote_rate = np.mean([any(' "' in cell for cell in row) for row in body])
    score = float(
        consistency
        + (0.5 if any(is_value_column) else 0)
        + 0.1 * np.mean(is_value_column)
        + (0.3 if has_header else 0)
        - 0.3 * stray_quote_rate
    )
    # Spaces also occur inside cells, and any text parses as one column, so both candidates are penalized.
    if separator == " ":
        return score - (0.15 if b"\t" in head else 0.03)
    if not separator:
        return score - (0.2 if any(is_value_column) else 0.5)
    return score


def _are_numbers_or_dates(cells: tuple[str, ...]) -> bool:
    type_counts = Counter(map(classify_cell, cells))
    return type_counts["number"] + type_counts["date"] > type_counts["word"]


def _could_be_header(row: list[str], width: int) -> bool:
    if width == 1:
        return any(map(str.isalpha, row[0])) and not re.search(r"[\t;|,]", row[0])
    return len(row) >= max(width - 1, 2) and all(
        classify_cell(cell) != "number" for cell in row[:_MAX_SAMPLED_COLUMNS]
    )
