"""Detection of cases that lie outside the data."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayes_core.data.model_frame import Predictors
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.least_squares import solve_least_squares
from bayes_core.formatting import format_list
from bayes_core.formula.cases import Cases, as_columns
from bayes_core.tolerances import RELATIVE_TOLERANCE

_max_leverage_cache: WeakKeyDictionary[Predictors, float] = WeakKeyDictionary()


def extrapolated(data: Predictors, cases: Cases) -> tuple[pd.DataFrame, pd.Series]:
    """Test whether each case lies outside the data, by numeric predictor and jointly.

    Parameters
    ----------
    data : Predictors or Regression
        The data and formula.
    cases : DataFrame or dict
        The predictors' values, with one row per case.

    Returns
    -------
    by_predictor : DataFrame of bool
        One row per case and one column per numeric predictor. An entry is True if the value is outside the
        predictor's range in the rows used.
    is_unusual : Series of bool
        Whether each case's leverage x'(X'X)⁻¹x exceeds that of every row used.

    Raises
    ------
    InputError
        If a case does not match the formula.
    """
    columns, case_count = as_columns(cases)
    index = cases.index if isinstance(cases, pd.DataFrame) else pd.RangeIndex(case_count)
    qr = data.qr
    mode, covariance_factor, _ = solve_least_squares(qr.r_factor, qr.null_space)
    least_squares_fit = Belief(data, mode, covariance_factor, qr.null_space, 0, 0)
    if data not in _max_leverage_cache:
        _max_leverage_cache[data] = max(
            float(least_squares_fit.compute_contrast_moments(block)[1].max())
            for block, _ in data.iter_blocks()
        )
    leverage = np.concatenate(
        [
            least_squares_fit.compute_contrast_moments(rows)[1]
            for rows in data.design.iter_encoded_blocks(cases)
        ]
    )
    numeric_names = [name for name in data.design.predictors if name in data.ranges]
    is_outside = np.zeros((case_count, len(numeric_names)), dtype=bool)
    for j, name in enumerate(numeric_names):
        values = data.design.convert_dates_to_days(name, columns[name]).astype(float)
        low, _, high = data.ranges[name]
        is_outside[:, j] = (values < low) | (values > high)
    is_unusual = leverage > _max_leverage_cache[data] * (1 + RELATIVE_TOLERANCE)
    return pd.DataFrame(is_outside, index, numeric_names), pd.Series(is_unusual, index)


def extrapolation(data: Predictors, cases: Cases) -> pd.Series:
    """Describe in words how each case lies outside the data, by the tests of `extrapolated`.

    Parameters
    ----------
    data : Predictors or Regression
        The data and formula.
    cases : DataFrame or dict
        The predictors' values, with one row per case.

    Returns
    -------
    Series of str
        For each case, the predictors that are out of range, or else "an unusual combination" if its
        leverage is too high, or else an empty string.

    Raises
    ------
    InputError
        If a case does not match the formula.
    """
    by_predictor, is_unusual = extrapolated(data, cases)
    is_outside, names = by_predictor.to_numpy(), by_predictor.columns.to_numpy()
    reasons = np.where(is_unusual, "an unusual combination", "").astype(object)
    for i in np.flatnonzero(is_outside.any(axis=1)):
        reasons[i] = f"{format_list(names[is_outside[i]], 3)} outside the data"
    return pd.Series(reasons, is_unusual.index, "str", "extrapolation")
