"""A scale defines the values of a slider or a drag handle, each of which is one frame of its sweep."""

import math
from dataclasses import dataclass

from bayes_core.app_api import choose_round_step, round_to_step

MIN_STEPS = 120
_STEP_MANTISSAS = (1, 2, 2.5, 5)


@dataclass(frozen=True)
class Scale:
    """A scale has the `min`, `max` and `step` attributes of an HTML range input.

    If `log` is true, they are base-10 logarithms of the values.
    """

    min: float
    max: float
    step: float
    log: bool = False

    @classmethod
    def from_rounded_range(cls, low: float, high: float, log: bool = False) -> Scale:
        """Create a scale of round values that covers the range from `low` to `high`."""
        if log:
            low, high = math.floor(math.log10(low)), math.ceil(math.log10(high))
            steps_per_decade = math.ceil(MIN_STEPS / max(high - low, 1))
            # The step is rounded down so that the last value never exceeds the range input's maximum.
            return cls(low, high, math.floor(1e9 / steps_per_decade) / 1e9, log)
        step = choose_round_step(max((high - low) / MIN_STEPS, 1e-12 * abs(high), 1e-200), _STEP_MANTISSAS)
        return cls(round_to_step(low - 0.499 * step, step), round_to_step(high + 0.499 * step, step), step)

    @classmethod
    def from_exact_range(cls, low: float, high: float) -> Scale:
        """Create a scale of `MIN_STEPS` unrounded steps, for values that are not shown, such as heights."""
        return cls(low, high, (high - low) / MIN_STEPS)

    def make_grid(self) -> list[float]:
        """Return the value at each step, rounded to 3 significant digits on a log scale."""
        coordinates = (self.min + i * self.step for i in range(round((self.max - self.min) / self.step) + 1))
        return [
            float(f"{10**coordinate:.3g}") if self.log else round_to_step(coordinate, self.step / 1e6)
            for coordinate in coordinates
        ]
