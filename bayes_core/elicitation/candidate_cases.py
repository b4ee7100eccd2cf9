"""Generates rounded, realistic cases that duplicate no data row.

Cases are stored in shareable links, which must not disclose the data.
"""

import itertools

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.data.model_frame import Predictors
from bayes_core.formatting import choose_round_step
from bayes_core.posterior.predictor_grid import build_typical_case

Columns = dict[str, Array]

_CANDIDATE_COUNT = 1000
# These are the selection weights of finely rounded cases and of duplicates of data rows. Others have 1.
_FINE_WEIGHT, _DUPLICATE_WEIGHT = 1e-3, 1e-4
# These offsets, in rounding steps, are tried in order on a case that duplicates a data row.
_PERTURBATIONS = (1, -1, 0.5, -0.5, 0.1, -0.1)


def generate_candidates(data: Predictors) -> tuple[Columns, Array]:
    """Return candidate cases and their selection weights.

    Each sampled row is rounded both coarsely and finely. The fine version has a low weight, so it is
    selected only where it adds far more information.
    """
    exact = data.get_cases(_sample_row_indices(data))
    steps = _compute_rounding_steps(data, exact)
    clipped = dict(exact)
    for name in steps:
        # Extreme cases are hard for an expert to judge.
        clipped[name] = np.clip(exact[name], *np.quantile(exact[name], [0.05, 0.95]))
    coarse, is_coarse_duplicate = _round_cases(data, clipped, steps)
    fine, is_fine_duplicate = _round_cases(data, exact, _compute_rounding_steps(data, exact, 100))
    cases = {name: np.concatenate([coarse[name], fine[name]]) for name in exact}
    weights = np.repeat([1, _FINE_WEIGHT], len(is_coarse_duplicate))
    weights = np.where(
        np.concatenate([is_coarse_duplicate, is_fine_duplicate]), _DUPLICATE_WEIGHT * weights, weights
    )
    if data.qr.null_space.size:
        # Only combinations of values that the data lack can identify directions in their null space.
        rng = np.random.default_rng(0)
        sample_count = _CANDIDATE_COUNT + 2 * len(data.design.names)
        resampled = {name: rng.choice(values, sample_count) for name, values in coarse.items()}
        cases = {name: np.concatenate([cases[name], resampled[name]]) for name in cases}
        weights = np.append(
            weights, np.where(_is_duplicate_row(data, resampled), _DUPLICATE_WEIGHT, 1) * _FINE_WEIGHT
        )
    is_valid = data.design.is_defined(cases)
    return {name: values[is_valid] for name, values in cases.items()}, weights[is_valid]


def compute_central_case(data: Predictors) -> dict[str, float | str]:
    """Return a rounded case near the medians and at the modal levels that duplicates no data row."""
    exact = data.get_cases(_sample_row_indices(data))
    typical = build_typical_case(data)
    centre = {
        name: np.array([typical[name] if name in data.design.levels else data.ranges[name][1]], values.dtype)
        for name, values in exact.items()
    }
    case = _round_cases(data, centre, _compute_rounding_steps(data, exact))[0] if centre else {}
    return {name: data.design.to_case_value(name, values.item()) for name, values in case.items()}


def _sample_row_indices(data: Predictors) -> Array:
    """Return the indices of a sample of rows that covers every observed cell of every categorical term."""
    row_indices = [data.sample_row_indices(_CANDIDATE_COUNT)]
    if data.n > _CANDIDATE_COUNT:
        terms = data.design.formula.terms
        groups = {tuple(factor.column for factor in term if factor.is_categorical) for term in terms}
        for group in sorted(groups - {()}):
            sizes = [len(data.design.levels[name]) for name in group]
            cells = np.ravel_multi_index([data.variables[name, True] for name in group], sizes)
            row_indices.append(pd.Series(cells).drop_duplicates().index.to_numpy())
    return np.unique(np.concatenate(row_indices))


def _compute_rounding_steps(data: Predictors, cases: Columns, step_count: int = 12) -> dict[str, float]:
    """Return a round step for each many-valued numeric column: about 1/`step_count` of its 5–95% range."""
    steps = {}
    for name, values in cases.items():
        if name not in data.design.levels and len(np.unique(values)) > max(min(10, len(values) / 2), 2):
            low, high = np.quantile(values, [0.05, 0.95])
            is_integer = bool((values == np.round(values)).all())
            step = choose_round_step((high - low or np.ptp(values)) / step_count)
            steps[name] = max(step, 1.0 if is_integer else 0.0)
    return steps


def _round_cases(data: Predictors, cases: Columns, steps: dict[str, float]) -> tuple[Columns, Array]:
    """Round `cases` to multiples of `steps`, and perturb those that duplicate a data row.

    Return the new cases and a mask of those that are still duplicates.
    """
    cases = dict(cases)
    for name, step in steps.items():
        exact = cases[name]
        nearest = np.round(exact / step) * step
        # In a skewed column a step can be coarser than the small values, which keep two digits instead.
        roundings = [nearest, _round_significant(exact, 2), nearest + step * np.sign(exact - nearest)]
        validity_masks = [_is_valid_value(data, name, cases | {name: values}) for values in roundings]
        cases[name] = _round_significant(np.select(validity_masks, roundings, exact), 12)
    is_duplicate = _is_duplicate_row(data, cases)
    for perturbation, name in itertools.product(_PERTURBATIONS, steps):
        if not is_duplicate.any():
            break
        perturbed = {column: values[is_duplicate] for column, values in cases.items()}
        perturbed[name] = _round_significant(perturbed[name] + perturbation * steps[name], 12)
        is_better = _is_valid_value(data, name, perturbed) & ~_is_duplicate_row(data, perturbed)
        indices = np.flatnonzero(is_duplicate)[is_better]
        cases[name][indices] = perturbed[name][is_better]
        is_duplicate[indices] = False
    return cases, is_duplicate


def _round_significant(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _is_valid_value(data: Predictors, name: str, cases: Columns) -> Array:
    low, _, high = data.ranges[name]
    return np.asarray((cases[name] >= low) & (cases[name] <= high) & data.design.is_defined(cases, name))


def _is_duplicate_row(data: Predictors, cases: Columns) -> Array:
    """Return whether each case equals some data row in every predictor."""
    row_indices = np.arange(data.n)
    # Few rows match the rounded values of even one column, so filtering first leaves few to compare.
    for name in (name for name in cases if name not in data.design.levels):
        row_indices = row_indices[pd.Index(data.variables[name, False][row_indices]).isin(cases[name])]
    observed_rows = set(
        zip(*(values.tolist() for values in data.get_cases(row_indices).values()), strict=True)
    )
    case_rows = zip(*(values.tolist() for values in cases.values()), strict=True)
    return np.array([case in observed_rows for case in case_rows])
