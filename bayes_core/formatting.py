"""Formatting of numbers and lists for use in sentences."""

import math
from collections.abc import Iterable


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` significant digits.

    Magnitudes from 1e-5 up to 1e9 have no exponent, and keep all their integer digits.
    """
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    if -5 <= exponent < 9:
        text = f"{value:,.{max(digits - 1 - exponent, 0)}f}"
        text = text.rstrip("0").rstrip(".") if "." in text else text
    else:
        text = f"{value:.{digits}g}"
    return text.replace("-", "−")


def choose_significant_digits(value: float, uncertainty: float) -> int:
    """Return how many significant digits of `value`, from 3 to 12, show two digits of `uncertainty`."""
    if not (0 < uncertainty < abs(value) < math.inf):
        return 3
    return min(max(math.floor(math.log10(abs(value)) - math.log10(uncertainty)) + 2, 3), 12)


def format_interval(lower: float, upper: float) -> str:
    """Format an interval as "`lower` to `upper`", with enough digits to show its width."""
    digits = choose_significant_digits(magnitude := max(abs(lower), abs(upper)), upper - lower)
    # Cancellation can leave rounding error in a bound that should be exactly zero.
    lower, upper = (0.0 if abs(bound) < 1e-13 * magnitude < math.inf else bound for bound in (lower, upper))
    return f"{format_number(lower, digits)} to {format_number(upper, digits)}"


def format_percent(probability: float) -> str:
    """Format `probability` as a percentage, without rounding it to 0% or 100%."""
    if math.isnan(probability):
        return "–"
    if 0 < probability < 0.001:
        return "<0.1%"
    if 0.999 < probability < 1:
        return ">99.9%"
    return f"{probability:.1%}"


def format_probability(probability: float) -> str:
    """Format a tail probability as a percentage that is never 0% or 100%, even after underflow."""
    return format_percent(probability if math.isnan(probability) else min(max(probability, 1e-9), 1 - 1e-9))


def format_natural_frequency(probability: float) -> str:
    """Format a `probability` of at most 0.5 as a frequency, such as "1 in 20" or "4 in 10"."""
    if probability < 0.001:
        return "under 1 in 1,000"
    denominator = float(f"{1 / probability:.2g}")
    return f"{round(10 * probability)} in 10" if probability > 0.37 else f"1 in {round(denominator):,}"


def format_count(count: float, noun: str, plural: str = "") -> str:
    """Format `count` followed by `noun` or by its `plural`, which by default adds an s."""
    inflected_noun = noun if count == 1 else (plural or noun + "s")
    return f"{format_number(count)} {inflected_noun}"


def format_list(names: Iterable[object], max_items: int = 8, conjunction: str = "and") -> str:
    """Join `names` as "a, b and c", replacing those after the first `max_items` with their count."""
    items = [truncate_text(str(name)) for name in names]
    if len(items) > max_items:
        items = [*items[:max_items], f"{len(items) - max_items} more"]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def format_quoted_list(names: Iterable[object], max_items: int = 8, conjunction: str = "and") -> str:
    """Join `names` as `format_list` does, with each in single quotes."""
    return format_list((f"'{truncate_text(str(name), 76)}'" for name in names), max_items, conjunction)


def truncate_text(text: str, max_length: int = 80) -> str:
    """Shorten `text` to at most `max_length` characters, ending with an ellipsis if it is cut."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def choose_round_step(max_step: float, multiples: Iterable[float] = (1, 2, 5)) -> float:
    """Return the largest step of at most `max_step` that is one of `multiples` times a power of ten."""
    power = 10.0 ** math.floor(math.log10(max_step))
    return power * max(multiple for multiple in multiples if multiple == 1 or multiple * power <= max_step)


def round_to_step(value: float, step: float) -> float:
    """Round `value` to a multiple of `step`, and to 14 digits to remove floating-point error."""
    return float(f"{round(value / step) * step:.14g}")


def format_model_name(terms: Iterable[str]) -> str:
    """Join `terms` with plus signs, or return "no predictors" if there are none."""
    return " + ".join(terms) or "no predictors"
