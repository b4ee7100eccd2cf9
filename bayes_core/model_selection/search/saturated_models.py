"""Saturated models, which have about as many columns as the data have rows.

All of them fit well, so together the large models can outweigh the small ones. Models of intermediate size
have very low probability, which makes the posterior bimodal in size.
"""

import math

import numpy as np
from scipy import special

from bayes_core.array_utils import Array
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.tolerances import TINY

_PILOT_SAMPLE_SIZE = 16
_MAX_TILT = 3


class SaturatedModels:
    """The models of the largest `size` that is identified for terms of average width.

    `is_saturated` is whether the number of rows limits that size. `log_count` is the log of the number of
    such models, and `log_mass` is a Monte Carlo estimate of their log total weight.
    """

    def __init__(self, evidence: MarginalLikelihood, space: ModelSpace, rng: np.random.Generator) -> None:
        free_count = len(space.free_terms)
        available_columns = evidence.max_columns - len(space.fixed_columns)
        self.space = space
        self.size = int(
            min(free_count, available_columns * free_count // space.widths[space.free_terms].sum())
        )
        self.is_saturated = self.size < free_count
        self.log_count = float(
            -math.log(free_count + 1) - special.betaln(self.size + 1, free_count - self.size + 1)
        )
        pilot_log_weights = direct_fits.compute_log_weights(
            evidence, space, self.sample_models(_PILOT_SAMPLE_SIZE if self.is_saturated else 1, rng)
        )
        self.log_mass = (
            float(np.logaddexp.reduce(pilot_log_weights)) - math.log(len(pilot_log_weights)) + self.log_count
        )

    def sample_models(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` uniformly random models with `size` free terms, ignoring heredity."""
        models = np.tile(self.space.is_forced, (count, 1))
        free_terms = self.space.free_terms
        models[:, free_terms] = rng.random((count, len(free_terms))).argsort(axis=1) < self.size
        return models

    def compute_tilt(self, masses: Array) -> Array:
        """Return the amounts to add to the log model prior by size, given the estimated `masses` by size.

        Large models mix slowly, so the tilt aims to give them at least half of the sampling time. It also
        flattens the distribution from their most probable size up to `size`, where chains can jump to the
        small models. Each of the two adjustments is capped at `_MAX_TILT`.
        """
        half, tilt = self.size // 2, np.zeros(len(masses))
        smoothed = np.convolve(np.pad(masses[half : self.size + 1], 2, "edge"), np.ones(5), "valid") + TINY
        peak_index = int(smoothed.argmax())
        tilt[half + peak_index : self.size + 1] = np.minimum(
            np.log(smoothed[peak_index] / smoothed[peak_index:]), _MAX_TILT
        )
        tilt[self.size :] = tilt[self.size]
        log_mass_ratio = math.log((masses[:half].sum() + TINY) / (masses[half:] @ np.exp(tilt[half:]) + TINY))
        ramp = np.interp(np.arange(len(masses)), [half / 2, half], [0, np.clip(log_mass_ratio, 0, _MAX_TILT)])
        return np.asarray(tilt + ramp)
