"""Selects the cases to ask an expert about, by greedy D-optimal design."""

import math

import numpy as np
import pandas as pd

from bayes_core import limits
from bayes_core.array_utils import Array, compute_r_factors
from bayes_core.data.model_frame import Predictors
from bayes_core.elicitation.candidate_cases import generate_candidates
from bayes_core.errors import InputError
from bayes_core.formula.cases import Cases
from bayes_core.io.types.column_values import from_days
from bayes_core.tolerances import RELATIVE_TOLERANCE, TINY

_RIDGE = 1e-6
# A case that was already asked or selected has this weight, far below that of any other candidate.
_REPEAT_WEIGHT = 1e-12


def suggest_cases(data: Predictors, count: int | None = None, asked: Cases | None = None) -> pd.DataFrame:
    """Suggest rounded, realistic cases that best identify the coefficients.

    Cases are selected one at a time to maximise |X̃'X̃|, where X̃ has the design rows of the selected cases
    and of those in `asked`. No case duplicates a data row, unless the data contain every candidate, as
    those of a factorial design do.

    Parameters
    ----------
    data : Predictors
        The model and its predictor values. Responses are not read.
    count : int, optional
        The number of cases, from 1 to 1,000. The default is one per coefficient.
    asked : DataFrame, mapping of columns, or sequence of mappings, optional
        Cases that the expert has already judged, which the new cases complement.

    Returns
    -------
    DataFrame
        `count` rows, with one column per predictor in its original units. If the model has no predictors,
        there are no columns.

    Raises
    ------
    InputError
        If `count` is not an integer within its limits.
    """
    k = len(data.design.names)
    count = k if count is None else count
    if not isinstance(count, int) or not 0 < count <= limits.MAX_GUESSES:
        raise InputError(f"count must be a whole number from 1 to {limits.MAX_GUESSES:,}, but is {count!r}.")
    if not data.design.predictors:
        return pd.DataFrame(index=range(count))
    cases, weights = generate_candidates(data)
    rows = data.qr.standardize_contrasts(data.design.encode(cases))[0]
    _, singular_values, directions = np.linalg.svd(rows, full_matrices=False)
    whitening = (
        directions.T
        / np.maximum(singular_values, RELATIVE_TOLERANCE * singular_values[0] + TINY)
        * math.sqrt(len(rows))
    )
    rows = rows @ whitening
    prior_rows = np.eye(rows.shape[1]) * _RIDGE**0.5
    if asked is not None:
        repeated = {row.tobytes() for row in data.design.encode(asked)}
        weights[[row.tobytes() in repeated for row in data.design.encode(cases)]] = _REPEAT_WEIGHT
        prior_rows = np.vstack(
            [prior_rows, data.qr.standardize_contrasts(data.design.encode(asked))[0] @ whitening]
        )

    selected = _extend_selection(rows, prior_rows, weights, [], count)
    # A greedy selection ignores later ones, so each is removed and selected again.
    for _ in range(2 * count if count <= 30 else 0):
        selected = _extend_selection(rows, prior_rows, weights, selected[1:], count)
    table = pd.DataFrame({name: values[selected] for name, values in cases.items()})
    for name in data.design.date_columns & set(cases):
        table[name] = from_days(table[name].to_numpy())
    return table.sort_values(list(cases)).reset_index(drop=True)


def _extend_selection(
    rows: Array, prior_rows: Array, weights: Array, selected: list[int], count: int
) -> list[int]:
    """Extend `selected` to `count` indices, each time by the row of largest weighted prediction variance."""
    covariance_factor = np.linalg.inv(compute_r_factors(np.vstack([prior_rows, rows[selected]])))
    whitened = rows @ covariance_factor
    selected = list(selected)
    row_hashes = np.einsum("ij,j->i", rows, np.sqrt(np.arange(2, rows.shape[1] + 2))).round(9)
    weights = weights.copy()
    marked_count = 0
    while len(selected) < count:
        for row_index in selected[marked_count:]:
            weights[row_hashes == row_hashes[row_index]] = _REPEAT_WEIGHT
        marked_count = len(selected)
        variance = np.einsum("ij,ij->i", whitened, whitened)
        best_index = int((variance * weights).argmax())
        selected.append(best_index)
        predictive_sd = math.sqrt(1 + variance[best_index])
        whitened -= np.outer(
            whitened @ whitened[best_index], whitened[best_index] / (predictive_sd * (1 + predictive_sd))
        )
    return selected
