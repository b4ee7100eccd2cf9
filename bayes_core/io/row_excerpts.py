"""Selects the rows of a file that are displayed to show how it was read."""

import numpy as np

from bayes_core.formatting import truncate_text
from bayes_core.io.cell_grid import Grid
from bayes_core.io.layout.table_detection import Layout
from bayes_core.io.read_report import FileExcerpt, RowRole

_HEAD_ROWS, _TAIL_ROWS = 60, 10


def build_excerpt(grid: Grid, layout: Layout, column_names: list[str]) -> FileExcerpt:
    """Return an excerpt of `grid`, with each row's role according to `layout`."""
    issue_lines = [line for issue in layout.issues for line in issue.lines[:20]]
    rows = _select_rows(grid, issue_lines, layout.header.start)
    header_rows = {row.index for row in layout.header.rows}
    data_rows = set(layout.rows[np.isin(layout.rows, rows, kind="table")].tolist())

    def classify_row(row: int, cells: list[str]) -> RowRole:
        if row in header_rows:
            return "header"
        if row in data_rows:
            return "data"
        return "left out" if "".join(cells).strip() else "blank"

    names_by_index = dict(zip(layout.columns, column_names, strict=True))
    return FileExcerpt(
        [
            (row + 1, classify_row(row, cells), cells)
            for row, cells in zip(rows, _get_truncated_cells(grid, rows), strict=True)
        ],
        [names_by_index.get(j, "") for j in range(len(grid.columns))],
    )


def build_error_excerpt(grid: Grid, line: int | None) -> FileExcerpt:
    """Return an excerpt of a file in which no table was found, including the error's `line` if any."""
    rows = _select_rows(grid, [line] if line else [], 0)
    cells = _get_truncated_cells(grid, rows)
    return FileExcerpt(
        [(row + 1, "data", row_cells) for row, row_cells in zip(rows, cells, strict=True)],
        [""] * len(grid.columns),
    )


def _select_rows(grid: Grid, lines: list[int], start: int) -> list[int]:
    """Return the indices of the first and last rows, and of those near `lines` and row index `start`."""
    head_count = _HEAD_ROWS if len(grid.columns) < 200 else _TAIL_ROWS
    selected = {
        *range(head_count),
        *range(start - 5, start + head_count),
        *range(len(grid) - _TAIL_ROWS, len(grid)),
    }
    selected.update(line - 1 + offset for line in lines for offset in (-1, 0, 1))
    return sorted(row for row in selected if 0 <= row < len(grid))


def _get_truncated_cells(grid: Grid, rows: list[int]) -> list[list[str]]:
    return [[truncate_text(cell, 200) for cell in row] for row in grid.get_row_texts(rows)]
