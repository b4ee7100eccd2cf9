"""Classification of a grid's rows into data and non-data, with the reason for each exclusion."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.errors import InputError, build_line_error
from bayes_core.formatting import format_count
from bayes_core.io.cell_grid import Grid, RawColumn, as_numpy
from bayes_core.io.file_bytes import build_empty_file_error
from bayes_core.io.layout.header_detection import GridRow, Header, casefold_cells, find_header
from bayes_core.io.layout.summary_row_detection import find_summaries
from bayes_core.io.read_issues import ALL_ROWS_EXCLUDED_MESSAGE, MAX_LISTED_ITEMS, IssueKind, ReadIssue
from bayes_core.io.reading_options import ReadingOptions

_MAX_FOOTNOTES = 50
_MAX_BLOCKS = 2_000


@dataclass(frozen=True)
class Layout:
    """The location of a table in a grid. `rows` and `columns` are the grid indices of the data."""

    header: Header
    rows: Array
    columns: list[int]
    issues: list[ReadIssue]


def find_layout(grid: Grid, options: ReadingOptions) -> Layout:
    """Find the header, the data rows and the data columns of `grid`."""
    classifier = _RowClassifier(grid, options)
    classifier.exclude_repeated_headers()
    classifier.exclude_footnotes()
    classifier.exclude_headings()
    classifier.flag_possible_headers()
    classifier.exclude_summaries()
    classifier.validate_row_widths()
    if not len(rows := classifier.rows):
        raise InputError("The file has no rows of data under its column names.")
    names = classifier.header.names or [""] * len(grid.columns)
    columns = [j for j, name in enumerate(names) if name or _get_nonblank_mask(grid.columns[j])[rows].any()]
    return Layout(classifier.header, rows, columns, classifier.issues)


class _RowClassifier:
    """A classifier of grid rows, whose steps clear entries of `is_data` and record why in `issues`.

    `is_break` marks the rows that separate blocks of data: blank rows, repeated headers and headings.
    """

    def __init__(self, grid: Grid, options: ReadingOptions) -> None:
        self.grid = grid
        self.issues: list[ReadIssue] = []
        self.filled_counts = np.zeros(len(grid), dtype=np.uint16)
        for column in grid.columns:
            self.filled_counts += _get_nonblank_mask(column)
        self.is_data = self.filled_counts > 0
        if not self.is_data.any():
            raise build_empty_file_error()
        self.is_forced_data = np.zeros(len(grid), dtype=bool)
        self._exclude_rows("dropped", _to_row_indices(options.drop, grid))
        if not self.is_data.any():
            raise InputError(ALL_ROWS_EXCLUDED_MESSAGE)
        self.is_forced_data[_to_row_indices(options.keep, grid)] = True

        self.header = find_header(grid, self.rows, options.header)
        self.profile = self.header.profile
        self.is_data[[row.index for row in self.header.rows]] = False
        self._exclude_rows("title", np.flatnonzero(self.is_data[: self.header.start]))
        if not self.header.rows:
            self.issues.append(ReadIssue(kind="no header"))
        elif description_lines := sorted(row.index + 1 for row in self.header.rows[1:]):
            self.issues.append(ReadIssue.from_lines("descriptions", description_lines))
        if not self.is_data.any():
            raise InputError(
                "The file has only one row. It needs a row of column names, and rows of data under it."
            )
        self.is_break = self.filled_counts == 0

    @property
    def rows(self) -> Array:
        """The grid indices of the rows that are currently classified as data."""
        return np.arange(len(self.grid), dtype=np.int32)[self.is_data]

    def _exclude_rows(self, kind: IssueKind, rows: Array | list[int]) -> None:
        self.is_data[self._record_issue(kind, rows)] = False

    def _record_issue(self, kind: IssueKind, rows: Array | list[int]) -> Array:
        """Record an issue for those of `rows` that are not forced to be data, and return them."""
        rows = np.array(rows, dtype=int)
        rows = np.sort(rows[~self.is_forced_data[rows]])
        if len(rows):
            first_rows = GridRow.read_rows(self.grid, rows[:MAX_LISTED_ITEMS])
            labels = [" ".join(row.text_cells) for row in first_rows if row.text_cells and kind != "dropped"]
            self.issues.append(ReadIssue.from_lines(kind, rows + 1, labels))
        return rows

    def exclude_repeated_headers(self) -> None:
        """Exclude the rows that repeat a header row, and reject any that reorders its columns."""
        if not self.header.rows:
            return
        headers = [casefold_cells(row) for row in self.header.rows]
        # A column of numbers or dates has few text cells, so filtering on it leaves few rows to compare.
        column_index = next(iter(self.profile.value_columns), self.profile.dense_columns[0])
        header_cells = {
            cell for row in self.header.rows for cell in (*row.filled_cells, row.raw_cells[column_index])
        } - {""}
        spellings = [
            convert_case(cell)
            for cell in header_cells
            for convert_case in (str, str.lower, str.upper, str.capitalize)
        ]
        is_candidate = np.zeros(len(self.grid), dtype=bool)
        for rows, chunk in self.grid.columns[column_index].iter_text_chunks():
            is_candidate[rows] = as_numpy(pc.is_in(chunk, pa.array(spellings, pa.string())))
        repeated_rows = []
        candidate_rows = np.flatnonzero(is_candidate & self.is_data)[: 10 * _MAX_BLOCKS]
        for row in GridRow.read_rows(self.grid, candidate_rows):
            cells = casefold_cells(row)
            if cells in headers:
                repeated_rows.append(row.index)
            elif sorted(cells) == sorted(headers[0]) and self.profile.count_type_mismatches(row):
                raise build_line_error(
                    row.index + 1,
                    "repeats the header with its columns in another order. "
                    "Put the columns of both blocks in the same order.",
                )
        self._exclude_rows("repeated header", repeated_rows)
        self.is_break[repeated_rows] = True

    def exclude_footnotes(self) -> None:
        """Exclude trailing rows of text, starting at the first whose layout differs from the data's."""
        last_rows = GridRow.read_rows(self.grid, self.rows[1:][-_MAX_FOOTNOTES:])
        start = len(last_rows)
        while start and self._could_be_note(last_rows[start - 1]):
            start -= 1
        for index, row in enumerate(last_rows[start:], start):
            is_single_cell = len(row.filled_cells) == 1 < len(self.profile.dense_columns)
            if is_single_cell or self.is_break[row.index - 1] or row.is_prose or self._is_ragged(row):
                self._exclude_rows("note", [note.index for note in last_rows[index:]])
                return

    def _could_be_note(self, row: GridRow) -> bool:
        if row.filled_cells and (row.filled_cells[0].startswith("# ") or row.filled_cells[0].endswith(":")):
            return "word" in row.cell_types and (
                self._is_ragged(row) or not self.profile.count_type_matches(row)
            )
        is_text_only = "word" in row.cell_types and not self.profile.count_type_matches(row)
        may_be_data = self.profile.has_similar_labels(row) or (
            not self.profile.value_columns and len(row.filled_cells) > 1
        )
        return is_text_only and not may_be_data

    def _is_ragged(self, row: GridRow) -> bool:
        is_short = row.width < self.header.width and not self.grid.allows_short_rows
        return is_short or (self.grid.separator is not None and any(row.cells[self.header.width :]))

    def exclude_headings(self) -> None:
        """Exclude comment rows, and headings that are next to a blank row or a repeated header."""
        is_single_cell = (self.filled_counts == 1) & (len(self.profile.dense_columns) > 1)
        is_next_to_break = np.roll(self.is_break, 1) | np.roll(self.is_break, -1)
        has_other_width = (self.grid.widths != self.profile.width) & (not self.grid.allows_short_rows)
        candidates = np.flatnonzero(self.is_data & (is_single_cell | has_other_width))[:_MAX_BLOCKS]
        headings = [
            row.index
            for row in GridRow.read_rows(self.grid, candidates)
            if (row.cells[0].startswith("#") and row.cell_types[0] == "word")
            or (is_next_to_break[row.index] and self._could_be_note(row))
        ]
        self._exclude_rows("note", headings)
        self.is_break[headings] = True

    def _find_block_starts(self) -> Array:
        """Return the indices in `rows` at which a block starts after a break.

        Breaks between most rows are only line spacing, and start no blocks.
        """
        rows = self.rows
        starts: Array = np.searchsorted(rows, np.flatnonzero(self.is_break).astype(rows.dtype))
        starts = starts[(np.diff(starts, prepend=0) > 0) & (starts < len(rows))]
        return starts[:0] if len(starts) > min(_MAX_BLOCKS, 0.5 * len(rows)) else starts

    def flag_possible_headers(self) -> None:
        """Record an unresolved issue for the rows that start a block and look like a header."""
        headers = [
            row.index
            for row in GridRow.read_rows(self.grid, self.rows[self._find_block_starts()])
            if self.profile.is_header_like(row) and len(row.filled_cells) > 1
        ]
        self._record_issue("header?", headers)

    def exclude_summaries(self) -> None:
        """Exclude the summary rows, and record an unresolved issue for the ambiguous ones."""
        rows = self.rows
        summaries, ambiguous = find_summaries(
            self.grid, rows, self.profile, self._find_block_starts(), self.is_forced_data[rows]
        )
        self._exclude_rows("summary", rows[summaries])
        self._record_issue("summary?", rows[ambiguous])

    def validate_row_widths(self) -> None:
        """Raise `InputError` if a data row of a text file has too few or too many cells."""
        if self.grid.separator is None:
            return
        width = self.header.width
        is_ragged = (self.grid.widths < width) & (not self.grid.allows_short_rows)
        for column in self.grid.columns[width:]:
            is_ragged |= _get_nonblank_mask(column)
        if (is_ragged := is_ragged & self.is_data).any():
            row = int(is_ragged.argmax())
            raise build_line_error(
                row + 1,
                f"has {format_count(self.grid.widths[row], 'cell')}, but the header has {width}. "
                "Give it one cell per column (NA for a missing value), and put text that contains the "
                "separator in quotes. Or leave the line out.",
            )


def _to_row_indices(lines: tuple[int, ...], grid: Grid) -> list[int]:
    if out_of_range := [line for line in lines if line > len(grid)]:
        raise InputError(f"There is no line {out_of_range[0]:,}: the file ends at line {len(grid):,}.")
    return sorted({line - 1 for line in lines})


def _get_nonblank_mask(column: RawColumn) -> Array:
    """Return a mask of the cells that are neither empty nor whitespace."""
    # Most columns contain no whitespace, and a scan of the bytes establishes that quickly.
    if column.has_bytes(lambda byte_values: (byte_values <= ord(" ")) | (byte_values == "\xa0".encode()[1])):
        column = replace(column, text=pc.if_else(pc.utf8_is_space(column.text), None, column.text))
    return column.get_filled_mask()
