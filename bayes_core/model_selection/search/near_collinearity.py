"""Detection of small sets of nearly collinear columns, such as a total and its parts.

The residual direction of such a set can be fitted only by including all of its terms together, so a search
that flips one term at a time is unlikely to find it.
"""

import math

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.tolerances import TINY

_MAX_SELECTED_COLUMNS = 24
# A block's 1 − R² must lie between these bounds. Below the minimum, its column is exactly redundant.
_MIN_RELATIVE_RSS, _MAX_RELATIVE_RSS = 1e-13, 0.3


def find_collinear_blocks(evidence: MarginalLikelihood, space: ModelSpace) -> Array:
    """Return one model per well-predicted column: its term and those that forward selection chooses."""
    columns = evidence.r_factors[0, :, :-1]
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), TINY)
    column_count = columns.shape[1]
    selections, relative_rss = _run_forward_selections(
        columns.T @ columns, min(_MAX_SELECTED_COLUMNS, column_count - 1, evidence.n // 2)
    )
    # The extended BIC adds a penalty for selecting among many columns.
    penalty = np.arange(len(relative_rss))[:, None] * math.log(evidence.n * column_count)
    extended_bic = evidence.n * np.log(relative_rss) + penalty
    best_length = extended_bic.argmin(axis=0)
    targets = np.arange(column_count)
    members = np.eye(column_count, dtype=bool)
    for step, selected in enumerate(selections):
        members[targets, selected] |= step < best_length
    best_rss = relative_rss[best_length, targets]
    members = members[(best_rss > _MIN_RELATIVE_RSS) & (best_rss < _MAX_RELATIVE_RSS)]
    models = np.column_stack([members[:, term].any(axis=1) for term in space.columns])
    return np.unique(space.add_required_terms(models), axis=0)


def _run_forward_selections(gram: Array, step_count: int) -> tuple[Array, Array]:
    """Regress every column on the others by forward selection, given the unit-diagonal `gram` matrix.

    Returns the selected columns (step, target), and each target's 1 − R² (step + 1, target), which starts at
    1.
    """
    targets = np.arange(len(gram))
    cholesky_rows = np.zeros((len(gram), step_count, len(gram)))
    cross_products = gram.copy()
    residual_ss = np.tile(gram.diagonal(), (len(gram), 1))
    selections = np.zeros((step_count, len(gram)), dtype=int)
    relative_rss = np.ones((step_count + 1, len(gram)))
    for step in range(step_count):
        gains = np.where(
            residual_ss > _MIN_RELATIVE_RSS,
            cross_products**2 / np.maximum(residual_ss, _MIN_RELATIVE_RSS),
            -1,
        )
        gains[targets, targets] = -1
        selections[step] = selected = gains.argmax(axis=1)
        # Each step appends one row to every target's Cholesky factor.
        projection = (cholesky_rows[targets, :step, selected][:, None] @ cholesky_rows[:, :step])[:, 0]
        pivot = np.sqrt(np.where(gains[targets, selected] > 0, residual_ss[targets, selected], np.inf))
        cholesky_rows[:, step] = row = (gram[selected] - projection) / pivot[:, None]
        cross_products -= row * row[targets, targets, None]
        residual_ss -= row * row
        relative_rss[step + 1] = np.maximum(residual_ss[targets, targets], _MIN_RELATIVE_RSS)
    return selections, relative_rss
