"""Defines the records of what the reader changed or could not decide, and their messages."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from bayes_core.array_utils import Array
from bayes_core.errors import (
    AmbiguousDateError,
    AmbiguousNumberError,
    DoubtfulRowError,
    InputError,
    StrayWordError,
)
from bayes_core.formatting import format_list, format_quoted_list, truncate_text
from bayes_core.frozen_record import Name, Record

IssueKind = Literal[
    # These report excluded rows.
    "title",
    "note",
    "repeated header",
    "summary",
    "dropped",
    # These report other properties of the file and its layout.
    "hidden sheet",
    "merged",
    "bad bytes",
    "no header",
    "descriptions",
    "renamed",
    "row names",
    "encoding",
    "unreadable column",
    "other objects",
    # These report a column's missing values and conversions.
    "gaps",
    "missing",
    "recoded",
    "unit",
    "decimal comma",
    "dates",
    "codes",
    "normalized",
    "duration",
    # These report what a typed file format declares about a column.
    "declared dates",
    "periods",
    "impossible date",
    "not dates",
    "time zone",
    "clock",
    "clock change",
    "declared unit",
    "declared missing",
    "declared category",
    "shared label",
    "single precision",
    "long integers",
    "64-bit integers",
    # These suggest an optional change to a column.
    "twins",
    "likely missing",
    # These concern rows, and must be resolved before any fit.
    "summary?",
    "header?",
    # These concern a column, and must be resolved before a model uses it.
    "decimal?",
    "choices?",
    "mark?",
    "stray?",
    "stray date?",
    "stray duration?",
    "none?",
    "day first?",
    "label?",
    "formula?",
]
MAX_LISTED_ITEMS = 100
# For these kinds, `cells` holds names and formats instead of data values.
_KINDS_WITHOUT_VALUES = (
    "encoding",
    "unreadable column",
    "other objects",
    "declared dates",
    "periods",
    "not dates",
    "clock",
    "clock change",
)
_ENCODING_NAMES = {"cp1252": "Windows-1252", "windows-1252": "Windows-1252"}


class ReadIssue(Record):
    """A conversion, omission, suggestion or ambiguity found while reading a file.

    `count` is the number of affected rows or cells. `lines` and `cells` list the first of them in file
    order. `row` is the first one's row number in the table, from 1. `column` is empty if the issue is
    about rows or the whole file.
    """

    kind: IssueKind
    column: Name = ""
    count: int = 0
    lines: Annotated[tuple[int, ...], Field(max_length=MAX_LISTED_ITEMS)] = ()
    cells: Annotated[tuple[Name, ...], Field(max_length=MAX_LISTED_ITEMS)] = ()
    row: int = 0

    @classmethod
    def from_lines(
        cls, kind: IssueKind, lines: Sequence[int] | Array, cells: Iterable[str] = (), **fields: Any
    ) -> ReadIssue:
        """Build an issue that counts all `lines`, and lists the first lines and distinct `cells`."""
        distinct_cells = tuple(dict.fromkeys(cell[:1000] for cell in cells))
        first_lines = tuple(int(line) for line in lines[:MAX_LISTED_ITEMS])
        return cls(
            kind=kind, count=len(lines), lines=first_lines, cells=distinct_cells[:MAX_LISTED_ITEMS], **fields
        )

    @property
    def is_unresolved(self) -> bool:
        """Whether the user must resolve this issue before the rows or the column are used."""
        return self.kind.endswith("?")

    @property
    def is_auto_exclusion(self) -> bool:
        """Whether the reader excluded these lines automatically."""
        return self.kind in ("title", "note", "repeated header", "summary")

    @property
    def is_suggestion(self) -> bool:
        """Whether this issue proposes an optional change to a column."""
        return self.kind in ("twins", "likely missing")

    @property
    def is_routine(self) -> bool:
        """Whether this issue is too common to be listed in the report's notes."""
        return self.kind in ("gaps", "decimal comma", "declared dates", "single precision", "64-bit integers")

    def mask_values(self) -> ReadIssue:
        """Return the issue without data values, for display while responses are hidden.

        In an issue about a column, every digit in `cells` becomes 9. Other issues lose their `cells`.
        Issues whose `cells` are names or formats are unchanged.
        """
        if self.kind in _KINDS_WITHOUT_VALUES:
            return self
        return self.replace(cells=[re.sub(r"\d", "9", cell) for cell in self.cells if self.column])

    def __str__(self) -> str:
        return _MESSAGE_TEMPLATES[self.kind].format(
            column=format_quoted_list([self.column]),
            cell=format_quoted_list(self.cells[:1]),
            bare=truncate_text("".join(self.cells[:1])),
            cells=format_quoted_list(self.cells, 4),
            last="".join(self.cells[-1:]),
            others=format_quoted_list(self.cells[1:], 4),
            format=f" ({self.cells[0]})" if any(self.cells) else "",
            encoding=_ENCODING_NAMES.get("".join(self.cells), "".join(self.cells)),
            such_as=f" ({format_quoted_list(self.cells, 3)})" if self.cells else "",
            lines=self._format_lines(),
            Lines=self._format_lines().capitalize(),
            where=self._format_location(),
            first_line=f"{self.lines[0]:,}" if self.lines else "",
            in_all=f" ({self.count:,} such cells in all)" if self.count > 1 else "",
            was="was" if self.count == 1 else "were",
        )

    def _format_lines(self) -> str:
        overflow = [f"{self.count - 5:,} more"] if self.count > 5 else []
        line_list = format_list([*(f"{line}" for line in self.lines[:5]), *overflow])
        return f"line {line_list}" if self.count == 1 else f"lines {line_list}"

    def _format_location(self) -> str:
        line = f" (line {self.lines[0]:,} of the file)" if self.lines else ""
        return f"row {self.row:,}{line}"

    def to_error(self, remedy: str = "") -> InputError:
        """Return the exception for this unresolved issue.

        The default `remedy` names the arguments of `read_table` that resolve it.
        """
        remedy = remedy or _REMEDIES[self.kind].format(
            column=repr(self.column), cells=list(self.cells[:3]), lines=list(self.lines[:10])
        )
        error_type = _ERROR_TYPES.get(self.kind, StrayWordError)
        line = self.lines[0] if self.lines else None
        return error_type(f"{self} {remedy}".strip(), filter(None, [self.column]), line=line, question=self)


_ERROR_TYPES: dict[IssueKind, type[InputError]] = {
    "summary?": DoubtfulRowError,
    "header?": DoubtfulRowError,
    "decimal?": AmbiguousNumberError,
    "choices?": AmbiguousNumberError,
    "day first?": AmbiguousDateError,
    "formula?": InputError,
}
_MESSAGE_TEMPLATES: dict[IssueKind, str] = {
    "title": "{Lines}, above the table, {was} left out{such_as}.",
    "note": "{Lines} {was} left out as a remark{such_as}.",
    "repeated header": "{Lines} {was} left out as the header again.",
    "summary": "{Lines} {was} left out as a summary of other rows{such_as}.",
    "dropped": "{Lines} {was} left out, as you chose.",
    "hidden sheet": "Hidden sheets were passed over{such_as}.",
    "merged": "Merged cells, starting on {lines}, give their value to each row that they cover.",
    "bad bytes": "{column} has characters that are not in this encoding, on {lines}. They show as �.",
    "no header": "The file has no header, so its columns are called V1, V2 and so on.",
    "descriptions": "{Lines} {was} read as the columns' descriptions.",
    "renamed": "Two columns are called {cell}, so the later one is now {column}.",
    "row names": "The first column has no name, and was read as the rows' names.",
    "encoding": "The file's text is not UTF-8, and was read as {encoding}. If letters look "
    "wrong, choose another encoding.",
    "unreadable column": "The column {cell} was left out, since it holds {last}.",
    "other objects": "Objects that are not tables were left out{such_as}.",
    "normalized": "In {column}, {cells} had another Unicode form on {lines}, and now has the usual (NFC).",
    "duration": "{column} holds durations or times of day, which were read as a number of hours.",
    "declared dates": "{column} has a date format{format}, and was read as dates.",
    "periods": "{column} holds periods{format}. Each was read as its first day.",
    "impossible date": "In {column}, row {first_line} has {bare}{in_all}, which is no date of the years 1 to "
    "9999. It counts as missing.",
    "not dates": "{column} has a date format{format}, but most values are no dates, so it stays numbers.",
    "time zone": "{column} is read in UTC, so a date may be a day off from the one in your own time zone.",
    "clock": "{column} has the clock times of {bare}.",
    "clock change": "{column} spans a change of the clocks in {bare}. All its rows are read in winter time, "
    "so that the time between them is right.",
    "declared unit": "{column} holds durations, in {bare}.",
    "declared missing": "In {column}, the file declares {cells} missing, on {lines}.",
    "declared category": "{column} is stored as a category, so its numbers are labels.",
    "shared label": "In {column}, several codes have the label {cell}. They stay apart, as {others}.",
    "single precision": "{column} is stored in single precision, and was read as its shortest decimals, such "
    "as 0.2 for 0.200000003.",
    "64-bit integers": "{column} holds R's 64-bit integers.",
    "long integers": "{column} is text, since its whole numbers have too many digits to compute with.",
    "gaps": "{column} has no value on {lines}{such_as}.",
    "missing": "In {column}, {cells} counted as missing, on {lines}.",
    "recoded": "In {column}, {cells} {was} recoded as you chose, on {lines}.",
    "unit": "{column} is in {bare}, which was dropped from its cells.",
    "decimal comma": "{column} has decimal commas.",
    "dates": "{column} holds dates, which enter a model in days.",
    "codes": "{column} is text, since cells such as {cell} are not numbers in one unit.",
    "twins": "{column} has {cells}, which count as different categories.",
    "likely missing": "In {column}, {bare} may be a code for a missing value. It is on {lines}.",
    "summary?": "{Lines}{such_as} may be a summary, but the numbers do not match the other rows. Is it data?",
    "header?": "{Lines}{such_as} may be the header of another table. Is it data?",
    "decimal?": "{column} has numbers such as {bare}, in {where}, which read differently with a decimal "
    "point and with a decimal comma. Which mark does it use?",
    "choices?": "{column} has {cell}, in {where}, which may be a list of choices or a number with a "
    "decimal comma. Which is it?",
    "mark?": "{column} holds numbers, but {where} has {cell}{in_all}, with the other decimal mark.",
    "stray?": "{column} holds numbers, but {where} has {cell}{in_all}.",
    "stray date?": "{column} holds dates, but {where} has {cell}{in_all}.",
    "stray duration?": "{column} holds durations, but {where} has {cell}{in_all}, in no known unit.",
    "none?": "{column} holds numbers, but {where} has {cell}{in_all}. Does that mean zero, or no value?",
    "day first?": "{column} has dates such as {bare}, in {where}, which read both day first and month "
    "first. Which comes first?",
    "label?": "{column} has {cell} in {where}{in_all}. Is that a category like the others, or no value?",
    "formula?": "{column} has a formula with no stored result in {where}{in_all}. Open the workbook in a "
    "spreadsheet program and save it, so that the results are stored.",
}
_ROW_REMEDY = "Pass keep={lines} or drop={lines} to read_table."
_CELL_REMEDY = "Correct the cell, or pass missing={cells} or text=[{column}] to read_table."
_REMEDIES: dict[IssueKind, str] = {
    "summary?": _ROW_REMEDY,
    "header?": _ROW_REMEDY,
    "decimal?": "Pass decimal='.' or decimal=',' to read_table.",
    "choices?": "Pass text=[{column}] or decimal=',' to read_table.",
    "mark?": _CELL_REMEDY,
    "stray?": _CELL_REMEDY,
    "stray date?": _CELL_REMEDY,
    "stray duration?": _CELL_REMEDY,
    "none?": "Pass columns={{{column}: {{'recode': {{{cells[0]!r}: '0'}}}}}}, missing={cells} or "
    "text=[{column}] to read_table.",
    "day first?": "Pass day_first=True or day_first=False to read_table.",
    "label?": "Pass text=[{column}] or missing={cells} to read_table.",
    "formula?": "",
}

ALL_ROWS_EXCLUDED_MESSAGE = "Every row is left out. Put some back."
