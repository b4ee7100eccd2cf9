"""A numeric parameter that sliders, sensitivity analyses and lessons can vary."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array

type Setter[Holder] = Callable[[Holder, float | None], Holder]


@dataclass(frozen=True)
class TunableParameter[Holder]:
    """A numeric parameter of a prior or a scenario, whose type is `Holder`.

    `value` is None if the parameter is not set. `low` to `high` is the default range to explore, on a
    logarithmic scale if `is_log_scale`. `setter(holder, value)` returns a modified copy of the holder, or
    raises `InputError`.
    """

    name: str
    value: float | None
    low: float
    high: float
    setter: Callable[[Holder, float | None], Holder]
    is_log_scale: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        """The range from `low` to `high`, extended to include `value` if the scale can represent it."""
        if self.value is None:
            return self.low, self.high
        fits_scale = 1e-200 < self.value < 1e200 if self.is_log_scale else abs(self.value) < 1e200
        if not fits_scale:
            return self.low, self.high
        return min(self.low, self.value), max(self.high, self.value)

    def make_grid(self, point_count: int) -> Array:
        """Return `point_count` values that span `bounds`, evenly spaced on the parameter's scale."""
        if self.is_log_scale:
            return np.geomspace(*self.bounds, point_count)
        return np.linspace(*self.bounds, point_count)
