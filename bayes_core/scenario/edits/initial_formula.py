"""The module suggests an initial formula for a table that has none."""

import pandas as pd

from bayes_core import limits
from bayes_core.errors import InputError
from bayes_core.formula.terms import Formula
from bayes_core.io.unresolved_issues import recover_report

_MAX_DEFAULT_PREDICTORS = 10


def suggest_formula(table: pd.DataFrame, response: str | None = None) -> str:
    """Return an additive formula of a numeric response on the first few usable columns of `table`.

    If `response` is None, it is chosen from the numeric columns. Raises InputError if there are none.
    """
    sample = table.iloc[:: len(table) // 5000 + 1]
    # A column with an unresolved issue is a last resort, since using it would prompt the user immediately.
    unresolved = [issue.column for issue in recover_report(table).questions if issue.column]
    usable = [
        str(name)
        for name, column in sample.items()
        if name not in unresolved
        and column.count() >= 0.5 * len(sample)
        and column.nunique() > 1
        and _is_candidate_predictor(str(name), column)
        and (column.dtype != float or is_bounded_numeric(table[name]))
    ]
    if response is None:
        numeric = [name for name in usable if table[name].dtype == float]
        continuous = [name for name in numeric if sample[name].nunique() > min(5, len(sample) / 2)]
        response = next((name for name in numeric if name.lower() in ("y", "response", "outcome")), None)
        numeric = numeric or [str(name) for name in table if is_bounded_numeric(table[name])] or unresolved
        if not numeric:
            raise InputError(
                "The table has no numeric column, so nothing can be the response. Check the file."
            )
        response = response or (continuous or numeric)[-1]
    max_predictors = min(_MAX_DEFAULT_PREDICTORS, max(len(table) // 3, 1))
    predictors = [name for name in usable if name != response][:max_predictors]
    # Missing values in different columns accumulate, and the model should keep at least half of the rows.
    while predictors and sample[predictors].notna().all(axis=1).mean() < 0.5:
        predictors.pop()
    predictors = predictors or [name for name in unresolved if name != response][:1]
    return str(Formula.from_columns(response, predictors))


def is_bounded_numeric(column: pd.Series) -> bool:
    """Return whether `column` is numeric, with no magnitude above `limits.MAX_MAGNITUDE`.

    Any formula can use such a column, so an initial formula never prevents a table from loading.
    """
    return column.dtype == float and bool(column.abs().max() <= limits.MAX_MAGNITUDE)


def _is_candidate_predictor(name: str, column: pd.Series) -> bool:
    if column.dtype == float:
        is_row_counter = len(column) > 5 and column.diff().nunique() == 1 and column.iloc[0] in (0, 1)
        return not (
            name.lower() in ("id", "row", "index")
            or (is_row_counter and name.lower() not in ("x", "t", "time"))
        )
    if column.dtype.kind == "M":
        return True
    has_few_levels = column.nunique() <= min(12, len(column) / 2)
    return has_few_levels and (
        column.dtype == "category" or not pd.to_numeric(column, errors="coerce").count()
    )
