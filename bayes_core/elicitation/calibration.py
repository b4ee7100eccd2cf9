"""Calibrates a prior whose marginals, t distributions on 2a degrees of freedom, match elicited ranges."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_core import limits
from bayes_core.array_utils import Array, is_number, zero_rounding_error
from bayes_core.data.model_frame import Predictors
from bayes_core.distributions.credible_level import compute_tail_probability
from bayes_core.distributions.student_t import t_quantile
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.errors import InputError
from bayes_core.formatting import format_number
from bayes_core.formula.cases import Cases
from bayes_core.formula.response import Transform
from bayes_core.inference import prior_alone
from bayes_core.priors.hyperparameter_limits import get_variance_ratio_error
from bayes_core.priors.pseudo_observations import PseudoObservations

# The prior degrees of freedom of the residual variance, 2a, unless the expert states them.
DEFAULT_VARIANCE_DF = 10.0
# Above this asymmetry, a symmetric prior misstates a range.
MAX_ASYMMETRY = 0.1


def get_t_critical_value(a: Any, level: float = 0.9) -> Any:
    """Return the half-width of the central `level` interval of a standard t on 2`a` degrees of freedom."""
    return -t_quantile(2 * a, compute_tail_probability(level))


def calibrate_residual_sd(data: Predictors, mean: float, largest: float, a: float) -> float:
    """Return the σ₀ for which `largest` is the 95th percentile of single responses around `mean`."""
    difference = data.response.apply_scalar(largest) - data.response.apply_scalar(mean)
    if not 1 / limits.MAX_MAGNITUDE < difference < limits.MAX_MAGNITUDE:
        raise InputError(
            f"The largest realistic value, {format_number(largest)}, must be above the guess, "
            f"{format_number(mean)}."
        )
    return float(difference / get_t_critical_value(a))


def compute_largest_value(data: Predictors, mean: float, sigma: float, a: float) -> float:
    """Return the 95th percentile of single responses around `mean`, inverting `calibrate_residual_sd`."""
    return float(data.response.invert(data.response.apply_scalar(mean) + get_t_critical_value(a) * sigma))


def compute_d(transform: Transform, low: float, high: float, level: float, a: float, sigma: float) -> float:
    """Return the d with which a guess, by itself, has a central `level` range as wide as `low` to `high`."""
    half_width = (transform.apply_scalar(high) - transform.apply_scalar(low)) / 2
    if not half_width > 0:
        raise InputError(
            f"A range needs its low end, {format_number(low)}, below its high end, {format_number(high)}."
        )
    return float(min(half_width / get_t_critical_value(a, level) / sigma, limits.MAX_MAGNITUDE) ** 2)


def calibrate_unadjusted_d(
    transform: Transform, low: float, high: float, level: float, a: float, sigma: float
) -> float:
    """Return the result of `compute_d`, or raise InputError if it is outside the limits on d."""
    d = compute_d(transform, low, high, level, a, sigma)
    if get_variance_ratio_error(d):
        raise InputError(
            f"The range {format_number(low)} to {format_number(high)} is too {'wide' if d > 1 else 'narrow'} "
            f"for the noise, σ₀ = {format_number(sigma)}: it needs a d outside {limits.MIN_D:g} to "
            f"{limits.MAX_D:g}. Change the range or the largest realistic value."
        )
    return d


def adjust_d_for_overlap(encoded_prior: EncodedPrior, unadjusted_d: Array) -> Array:
    """Divide each of `unadjusted_d` by its guess's leverage among all the guesses.

    Without this adjustment, guesses that overlap would make the prior narrower than the expert stated.
    """
    basis = np.linalg.qr(encoded_prior.rows @ encoded_prior.row_space / np.sqrt(unadjusted_d)[:, None])[0]
    leverage = np.square(basis).sum(axis=1).round(12)
    return np.asarray(unadjusted_d / np.maximum(leverage, unadjusted_d / limits.MAX_D))


def prior_from_answers(
    plan: Predictors,
    cases: Cases,
    low: ArrayLike,
    high: ArrayLike,
    largest: float,
    noise_at: int = 0,
    noise_worth: float = DEFAULT_VARIANCE_DF,
    level: float = 0.9,
    baselines: Sequence[Mapping[str, Any] | None] | None = None,
) -> PseudoObservations:
    """Build the prior that reproduces an expert's best guesses and ranges.

    With t the 95th percentile of a t distribution on 2a degrees of freedom, h the half-width of a 90%
    range, and H the guess's leverage among the guesses:

        σ₀ = (largest − guess)/t      b = a·σ₀²      d = (h/(t·σ₀))²/H

    The prior therefore reproduces each range exactly, unless guesses overlap. An asymmetric range is
    fitted by its width alone, which `review` reports. All judgements are in the response's original units.

    Parameters
    ----------
    plan : Predictors
        The model and its predictor values. Responses are not read.
    cases : DataFrame, mapping of columns, or sequence of mappings
        One case per guess, with the best guess in the response's column.
    low, high : array_like
        The ends of each guess's central range for the mean response, with probability `level`.
    largest : float
        The largest realistic value: the 95th percentile of single responses whose mean is the guess at
        index `noise_at`.
    noise_at : int, default 0
        The zero-based index of the guess to which `largest` refers. That guess must have no baseline.
    noise_worth : float, default 10
        The weight of the opinion on the residual variance, as a number of rows. It equals 2a.
    level : float, default 0.9
        The probability of each range. Use 0.5 for quartiles.
    baselines : sequence of mapping or None, optional
        One baseline per guess, or None for a guess about a mean. With a baseline, the guess and its range
        describe a difference or a ratio between the case and the baseline.

    Returns
    -------
    PseudoObservations
        The prior, with calibrated `d`, `a` and `b`, and a record of the stated ranges.

    Raises
    ------
    InputError
        If `noise_worth` or `noise_at` is out of range, `largest` is not above its guess, or a range is
        missing, has no width, excludes its best guess, or needs a d outside the allowed limits.
    """
    if not (is_number(noise_worth) and 0.1 <= noise_worth <= 2 * limits.MAX_A):
        raise InputError(
            f"noise_worth must be a number of rows from 0.1 to {2 * limits.MAX_A:g}, but is {noise_worth!r}."
        )
    prior = PseudoObservations(cases, baselines=baselines)
    a = noise_worth / 2
    response = plan.response
    encoded_prior = prior.encode(plan)
    if (
        not isinstance(noise_at, int | np.integer)
        or not 0 <= noise_at < prior.guess_count
        or prior.is_difference[noise_at]
    ):
        raise InputError(
            f"noise_at must be the zero-based index of a guess that has no baseline, but is {noise_at!r}."
        )
    if not is_number(largest):
        raise InputError(f"The largest realistic value must be a number, and not {largest!r}.")
    best_guesses = prior.columns[response.column].astype(float)
    sigma = calibrate_residual_sd(plan, best_guesses[noise_at], largest, a)
    lower_bounds = _parse_bounds(low, prior.guess_count)
    upper_bounds = _parse_bounds(high, prior.guess_count)
    ranges = dict(enumerate(zip(lower_bounds, upper_bounds, strict=True)))
    unadjusted_d = np.empty(prior.guess_count)
    for i, (lower, upper) in ranges.items():
        try:
            unadjusted_d[i] = calibrate_unadjusted_d(
                response.get_guess_transform(prior.is_difference[i]), lower, upper, level, a, sigma
            )
            if not lower <= best_guesses[i] <= upper:
                raise InputError(
                    f"The range {format_number(lower)} to {format_number(upper)} must hold the best guess."
                )
        except InputError as error:
            raise InputError(f"Guess {i + 1}: {error}", guess=i) from None
    prior = prior.replace(d=adjust_d_for_overlap(encoded_prior, unadjusted_d), a=a, b=a * sigma**2)
    return prior.with_stated_ranges({i: (*bounds, level) for i, bounds in ranges.items()})


def compute_implied_intervals(data: Predictors, prior: PseudoObservations, levels: Sequence[float]) -> Array:
    """Return one row per guess: the prior's estimate and the ends of its central interval.

    `levels` has each interval's probability. The values are in the response's original units.
    """
    marginals = prior_alone(data, prior).compute_marginals(prior.build_design_rows(data))
    location = marginals.location
    half_width = marginals.scale * [get_t_critical_value(prior.a or 1, level) for level in levels]
    intervals = np.array([location, location - half_width, location + half_width])
    return prior.to_original_units(data, zero_rounding_error(intervals)).T


def compute_asymmetry(transform: Transform, low: float, best: float, high: float) -> float:
    """Return (upper side − lower side)/width of the range around `best`, on the scale of `transform`."""
    lower, centre, upper = transform.apply(np.array([low, best, high]))
    return float((upper + lower - 2 * centre) / (upper - lower)) if upper > lower else 0.0


def _parse_bounds(bounds: ArrayLike, guess_count: int) -> list[float]:
    try:
        return list(map(float, np.array(bounds, dtype=float).reshape(guess_count)))
    except TypeError, ValueError:
        raise InputError(
            f"low and high must each have a number for each of the {guess_count} guesses."
        ) from None
