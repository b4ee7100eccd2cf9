"""The source of a scenario's rows: an example, a user's table, or only the predictors' ranges."""

import hashlib
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Annotated, Self

import numpy as np
import pandas as pd
from cachetools import LRUCache, cachedmethod
from pydantic import Field, model_validator

from bayes_core import limits
from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.data.row_filters import Filter
from bayes_core.datasets.bundled_datasets import DATASETS, load_dataset
from bayes_core.errors import InputError
from bayes_core.formatting import format_quoted_list
from bayes_core.frozen_record import Name, Record
from bayes_core.io.dataframe_interchange import Table, require_dataframe
from bayes_core.io.file_bytes import FileSource, read_bytes
from bayes_core.io.layout.row_label_detection import find_label_column, format_label
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.read_report import ReadReport, ReadResult
from bayes_core.io.reading_options import ReadingOptions
from bayes_core.io.table_assembly import reapply_options
from bayes_core.io.table_overview import ResolvableIssue, TableOverview, build_resolvable_issue
from bayes_core.io.table_reader import read_file_content
from bayes_core.io.types.column_values import as_days, from_days, normalize_column
from bayes_core.io.unresolved_issues import attach_unresolved_issues, recover_report

SourceIdentity = Annotated[str, Field(max_length=2_100)]

_SYNTHETIC_ROW_COUNT = 600
# The threads of all sessions share the example tables.
_CACHE_LOCK = threading.Lock()


class LoadedTable:
    """A table in memory, with a cache of the last `cache_size` model frames built from it.

    Instances are compared by `digest`. `file` is the content from which the table was read. It is retained
    in memory so that it can be read with other options, and is never saved.
    """

    def __init__(self, reading: ReadResult, file: bytes | None = None, cache_size: int = 4) -> None:
        table = reading.table.reset_index(drop=True)
        table.attrs = {}
        names = [str(name) for name in table.columns]
        if len(set(names)) < len(names):
            raise InputError("The table has two columns of the same name. Rename one.")
        columns = {
            name: normalize_column(column) for name, (_, column) in zip(names, table.items(), strict=True)
        }
        self.table = pd.DataFrame(columns, copy=False)
        self.names = names
        self.digest = _compute_digest(self.table)
        attach_unresolved_issues(self.table, reading.report)
        self.reading = replace(reading, table=self.table)
        self.file = file
        self.table_bytes = sum(column.nbytes for column in columns.values())
        self.total_bytes = self.table_bytes + len(file or b"")
        # The caches belong to the instance, so one session's rows never reach another session.
        self._data_cache: LRUCache[object, Predictors] = LRUCache(cache_size)
        self._options_cache: LRUCache[object, LoadedTable] = LRUCache(1)

    @cachedmethod(lambda self: self._data_cache, lock=lambda _: _CACHE_LOCK)
    def build_data(
        self,
        formula: str,
        is_blind: bool,
        left_out: tuple[int, ...],
        weights: str | None,
        filters: tuple[Filter, ...],
    ) -> Predictors:
        """Build the model frame, without responses if `is_blind`. `left_out` holds line numbers."""
        indices = np.flatnonzero(np.isin(self.lines, left_out)).tolist() if left_out else []
        data_type = Predictors if is_blind else Regression
        data = data_type(formula, self.table, weights=weights, filters=filters, left_out=indices)
        _ = data.qr  # Factoring the rows rejects values that are too large or too small to fit.
        return data

    @cached_property
    def lines(self) -> Array:
        """The line number of each row in the file."""
        return self.reading.report.get_line_numbers(len(self.table))

    @cachedmethod(lambda self: self._options_cache, lock=lambda _: _CACHE_LOCK)
    def apply_options(self, options: ReadingOptions) -> LoadedTable:
        """Return the table with further options applied to its columns, without reading the file again."""
        reading = reapply_options(self.reading, options)
        return LoadedTable(replace(self.reading, table=reading.table, report=reading.report), self.file)

    @cached_property
    def _label_column(self) -> str | None:
        return find_label_column(self.table)

    def get_row_labels(self, indices: list[int]) -> dict[int, str]:
        """Map the line number of each row in `indices` to its location, after its label if it has one."""
        unit = "line" if self.reading.report.runs else "row"
        labels = {}
        for index, line in zip(indices, self.lines[indices].tolist(), strict=True):
            label = format_label(self.table, self._label_column, index)
            labels[line] = f"{label} ({unit} {line})" if label else f"{unit} {line}"
        return labels

    def __reduce__(self) -> tuple[type, tuple[ReadResult]]:
        """Pickle without the file and the caches, which another process does not need."""
        return LoadedTable, (self.reading,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoadedTable) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return "LoadedTable({} × {})".format(*self.table.shape)


def _compute_digest(table: pd.DataFrame) -> str:
    """Hash the table. Links store this digest, so it must never change for numbers and text."""
    digest = hashlib.sha256(repr(list(table.columns)).encode())
    for _, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            digest.update(repr(list(column.cat.categories)).encode())
        if column.dtype.kind in "fM":
            numbers = column.to_numpy() if column.dtype == float else as_days(column)
            digest.update(np.where(np.isnan(numbers), -1.5e308, numbers).data)
        else:
            digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]


def compute_fingerprint(file: bytes) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 hash of `file`."""
    return hashlib.sha256(file).hexdigest()[:16]


class Range(Record):
    """The range or the levels of a predictor, for a scenario that has no data yet.

    Parameters
    ----------
    name : str
        The predictor's name.
    low, high : float or None
        The limits of a numeric predictor, with `low` below `high`.
    levels : sequence of str
        The levels of a categorical predictor, at least two.
    dates : bool
        Whether the predictor is a date, so that `low` and `high` are in days.
    """

    name: Name
    low: float | None = None
    high: float | None = None
    levels: Annotated[tuple[Name, ...], Field(max_length=limits.MAX_DESIGN_COLUMNS)] = ()
    dates: bool = False

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        is_numeric = self.low is not None and self.high is not None and -1e100 < self.low < self.high < 1e100
        if not self.name or not (is_numeric or len(set(self.levels)) > 1):
            raise ValueError(
                f"{format_quoted_list([self.name])} needs a name, and a low below its high or two categories"
            )
        return self


class Source(Record):
    """A scenario's data: an example, ranges with no rows yet, or a table.

    Pass either `example` or `ranges`. For a table, call `Source.of` or `Source.read`, which set the other
    fields.

    Parameters
    ----------
    example : str or None
        The name of a bundled dataset, from `EXAMPLES`.
    ranges : sequence of Range
        The predictors of a study that has no data yet.
    name : str
        The name of the table or its file.
    digest : str
        The hash that identifies the table.
    whole_digest : str
        For a table that was saved without its responses, the digest that it had with them.
    fingerprint : str
        The hash of the file that gave the table when read with `options`.
    options : ReadingOptions
        The reading options that the user chose.
    from_format_1, from_format_2 : bool
        Internal markers of a table that was saved in an earlier scenario format.
    rows : LoadedTable or None
        The table in memory. It is None for a table that a link names but does not contain.
    """

    example: Name | None = None
    ranges: Annotated[tuple[Range, ...], Field(max_length=limits.MAX_DESIGN_COLUMNS)] = ()
    name: Name = ""
    digest: Name = ""
    whole_digest: Name = ""
    fingerprint: Name = ""
    options: ReadingOptions = ReadingOptions()
    # These stored markers belong to `storage.migrations`, and no other code reads them.
    from_format_1: bool = False
    from_format_2: bool = False
    rows: LoadedTable | None = Field(default=None, exclude=True)

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if self.example is not None and self.example not in DATASETS:
            raise ValueError(f"there is no example {format_quoted_list([self.example])}")
        if [self.example is not None, bool(self.ranges), bool(self.digest)].count(True) != 1:
            raise ValueError("the data must be one of an example, ranges or a table")
        if len({predictor_range.name for predictor_range in self.ranges}) < len(self.ranges):
            raise ValueError("two predictors have the same name")
        return self

    @classmethod
    def of(cls, table: Table, name: str = "table") -> Source:
        """Create a source from a table in memory.

        Any reading issues that `read_table` left unresolved are retained.

        Parameters
        ----------
        table : DataFrame
            The rows.
        name : str
            The name to display for the table.

        Returns
        -------
        Source
            A source that holds the rows.

        Raises
        ------
        InputError
            If `table` is not a table, or has duplicate column names.
        """
        table = require_dataframe(table, "The rows")
        report = recover_report(table)
        rows = LoadedTable(ReadResult(table, report))
        return cls(name=name, digest=rows.digest, options=report.used, rows=rows)

    @classmethod
    def read(cls, file: FileSource, name: str = "table", options: ReadingOptions | None = None) -> Source:
        """Create a source by reading a data file.

        Parameters
        ----------
        file : path, bytes or file object
            The data file.
        name : str
            The name to display for the table.
        options : ReadingOptions, optional
            The reading options. By default they are detected.

        Returns
        -------
        Source
            A source that holds the rows and the file. Unresolved reading issues do not raise an error, and
            are listed in `account.questions`.

        Raises
        ------
        InputError
            If the file cannot be read as a table, or exceeds a limit.
        """
        content = read_bytes(file, limits.MAX_FILE_BYTES)
        return cls._from_reading(
            read_file_content(content, options or ReadingOptions()),
            content,
            name,
            options,
            compute_fingerprint(content),
        )

    def reread(self, options: ReadingOptions) -> Source:
        """Read the table again with other options.

        If the file is no longer in memory, the options are applied to the table, so whatever the earlier
        reading dropped cannot be restored.

        Parameters
        ----------
        options : ReadingOptions
            The options that replace the current ones.

        Returns
        -------
        Source
            A source with the new table.

        Raises
        ------
        InputError
            If the rows are not loaded, or cannot be read with `options`.
        """
        rows = self.load()
        if rows.file is not None:
            return self._from_reading(
                read_file_content(rows.file, options), rows.file, self.name, options, self.fingerprint
            )
        rows = LoadedTable(reapply_options(rows.reading, options))
        return self.replace(digest=rows.digest, options=options, rows=rows)

    @classmethod
    def _from_reading(
        cls,
        reading: ReadResult,
        file: bytes | None,
        name: str,
        options: ReadingOptions | None,
        fingerprint: str,
    ) -> Source:
        rows = LoadedTable(reading, file)
        # The sheet is recorded even if it was the default, since a later file may insert sheets before it.
        options = (options or ReadingOptions()).replace(sheet=reading.report.used.sheet)
        return cls(name=name, digest=rows.digest, fingerprint=fingerprint, options=options, rows=rows)

    @property
    def account(self) -> ReadReport:
        """The report of how the table was read, with its `notes` and its unresolved `questions`."""
        return self.rows.reading.report if self.rows else ReadReport()

    def get_overview(self, is_hidden: bool = False) -> TableOverview:
        """Return a displayable summary of the table and of how it was read.

        Parameters
        ----------
        is_hidden : bool
            Whether to omit all cell values.

        Returns
        -------
        TableOverview
            The summary.
        """
        rows = self.load()
        return TableOverview.from_result(rows.reading, self.options, rows.file is not None, is_hidden)

    def describe_issue(self, issue: ReadIssue, is_hidden: bool = False) -> ResolvableIssue:
        """Return a reading issue in displayable form, with its possible resolutions.

        Parameters
        ----------
        issue : ReadIssue
            An entry of `account.findings`.
        is_hidden : bool
            Whether to omit all cell values.

        Returns
        -------
        ResolvableIssue
            The issue and its resolutions.
        """
        rows = self.load()
        return build_resolvable_issue(issue, rows.reading, self.options, rows.file is not None, is_hidden)

    @property
    def data_digest(self) -> str:
        """The digest of the whole table with its responses, which an example has too."""
        return self.whole_digest or self.digest or self.load().digest

    @property
    def identity(self) -> str:
        """A key that is equal for sources with the same lines, whatever their other reading options."""
        return self.example or (
            f"{self.fingerprint} {self.options.sheet}" if self.fingerprint else self.digest
        )

    @property
    def is_pending(self) -> bool:
        """Whether a link names a table that has not been loaded yet."""
        return bool(self.digest) and self.rows is None

    @property
    def is_partial(self) -> bool:
        """Whether the rows or the responses are not available yet."""
        return self.is_pending or bool(self.ranges or self.whole_digest)

    @property
    def title(self) -> str:
        """The display name of the data."""
        return DATASETS[self.example].title if self.example else self.name or "Ranges only, no data yet"

    @property
    def units(self) -> Mapping[str, str]:
        """The unit or description of each column that has one."""
        if self.example:
            return frozendict(DATASETS[self.example].units)
        units = {issue.column: issue.cells[0] for issue in self.account.findings if issue.kind == "unit"}
        units |= {issue.column: "hours" for issue in self.account.findings if issue.kind == "duration"}
        return units | self.account.descriptions

    def load(self) -> LoadedTable:
        """Return the table in memory.

        Returns
        -------
        LoadedTable
            The rows, which are synthetic for `ranges`.

        Raises
        ------
        InputError
            If `is_pending` is True.
        """
        if self.example:
            return _load_example_table(self.example)
        if self.ranges:
            return _generate_synthetic_table(self.ranges)
        if self.rows is None:
            raise InputError(
                "The scenario does not include its data. "
                f"Load {format_quoted_list([self.name])} again to go on."
            )
        return self.rows


@cache
def _load_example_table(name: str) -> LoadedTable:
    return LoadedTable(ReadResult(load_dataset(name)), cache_size=64)


@lru_cache(maxsize=16)
def _generate_synthetic_table(ranges: tuple[Range, ...]) -> LoadedTable:
    """Generate placeholder rows that cover `ranges` uniformly and independently."""
    rng = np.random.default_rng(0)

    def generate_column(predictor_range: Range) -> pd.Series:
        if not predictor_range.levels:
            values = rng.permutation(
                np.linspace(predictor_range.low or 0, predictor_range.high or 0, _SYNTHETIC_ROW_COUNT)
            )
            return pd.Series(from_days(values.round().clip(-1e5, 1e6)) if predictor_range.dates else values)
        dtype = pd.CategoricalDtype(list(dict.fromkeys(predictor_range.levels)))
        return pd.Series(
            rng.permutation(np.resize(predictor_range.levels, _SYNTHETIC_ROW_COUNT)), dtype=dtype
        )

    columns = {predictor_range.name: generate_column(predictor_range) for predictor_range in ranges}
    return LoadedTable(ReadResult(pd.DataFrame(columns)))
