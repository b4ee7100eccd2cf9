"""Defines the columns and tables that the readers of typed file formats return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayes_core.io.formats.time_formats import TimeFormat
from bayes_core.io.read_issues import ReadIssue

_MAX_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class StoredColumn:
    """A column's stored values, with the metadata that the file declares for it.

    `value_labels` maps the codes in `values` to labels. With a `time_format`, `values` count its units.
    `missing_ranges` holds the inclusive (lowest, highest) pairs that the file declares missing.
    `issues` come from the format's reader, and get their column name after names are deduplicated.
    """

    name: str
    values: pd.Series
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    description: str = ""
    time_format: TimeFormat | None = None
    missing_ranges: Sequence[tuple[Any, Any]] = ()
    issues: tuple[ReadIssue, ...] = ()


@dataclass(frozen=True)
class StoredTable:
    """The columns of a file that stores types.

    `issues` concern the whole file, and include one for each column that could not be read.
    """

    columns: list[StoredColumn]
    row_names: pd.Index | None = None
    issues: tuple[ReadIssue, ...] = ()

    @classmethod
    def from_results(cls, results: list[StoredColumn | ReadIssue], **fields: Any) -> StoredTable:
        """Build a table from `results`, which has a `ReadIssue` for each unreadable column."""
        issues = (
            *fields.pop("issues", ()),
            *(result for result in results if isinstance(result, ReadIssue)),
        )
        return cls(
            [result for result in results if isinstance(result, StoredColumn)], issues=issues, **fields
        )


def build_unreadable_issue(name: str, content: str) -> ReadIssue:
    """Return the issue for the column `name`, which is excluded because it holds `content`."""
    return ReadIssue(kind="unreadable column", cells=(name[:900], content[:100]))


def build_integer_column(name: str, integers: pd.Series, description: str = "") -> StoredColumn:
    """Build a column from nullable 64-bit `integers`, as text if any exceeds 2**53 in magnitude."""
    non_missing = integers.dropna()
    if len(non_missing) and max(int(non_missing.max()), -int(non_missing.min())) > _MAX_EXACT_INTEGER:
        text = integers.astype("string").astype("str")
        return StoredColumn(name, text, description=description, issues=(ReadIssue(kind="long integers"),))
    values = (
        non_missing.to_numpy()
        if len(non_missing) == len(integers)
        else integers.to_numpy(float, na_value=np.nan)
    )
    return StoredColumn(name, pd.Series(values), description=description)
