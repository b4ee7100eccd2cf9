"""Validation of the hyperparameters d, a and b."""

import math
from numbers import Real

from bayes_core import limits
from bayes_core.formatting import format_number


def get_variance_ratio_error(d: float | None) -> str | None:
    """Return the error message for a guess's variance ratio `d`, or None if it is valid."""
    if d is None or not d > 0:
        value_text = "is empty" if d is None else f"is {format_number(d)}"
        return f"d {value_text}, but must be positive. A larger d is a weaker guess."
    if not limits.MIN_D <= d <= limits.MAX_D:
        return f"d must lie between {limits.MIN_D:g} and {limits.MAX_D:g}, but is {d}."
    return None


def get_variance_prior_error(a: object, b: object) -> str | None:
    """Return the error message for the gamma shape `a` and rate `b`, or None if they are valid."""
    for name, value, max_value in (("a", a, limits.MAX_A), ("b", b, limits.MAX_MAGNITUDE**2)):
        if not isinstance(value, Real) or math.isnan(value):
            return f"{name} needs a number. Use a = b = 0 for no opinion on the noise."
        if value < 0:
            return f"{name} is {format_number(float(value))}, but cannot be negative."
        if value != 0 and not 1 / max_value <= float(value) <= max_value:
            return f"{name} must be zero, or lie between {1 / max_value:g} and {max_value:g}, but is {value}."
    if (a == 0) != (b == 0):
        return "Only one of a and b is zero. Make both positive, or both zero for no opinion on the noise."
    return None
