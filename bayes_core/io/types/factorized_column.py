"""A column stored as distinct cells and row codes, so that each distinct cell is parsed only once."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import RawColumn, factorize_text, match_values
from bayes_core.io.read_issues import MAX_LISTED_ITEMS, IssueKind, ReadIssue


@dataclass(frozen=True)
class FactorizedColumn:
    """A column in which row i holds `cells[codes[i]]` and comes from file line `lines[i]`.

    `numbers` has the value of each cell that the file stored as a number, and NaN for the others. Masks have
    one entry per element of `cells`, not per row.
    """

    name: str
    cells: pa.Array
    codes: Array
    numbers: Array
    lines: Array

    @classmethod
    def from_raw_column(cls, name: str, column: RawColumn, lines: Array) -> FactorizedColumn:
        """Factorize `column`, whose rows come from the file lines `lines`."""
        cells, codes = factorize_text(column.text)
        cell_numbers = np.full(len(cells), np.nan)
        if column.numbers is not None:
            # Stored numbers get codes of their own, because the text "1.234" may mean 1234.
            number_codes, unique_numbers = pd.factorize(column.numbers)
            codes, used_codes = pd.factorize(np.where(number_codes < 0, codes, len(cells) + number_codes))
            cells = pa.concat_arrays([cells, pa.array(unique_numbers).cast(pa.string())]).take(used_codes)
            cell_numbers = np.append(cell_numbers, unique_numbers)[used_codes.astype(np.intp)]
        return cls(name, cells, codes, cell_numbers, lines)

    @cached_property
    def counts(self) -> Array:
        """The number of rows that hold each of `cells`."""
        return np.bincount(self.codes, minlength=len(self.cells))

    def match_values(self, values: Collection[str]) -> Array:
        """Return a mask of the cells that equal one of `values`."""
        return match_values(self.cells, values)

    def get_texts(self, mask: Array, max_count: int | None = None) -> list[str]:
        """Return the text of the first `max_count` cells in `mask`, or by default of all of them."""
        texts: list[str] = self.cells.filter(mask)[:max_count].to_pylist()
        return texts

    def build_issue(self, kind: IssueKind, mask: Array) -> ReadIssue:
        """Build an issue of type `kind` for the cells in `mask`, which must select at least one."""
        rows = np.flatnonzero(mask[self.codes])
        cells = filter(None, self.get_texts(mask, MAX_LISTED_ITEMS + 1))
        return ReadIssue.from_lines(kind, self.lines[rows], cells, column=self.name, row=int(rows[0]) + 1)

    def collect_issues(self, kind: IssueKind, mask: Array) -> list[ReadIssue]:
        """Return a list with one issue for the cells in `mask`, or an empty list if it selects none."""
        return [self.build_issue(kind, mask)] if mask.any() else []


def are_likely_typos(is_invalid: Array, counts: Array) -> bool:
    """Return whether the invalid cells are typos among numbers or dates, rather than categories.

    `is_invalid` and `counts` have one entry per distinct cell.
    """
    invalid_count, valid_count = counts[is_invalid].sum(), counts[~is_invalid].sum()
    has_many_values = (~is_invalid).sum() > max(10, is_invalid.sum())
    return bool(
        valid_count >= 3 * invalid_count or (invalid_count == 1 and valid_count > 1) or has_many_values
    )
