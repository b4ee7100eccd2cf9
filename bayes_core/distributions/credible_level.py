"""Validation of a credible level, and its conversion to probabilities."""

import numpy as np

from bayes_core.array_utils import PerFrame, is_number
from bayes_core.errors import InputError

_MIN_LEVEL, _MAX_LEVEL = 1e-6, 1 - 1e-9


def compute_tail_probability(level: PerFrame) -> PerFrame:
    """Return the probability in each tail of a central interval. Raise InputError for an invalid `level`."""
    is_per_frame = isinstance(level, np.ndarray) and level.ndim == 2
    for bound in (level.min(), level.max()) if is_per_frame else (level,):
        if not is_number(bound) or not _MIN_LEVEL <= bound <= _MAX_LEVEL:
            raise InputError(
                f"The credible level must lie between 0 and 1, such as 0.95, and not be {bound!r}."
            )
    return (1 - level) / 2


def get_summary_probabilities(level: float) -> list[float]:
    """Return the cumulative probabilities of the median and of the central interval's two limits."""
    tail_probability = compute_tail_probability(level)
    return [0.5, tail_probability, 1 - tail_probability]
