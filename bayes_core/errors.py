"""The exceptions that invalid input raises."""

from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """The error for input that cannot be used.

    It is a subclass of `ValueError`. Its attributes locate the cause, where they apply.

    Parameters
    ----------
    message : str
        The cause and the remedy.
    columns : iterable of str, optional
        The names of the columns that caused the error. The attribute is a tuple.
    guess : int, optional
        The index, from 0, of the guess that caused the error.
    line : int, optional
        The number, from 1, of the file line that caused the error.
    question : ReadIssue, optional
        The table reader's unresolved issue, which a reading option would resolve.
    """

    def __init__(
        self,
        message: str,
        columns: Iterable[str] = (),
        *,
        guess: int | None = None,
        line: int | None = None,
        question: Any = None,
    ) -> None:
        super().__init__(message)
        self.columns = tuple(columns)
        self.guess = guess
        self.line = line
        self.question = question

    @property
    def column(self) -> str:
        """The first of `columns`, or an empty string if there is none."""
        return self.columns[0] if self.columns else ""


class NotConvergedError(InputError):
    """The error for a model sampler that reaches its step limit before it converges.

    It has the parameters and attributes of `InputError`.
    """


class AmbiguousNumberError(InputError):
    """The error for a column whose values depend on whether the decimal mark is a point or a comma.

    It is also raised if a cell such as 1,3 could be either a number or a list of choices. It has the
    parameters and attributes of `InputError`.

    Attributes
    ----------
    column : str
        The name of the ambiguous column.
    """


class AmbiguousDateError(InputError):
    """The error for a column whose dates depend on whether the day or the month comes first.

    It has the parameters and attributes of `InputError`.

    Attributes
    ----------
    column : str
        The name of the ambiguous column.
    """


class StrayWordError(InputError):
    """The error for a column of numbers or dates that has a few cells that cannot be parsed as such.

    It has the parameters and attributes of `InputError`.

    Attributes
    ----------
    column : str
        The name of the column.
    words : tuple of str
        The first 100 distinct cells that cannot be parsed.
    """

    @property
    def words(self) -> tuple[str, ...]:
        """The first 100 distinct cells that cannot be parsed."""
        return tuple(self.question.cells)


class DoubtfulRowError(InputError):
    """The error for lines of a file that could be either data, or a summary or another header.

    It has the parameters and attributes of `InputError`.

    Attributes
    ----------
    lines : tuple of int
        The numbers, from 1, of the first 100 ambiguous lines.
    """

    @property
    def lines(self) -> tuple[int, ...]:
        """The numbers, from 1, of the first 100 ambiguous lines."""
        return tuple(self.question.lines)


def build_line_error(line: int, message: str) -> InputError:
    """Build an `InputError` whose text is "Line", the number `line`, and then `message`."""
    return InputError(f"Line {line:,} {message}", line=line)
