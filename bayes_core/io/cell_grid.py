"""A grid holds a file's cells before the table's layout and column types are inferred."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array

# This placeholder marks a workbook formula whose result is not stored in the file.
UNSAVED_FORMULA = "=…"
_MAX_SLICES = 50
_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class RawColumn:
    """A column of cells, with already parsed numbers in `numbers` and all other cells in `text`.

    Each array has NaN or null where the other holds the cell, and both do where the cell is empty.
    A workbook's durations are in `text`, and `hours` holds their values.
    """

    text: pa.ChunkedArray
    numbers: Array | None = None
    hours: Array | None = None

    def __len__(self) -> int:
        return len(self.text)

    def select_rows(self, selection: RowSelection) -> RawColumn:
        """Return a column of only the rows in `selection`."""
        numbers, hours = (
            None if array is None else array[selection.indexer] for array in (self.numbers, self.hours)
        )
        return RawColumn(selection.take(self.text), numbers, hours)

    def get_filled_mask(self) -> Array:
        """Return a boolean mask of the non-empty cells."""
        is_filled = np.zeros(len(self), dtype=bool) if self.numbers is None else ~np.isnan(self.numbers)
        for rows, chunk in self.iter_text_chunks():
            is_filled[rows] |= as_numpy(chunk.is_valid()) if chunk.null_count else True
        return is_filled

    def iter_text_chunks(self) -> Iterator[tuple[slice, pa.StringArray]]:
        """Yield the row slice and the cells of each chunk of `text` that is not entirely null."""
        start = 0
        for chunk in self.text.chunks:
            if chunk.null_count < len(chunk):
                yield slice(start, start + len(chunk)), chunk
            start += len(chunk)

    def to_text(self) -> pa.ChunkedArray:
        """Return all cells as strings, including those in `numbers`."""
        if self.numbers is None:
            return self.text
        return pc.coalesce(self.text, pa.array(self.numbers, from_pandas=True).cast(pa.string()))

    def sample_text(self) -> list[str]:
        """Return the non-empty text cells among the first `_SAMPLE_SIZE` rows."""
        return [cell for cell in self.text[:_SAMPLE_SIZE].to_pylist() if cell]

    def has_bytes(self, predicate: Callable[[Array], Array]) -> bool:
        """Return whether any byte in the buffers of `text` satisfies the vectorised `predicate`.

        This is much faster than a search cell by cell. Only False is conclusive, because a sliced
        chunk shares its buffer with other rows.
        """
        buffers = (chunk.buffers()[2] for _, chunk in self.iter_text_chunks())
        return any(predicate(np.frombuffer(data, np.uint8)).any() for data in buffers if data is not None)


class RowSelection:
    """An ordered selection of row indices, applied without copying if it has few contiguous runs."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        starts = np.flatnonzero(rows[1:] != rows[:-1] + 1) + 1
        self._runs = np.split(rows, starts) if len(rows) and len(starts) < _MAX_SLICES else []
        self.indexer = slice(rows[0], rows[-1] + 1) if len(self._runs) == 1 else rows

    def take(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the selected rows of `column`."""
        if not self._runs:
            return column.take(self.rows)
        if len(self._runs) == 1:
            return column[self.indexer]
        slices = [column.slice(run[0], len(run)) for run in self._runs]
        return pa.chunked_array([chunk for run_slice in slices for chunk in run_slice.chunks], column.type)


@dataclass(frozen=True)
class Grid:
    """The cells of a file, in which row i is line i + 1 and was written with `widths[i]` cells.

    `separator` is None for a workbook. For delimited text, `assumed_decimal_mark` is the decimal mark
    with which any `RawColumn.numbers` were parsed.
    """

    columns: list[RawColumn]
    widths: Array
    separator: str | None = None
    assumed_decimal_mark: str | None = None

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def allows_short_rows(self) -> bool:
        """Whether a row may have fewer cells than the table has columns.

        Spreadsheets omit a row's trailing empty cells. With any separator but a tab, a short row is an error.
        """
        return self.separator in (None, "\t")

    def get_row_texts(self, rows: Iterable[int]) -> list[list[str]]:
        """Return the cells of the given `rows` as strings, with "" for an empty cell."""
        selection = RowSelection(np.fromiter(rows, dtype=int))
        if not len(selection.rows):
            return []
        columns = [column.select_rows(selection).to_text().to_pylist() for column in self.columns]
        return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]


def as_numpy(array: pa.Array | pa.ChunkedArray) -> Array:
    """Convert an Arrow array to NumPy, copying if necessary."""
    return np.asarray(array.to_numpy(zero_copy_only=False))


def match_regex(text: pa.Array | pa.ChunkedArray, pattern: str) -> Array:
    """Return a boolean mask of the cells that contain a match of `pattern`, with False for nulls."""
    return as_numpy(pc.match_substring_regex(text, pattern).fill_null(False))


def factorize_text(text: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """Return the distinct cells, trimmed of whitespace, and each row's index into them.

    A null cell becomes "". Cells are compared before trimming, so the trimmed values may repeat.
    """
    encoded = text.dictionary_encode(null_encoding="encode").combine_chunks()
    return pc.utf8_trim_whitespace(encoded.dictionary.fill_null("")), as_numpy(encoded.indices)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, computed in a thread pool.

    Arrow releases the GIL, so chunks and columns can be processed in parallel. The number of pending
    results is bounded, to limit memory use.
    """
    thread_count = min(os.cpu_count() or 1, 4)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(thread_count) as executor:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > thread_count + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def match_values(cells: pa.Array, values: Collection[str]) -> Array:
    """Return a boolean mask of the `cells` that are in `values`."""
    return as_numpy(pc.is_in(cells, pa.array(list(values), pa.string())))
