"""Calibrates a prior in the limit a = ∞, which treats σ = σ₀ as known, as the course script does."""

import math

from bayes_core.data.model_frame import Predictors
from bayes_core.elicitation.calibration import (
    calibrate_residual_sd,
    compute_d,
    compute_largest_value,
    get_t_critical_value,
)
from bayes_core.errors import InputError
from bayes_core.formatting import format_number

# The standard normal's 95th percentile, 1.645, is the half-width of its central 90% interval.
Z_95 = float(get_t_critical_value(math.inf))


def sigma_from_largest(data: Predictors, guess: float, largest: float) -> float:
    """Compute σ₀ from the largest realistic value at a case, treating σ as known.

    On the model's scale:

        σ₀ = (largest − guess)/1.645

    Parameters
    ----------
    data : Predictors
        The model, which supplies the response's transform.
    guess : float
        The mean response at the case, in original units.
    largest : float
        The largest realistic single response at that case, a 95th percentile, in original units.

    Returns
    -------
    float
        The residual standard deviation σ₀, on the model's scale.

    Raises
    ------
    InputError
        If `largest` is not above `guess`, or either is outside the domain of the response's transform.
    """
    return calibrate_residual_sd(data, guess, largest, math.inf)


def largest_from_sigma(data: Predictors, guess: float, sigma: float) -> float:
    """Compute the largest realistic value at a case from σ₀, inverting `sigma_from_largest`.

    On the model's scale:

        largest = guess + 1.645·σ₀

    Parameters
    ----------
    data : Predictors
        The model, which supplies the response's transform.
    guess : float
        The mean response at the case, in original units.
    sigma : float
        The residual standard deviation σ₀, on the model's scale.

    Returns
    -------
    float
        The 95th percentile of single responses at the case, in original units.

    Raises
    ------
    InputError
        If `guess` is outside the domain of the response's transform.
    """
    return compute_largest_value(data, guess, sigma, math.inf)


def d_from_range(data: Predictors, low: float, high: float, sigma: float) -> float:
    """Compute a guess's d from its central 90% range, treating σ as known.

    With h the half-width of the range on the model's scale:

        d = (h/(1.645·σ₀))²

    Parameters
    ----------
    data : Predictors
        The model, which supplies the response's transform.
    low, high : float
        The ends of the central 90% range for the mean response, in original units.
    sigma : float
        The residual standard deviation σ₀, on the model's scale.

    Returns
    -------
    float
        The variance of the guess as a multiple of σ².

    Raises
    ------
    InputError
        If `sigma` is not positive, `low` is not below `high`, or either end is outside the domain of the
        response's transform.
    """
    if not sigma > 0:
        raise InputError(f"sigma is {format_number(sigma)}, but must be positive.")
    return compute_d(data.response, low, high, 0.9, math.inf, sigma)


def range_from_d(data: Predictors, guess: float, d: float, sigma: float) -> tuple[float, float]:
    """Compute a guess's central 90% range from its d, inverting `d_from_range`.

    On the model's scale, the range is:

        guess ± 1.645·σ₀·√d

    Parameters
    ----------
    data : Predictors
        The model, which supplies the response's transform.
    guess : float
        The mean response at the case, in original units.
    d : float
        The variance of the guess as a multiple of σ².
    sigma : float
        The residual standard deviation σ₀, on the model's scale.

    Returns
    -------
    tuple of float
        The low and high ends of the range for the mean response, in original units.

    Raises
    ------
    InputError
        If `d` is not positive, or `guess` is outside the domain of the response's transform.
    """
    if not d > 0:
        raise InputError(f"d is {format_number(d)}, but must be positive.")
    transform = data.response
    centre = transform.apply_scalar(guess)
    half_width = Z_95 * sigma * math.sqrt(d)
    return float(transform.invert(centre - half_width)), float(transform.invert(centre + half_width))
