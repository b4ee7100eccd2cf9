"""Defines the options for reading a file. The reader detects a value for each option that is unset."""

import codecs
import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from bayes_core import limits
from bayes_core.formatting import truncate_text
from bayes_core.frozen_record import EMPTY_MAPPING, FROZEN, Name, Record

DecimalMark = Literal[".", ","]
ColumnType = Literal["number", "text", "date"]


def _to_string_tuple(value: Any) -> Any:
    """Convert a scalar or an iterable to a tuple of distinct, stripped strings."""
    items = [value] if isinstance(value, str) or not hasattr(value, "__iter__") else value
    return tuple(dict.fromkeys(str(item).strip() for item in items))


CellValues = Annotated[tuple[Name, ...], BeforeValidator(_to_string_tuple), Field(max_length=1_000)]
LineNumbers = Annotated[
    tuple[Annotated[int, Field(ge=1, lt=2**31)], ...], Field(max_length=limits.MAX_LISTED_LINES)
]


class ColumnOptions(Record):
    """The options for reading one column.

    Parameters
    ----------
    type : {"number", "text", "date"}, optional
        The column's type. By default it is inferred.
    decimal : {".", ","}, optional
        The decimal mark. It overrides `ReadingOptions.decimal`.
    day_first : bool, optional
        Whether the day precedes the month in dates such as 01/02/2026. It overrides
        `ReadingOptions.day_first`.
    missing : str, float or sequence of them, optional
        Codes for a missing value, in addition to the defaults and `ReadingOptions.missing`.
    labels : str or sequence of str, optional
        Words, such as "NA", that are categories in this column and do not mean a missing value.
    recode : dict of str to str, optional
        A mapping from a cell's text to the text to read instead.

    Raises
    ------
    InputError
        If an option is invalid.
    """

    type: ColumnType | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    missing: CellValues = ()
    labels: CellValues = ()
    recode: Annotated[dict[Name, Name], Field(max_length=1_000), FROZEN] = EMPTY_MAPPING


def add_hour_codes(options: ColumnOptions) -> ColumnOptions:
    """Return `options` with each missing code such as 7:12 also listed in hours (7.2), for durations."""
    time_matches = filter(None, (re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", code) for code in options.missing))
    hours = [
        (3600 * int(match[1]) + 60 * int(match[2]) + int(match[3] or 0)) / 3600 for match in time_matches
    ]
    return options.replace(missing=(*options.missing, *hours)) if hours else options


class ReadingOptions(Record):
    """The options for reading a file.

    The reader detects a value for each option that is None. Line numbers start at 1, as in a spreadsheet.

    Parameters
    ----------
    sheet : str, optional
        The workbook's sheet or the rda file's table. By default it is the first of `sheet_names`.
    encoding : str, optional
        The name of any text encoding that Python supports.
    separator : str, optional
        The character between cells. " " means any run of spaces and tabs, and "" a single column.
    header : sequence of int, optional
        The line numbers of the header, at most 20. The first line names the columns, and any others
        describe them. An empty sequence means that there is no header.
    drop : sequence of int, optional
        The lines to exclude.
    keep : sequence of int, optional
        The lines to read as data, even if they resemble a note, a summary or a header.
    decimal : {".", ","}, optional
        The decimal mark of every column that does not set its own.
    day_first : bool, optional
        Whether the day precedes the month in dates, for every column that does not set its own order.
    missing : str, float or sequence of them, optional
        Additional codes for a missing value, in every column.
    columns : dict of str to ColumnOptions, optional
        The options of individual columns, by column name.

    Raises
    ------
    InputError
        If an option is invalid.
    """

    sheet: Name | None = None
    encoding: Name | None = None
    separator: Annotated[str, Field(pattern=r"^[\t -!#-~]?$")] | None = None
    header: Annotated[LineNumbers, Field(max_length=20)] | None = None
    drop: LineNumbers = ()
    keep: LineNumbers = ()
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    missing: CellValues = ()
    columns: Annotated[dict[Name, ColumnOptions], Field(max_length=limits.MAX_TABLE_COLUMNS), FROZEN] = (
        EMPTY_MAPPING
    )

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            b"a".decode(encoding, errors="replace")
        except LookupError, ValueError:
            raise ValueError(
                f"there is no such encoding as '{truncate_text(encoding)}'. Try 'utf-8', 'cp1252' or 'cp1250'"
            ) from None
        return codecs.lookup(encoding).name

    def get_column_options(self, name: str) -> ColumnOptions:
        """Return a column's effective options, which combine its own with those of the whole table.

        Parameters
        ----------
        name : str
            The column's name.

        Returns
        -------
        ColumnOptions
            The column's own `decimal` and `day_first` take precedence. `missing` has the codes of both.
        """
        column_options = self.columns.get(name, _DEFAULT_COLUMN_OPTIONS)
        if not self.missing and self.decimal is None and self.day_first is None:
            return column_options
        return column_options.replace(
            decimal=column_options.decimal or self.decimal,
            day_first=self.day_first if column_options.day_first is None else column_options.day_first,
            missing=(*self.missing, *column_options.missing),
        )

    def with_column(self, name: str, **changes: Any) -> ReadingOptions:
        """Return a copy in which some options of one column are changed.

        Parameters
        ----------
        name : str
            The column's name.
        **changes
            New values for fields of `ColumnOptions`, such as ``type="text"``.

        Returns
        -------
        ReadingOptions
            The copy. Its `columns` omits any column whose options all have their default values.

        Raises
        ------
        InputError
            If `changes` has an unknown field or an invalid value.
        """
        columns = self.columns | {name: self.columns.get(name, _DEFAULT_COLUMN_OPTIONS).replace(**changes)}
        return self.replace(
            columns={
                name: column_options
                for name, column_options in columns.items()
                if column_options != _DEFAULT_COLUMN_OPTIONS
            }
        )

    def redact_other_columns(self, names: Collection[str]) -> ReadingOptions:
        """Return a copy whose column options contain cell text only for the columns in `names`.

        Other columns lose `labels`, `recode` and non-numeric `missing` codes, so words in a numeric column
        become unresolved issues again. Numeric codes stay, because they would otherwise be read as data.
        """
        options = self
        for name, column_options in self.columns.items():
            if name not in names:
                codes = [code for code in column_options.missing if re.fullmatch(r"[-+−]?[\d.,]+", code)]
                options = options.with_column(name, missing=codes, labels=(), recode={})
        return options


_DEFAULT_COLUMN_OPTIONS = ColumnOptions()
