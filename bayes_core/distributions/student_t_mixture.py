"""Mixtures of Student t distributions, as they arise from pooling priors and from averaging models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayes_core.array_utils import Array, PerFrame
from bayes_core.distributions.credible_level import compute_tail_probability
from bayes_core.distributions.mixture_quantiles import EXACT_TOLERANCE, compute_mixture_quantiles
from bayes_core.distributions.student_t import StudentT, compute_t_cdf_and_pdf
from bayes_core.tolerances import MIN_TAIL_PROBABILITY, TINY

# The tolerance on a quantile's probability when the weights are only estimates.
_SAMPLED_TOLERANCE = 1e-4
# A batch of this many values stays in the processor's cache.
_MAX_BATCH_VALUES = 2**14


@dataclass(frozen=True)
class StudentTMixture:
    """An array of mixtures of t distributions, with the components along the last axis.

    `weights` and `components.df` broadcast against `components.location`. Components with a scale of zero,
    such as the models that lack a coefficient, share one location and form a point mass. `weight_variances`
    are the sampling variances of weights that were estimated, and None for exact weights.
    """

    weights: Array
    components: StudentT
    weight_variances: Array | None = None

    @classmethod
    def from_components(cls, components: Sequence[tuple[PerFrame, StudentT]]) -> StudentTMixture:
        """Stack pairs of a weight and a component, any of which may have a leading axis of frames."""
        fields = zip(*((weight, t.location, t.scale, t.df) for weight, t in components), strict=True)
        weights, location, scale, df = (np.stack(np.broadcast_arrays(*values), axis=-1) for values in fields)
        return cls(weights, StudentT(location, scale, df))

    @property
    def location(self) -> Array:
        """The mean of each mixture."""
        return self._average(self.components.location)

    @property
    def sd(self) -> Array:
        """The standard deviation of each mixture."""
        deviations = self.components.location - self.location[..., None]
        return np.sqrt(self._average(self.components.sd**2 + deviations**2))

    @property
    def median(self) -> Array:
        """The median of each mixture."""
        return self.compute_quantiles(0.5)

    def negate(self) -> StudentTMixture:
        """Return the distribution of −X. Upper tails use it, since a probability near 1 loses precision."""
        return replace(self, components=replace(self.components, location=-self.components.location))

    def compute_interval(self, level: PerFrame) -> tuple[Array, Array]:
        """Return the lower and upper limits of each mixture's central interval."""
        tail_probability = compute_tail_probability(level)
        # Subtracting from zero avoids a negative zero.
        upper = 0.0 - self.negate().compute_quantiles(tail_probability)
        return self.compute_quantiles(tail_probability), upper

    def sf(self, value: Array | float) -> Array:
        """Return the probability that each mixture exceeds `value`."""
        return np.minimum(self._average(self.components.sf(np.expand_dims(value, -1))), 1)

    def pdf(self, values: Array) -> Array:
        """Return each mixture's density at its row of `values`."""
        return np.asarray((self.weights[..., None] * self.components.pdf(values[..., None, :])).sum(axis=-2))

    def log_pdf(self, values: Array) -> Array:
        """Return each mixture's log density at its own entry of `values`."""
        log_densities = self.components.log_pdf(values[..., None])
        return np.asarray(special.logsumexp(log_densities, axis=-1, b=self.weights))

    def compute_mass_below(self, values: Array) -> Array:
        """Return P(X < value) to within 1e-11, faster than `sf`, for a one-dimensional array of mixtures."""
        return np.concatenate(
            [np.vecdot(cdfs, _take_rows(self.weights, rows)) for rows, cdfs in self._iter_cdfs(values)]
        )

    def compute_tail_errors(self, values: Array) -> Array:
        """Return the standard error of `compute_mass_below` that is due to estimated weights."""
        variances = np.zeros(len(values))
        if self.weight_variances is not None:
            for rows, cdfs in self._iter_cdfs(values):
                variances[rows] = np.square(cdfs - (cdfs @ self.weights)[:, None]) @ self.weight_variances
        return np.sqrt(variances)

    def compute_quantiles(self, probability: PerFrame) -> Array:
        """Return each mixture's quantile at a `probability` of at most one half."""
        location, scale, df = self.components.location, self.components.scale, np.asarray(self.components.df)
        arrays = (self.weights, location, scale, df)
        *shape, component_count = np.broadcast_shapes((*np.shape(probability), 1), *map(np.shape, arrays))

        def flatten(array: Array) -> Array:
            return np.broadcast_to(array, (*shape, component_count)).reshape(-1, component_count)

        # Weights and degrees of freedom that all the mixtures share stay one-dimensional.
        flattened = StudentTMixture(
            flatten(self.weights) if self.weights.ndim > 1 else self.weights,
            StudentT(flatten(location), flatten(scale), flatten(df) if df.ndim > 1 else df),
            self.weight_variances,
        )
        return flattened._solve_quantiles(np.broadcast_to(probability, shape).ravel()).reshape(shape)

    def _average(self, values: Array) -> Array:
        return np.asarray(np.vecdot(self.weights, values))

    def _solve_quantiles(self, probabilities: Array) -> Array:
        """Take the point mass where it covers the probability, and otherwise solve the continuous part."""
        is_atom = self.components.scale == 0
        quantiles = np.empty(len(probabilities))
        is_continuous = np.ones(len(probabilities), dtype=bool)
        targets = probabilities
        if is_atom.any():
            quantiles = self.components.location[np.arange(len(is_atom)), is_atom.argmax(axis=1)]
            mass_below, atom_mass = self.compute_mass_below(quantiles), self._average(is_atom)
            is_above_atom = (probabilities > mass_below + atom_mass) & ~is_atom.all(axis=1)
            is_continuous = (probabilities <= mass_below) | is_above_atom
            targets = np.where(probabilities > mass_below, probabilities - atom_mass, probabilities)
            targets /= np.maximum(1 - atom_mass, TINY)
        targets = np.clip(targets, MIN_TAIL_PROBABILITY, 1 - MIN_TAIL_PROBABILITY)
        tolerance = EXACT_TOLERANCE if self.weight_variances is None else _SAMPLED_TOLERANCE
        for rows in self._split_rows(np.flatnonzero(is_continuous)):
            df = _take_rows(self.components.df, rows)
            quantiles[rows] = compute_mixture_quantiles(
                df, *self._get_continuous_components(rows), targets[rows], tolerance
            )
        return quantiles

    def _get_continuous_components(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the weights, locations and scales of these mixtures, conditional on being off the atom."""
        location, scale = self.components.location[rows], self.components.scale[rows]
        weights = np.broadcast_to(_take_rows(self.weights, rows), scale.shape)
        if scale.all():
            return weights, location, scale
        # The atom's components get no weight, and copy the widest one so that the solver's bracket holds.
        is_atom = scale == 0
        widest_index = scale.argmax(axis=1)[:, None]
        weights = np.where(is_atom, 0, weights)
        location = np.where(is_atom, np.take_along_axis(location, widest_index, 1), location)
        scale = np.where(is_atom, np.take_along_axis(scale, widest_index, 1), scale)
        return weights / weights.sum(axis=1, keepdims=True), location, scale

    def _split_rows(self, rows: Array) -> Iterator[Array]:
        batch_size = max(_MAX_BATCH_VALUES // self.weights.shape[-1], 1)
        return (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))

    def _iter_cdfs(self, values: Array) -> Iterator[tuple[Array, Array]]:
        """Yield batches of row indices, with each component's probability below that row's value."""
        for rows in self._split_rows(np.arange(len(values))):
            deviations = values[rows, None] - self.components.location[rows]
            scale = self.components.scale[rows]
            df = _take_rows(self.components.df, rows)
            cdfs, _ = compute_t_cdf_and_pdf(df, deviations / np.where(scale > 0, scale, 1))
            yield rows, np.where(scale > 0, cdfs, deviations > 0)


def _take_rows(values: PerFrame, rows: Array) -> PerFrame:
    """Select `rows`, unless all the mixtures share `values`."""
    return values[rows] if np.ndim(values) == 2 else values
