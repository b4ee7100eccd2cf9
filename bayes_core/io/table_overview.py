"""Describes a table and how it was read for display, without data values while responses are hidden."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bayes_core.io.issue_resolutions import Resolutions, build_resolutions
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.read_report import ReadResult
from bayes_core.io.reading_options import ColumnType, ReadingOptions
from bayes_core.io.types.column_values import infer_column_type


@dataclass(frozen=True, eq=False)
class ResolvableIssue:
    """A read issue, masked if responses are hidden, with its possible resolutions."""

    issue: ReadIssue
    resolutions: Resolutions


@dataclass(frozen=True, eq=False)
class TableOverview:
    """The information about a table that the app may display.

    `read_result` holds the table and the file's rows, and is None while responses are hidden.
    `effective_options` are `user_options` completed with the detected values. `has_file` says that the file
    can be read again. `has_lines` says that it is also delimited text or a workbook, so that its header
    and decimal marks can be chosen.
    """

    row_count: int
    column_types: Mapping[str, ColumnType]
    missing_counts: Mapping[str, int]
    resolvable_issues: tuple[ResolvableIssue, ...]
    user_options: ReadingOptions
    effective_options: ReadingOptions
    sheets: tuple[str, ...]
    has_file: bool
    has_lines: bool
    read_result: ReadResult | None

    @classmethod
    def from_result(
        cls, result: ReadResult, user_options: ReadingOptions, has_file: bool, is_hidden: bool
    ) -> TableOverview:
        """Build the overview of `result`, without data values if `is_hidden`."""
        columns = dict(pd.DataFrame(result.table).items())
        return cls(
            len(result.table),
            {str(name): infer_column_type(column) for name, column in columns.items()},
            {str(name): int(column.isna().sum()) for name, column in columns.items()},
            tuple(
                build_resolvable_issue(issue, result, user_options, has_file, is_hidden)
                for issue in result.report.findings
            ),
            user_options,
            result.report.used,
            result.sheets,
            has_file,
            result.excerpt is not None,
            None if is_hidden else result,
        )

    @property
    def issues(self) -> list[ReadIssue]:
        """The read issues, without their resolutions."""
        return [entry.issue for entry in self.resolvable_issues]


def build_resolvable_issue(
    issue: ReadIssue, result: ReadResult, user_options: ReadingOptions, has_file: bool, is_hidden: bool
) -> ResolvableIssue:
    """Pair `issue` with its resolutions, and mask its values if `is_hidden`."""
    return ResolvableIssue(
        issue.mask_values() if is_hidden else issue,
        build_resolutions(issue, user_options, result.table, has_file),
    )
