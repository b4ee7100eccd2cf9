"""Stores unresolved read issues in `DataFrame.attrs`, and raises one when a model depends on it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_core.errors import InputError
from bayes_core.io.cell_grid import RawColumn, match_regex
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.read_report import ReadReport
from bayes_core.io.reading_options import ColumnOptions, ReadingOptions
from bayes_core.io.types.factorized_column import FactorizedColumn, are_likely_typos
from bayes_core.io.types.number_notation import NUMBER_PATTERNS


def attach_unresolved_issues(table: pd.DataFrame, report: ReadReport) -> None:
    """Set `table.attrs` to the unresolved issues and the confirmed text columns of `report`.

    The values are plain lists and dicts, because pandas copies `attrs` and writes them to Parquet.
    """
    text_columns = [name for name, options in report.used.columns.items() if options.type == "text"]
    code_columns = [issue.column for issue in report.findings if issue.kind == "codes"]
    unresolved = [issue.model_dump(mode="json") for issue in report.questions]
    attributes = {"questions": unresolved, "text": [*text_columns, *code_columns]}
    table.attrs = {name: value for name, value in attributes.items() if value}


def recover_report(table: pd.DataFrame) -> ReadReport:
    """Rebuild the part of the read report that is stored in `table.attrs`."""
    text_options = {name: ColumnOptions(type="text") for name in table.attrs.get("text", []) if name in table}
    return ReadReport(
        used=ReadingOptions(columns=text_options),
        findings=table.attrs.get("questions", []),
        descriptions=table.attrs.get("descriptions", {}),
    )


def raise_unresolved_issues(table: pd.DataFrame, text_columns: Iterable[str]) -> None:
    """Raise the first unresolved issue about the table's rows or about one of `text_columns`.

    A column that is neither categorical nor confirmed as text is also rejected if it holds numbers.
    """
    unresolved = [ReadIssue(**issue) for issue in table.attrs.get("questions", [])]
    for issue in unresolved:
        if not issue.column:
            raise issue.to_error()
    confirmed_text = set(table.attrs.get("text", []))
    columns = {str(name): name for name in table.columns}
    for name in text_columns:
        column = table[columns[name]]
        # An issue about a column that no longer exists may apply to this one, if it was renamed.
        for issue in unresolved:
            may_apply = issue.column == name or issue.column not in columns
            if may_apply and column.isin(issue.cells).any():
                raise issue.replace(column=name).to_error()
        if name not in confirmed_text and not isinstance(column.dtype, pd.CategoricalDtype):
            _validate_text_not_numeric(name, column)


def _validate_text_not_numeric(name: str, column: pd.Series) -> None:
    """Raise InputError for numbers stored as text, which would otherwise silently become categories."""
    category_hint = "put it in C() if it really is a category"
    if column.dtype.kind in "mc":
        raise InputError(f"'{name}' holds {column.dtype} values. Turn them into numbers, or {category_hint}.")
    text = pa.table({name: column.astype("str")})[name].cast(pa.string())
    factorized = FactorizedColumn.from_raw_column(name, RawColumn(text), lines=np.arange(1, len(column) + 1))
    is_filled = ~factorized.match_values([""])
    if not match_regex(factorized.cells, "[0-9]").any():
        return
    is_non_numeric = is_filled & ~match_regex(factorized.cells, "|".join(NUMBER_PATTERNS.values()))
    if is_filled.any() and not is_non_numeric.any():
        raise InputError(f"'{name}' holds numbers stored as text. Convert it to numbers, or {category_hint}.")
    if is_non_numeric.any() and are_likely_typos(is_non_numeric[is_filled], factorized.counts[is_filled]):
        raise (
            factorized.build_issue("stray?", is_non_numeric)
            .replace(lines=())
            .to_error(f"Correct the cell, or {category_hint}.")
        )
