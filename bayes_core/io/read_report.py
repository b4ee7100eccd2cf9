"""Defines the result of reading a file: the table, a report of how it was read, and an excerpt."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.frozen_record import Name, Note, Record
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ReadingOptions

RowRole = Literal["data", "header", "left out", "blank"]


class ReadReport(Record):
    """The record of how a table was read, which is stored in scenario files.

    `used` holds the effective options, whether chosen by the user or detected. `findings` holds the read
    issues, and `descriptions` the description of each column that has one. `runs` holds the data rows'
    line numbers in the file, as inclusive (first, last) pairs.
    """

    used: ReadingOptions = ReadingOptions()
    findings: tuple[ReadIssue, ...] = ()
    descriptions: Annotated[dict[Name, Note], Field(max_length=limits.MAX_TABLE_COLUMNS)] = Field(
        default_factory=dict
    )
    runs: tuple[tuple[int, int], ...] = ()

    @property
    def notes(self) -> list[str]:
        """The messages of all issues that are not routine."""
        return [str(issue) for issue in self.findings if not issue.is_routine]

    @property
    def questions(self) -> list[ReadIssue]:
        """The issues that the user has yet to resolve."""
        return [issue for issue in self.findings if issue.is_unresolved]

    def get_line_numbers(self, row_count: int) -> Array:
        """Return each row's line number in the file, or 1 to `row_count` if `runs` does not match."""
        if sum(max(last - first + 1, 0) for first, last in self.runs) != row_count or not row_count:
            return np.arange(1, row_count + 1)
        return np.concatenate([np.arange(first, last + 1) for first, last in self.runs])


def encode_line_runs(lines: Array) -> tuple[tuple[int, int], ...]:
    """Encode ascending line numbers as inclusive (first, last) pairs of consecutive lines."""
    run_ends = np.flatnonzero(np.diff(lines) != 1)
    first_lines = lines[np.append(0, run_ends + 1)].tolist()
    last_lines = lines[np.append(run_ends, -1)].tolist()
    return tuple(zip(first_lines, last_lines, strict=True))


@dataclass(frozen=True)
class FileExcerpt:
    """A sample of a file's raw rows: the first, the last, and those that read issues refer to.

    Each of `rows` is a (line number, role, cells) tuple. `column_names` holds the table's name for each
    column of the file, or "" for a column that is not in the table.
    """

    rows: list[tuple[int, RowRole, list[str]]]
    column_names: list[str]


@dataclass(frozen=True)
class ReadResult:
    """A table with the report of how it was read.

    `sheets` names a workbook's sheets or an R file's tables. Only delimited text and workbooks have an
    `excerpt`.
    """

    table: pd.DataFrame
    report: ReadReport = field(default_factory=ReadReport)
    sheets: tuple[str, ...] = ()
    excerpt: FileExcerpt | None = None
