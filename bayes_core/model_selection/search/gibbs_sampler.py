"""The model sampler, which runs the Markov chains to convergence and summarises the run."""

import math
from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array
from bayes_core.errors import NotConvergedError
from bayes_core.formatting import format_number
from bayes_core.model_selection import direct_fits
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood
from bayes_core.model_selection.model_space import ModelSpace
from bayes_core.model_selection.search.enumeration import build_unidentified_error
from bayes_core.model_selection.search.gibbs_chains import (
    GROUP_COUNT,
    STEPS_PER_ROUND,
    BatchStatistics,
    Chains,
    sum_batches,
    sum_by_group,
)
from bayes_core.model_selection.search.mode_jumps import JumpProposal, SaturatedJump, build_jump_proposals
from bayes_core.model_selection.search.mode_search import Modes, find_modes, run_hill_climbing
from bayes_core.model_selection.search.search_result import (
    ModelSample,
    ProgressCallback,
    SearchEstimate,
    SearchResult,
)
from bayes_core.model_selection.search.sweep_operator import SweepOperator
from bayes_core.tolerances import TINY

_MIN_ROUNDS = 12
_MAX_BATCHES = 128
# The chains are adapted when the run has this many batches.
_ADAPTATION_BATCHES = (_MIN_ROUNDS, 24, 48)
_MAX_BURN_IN_ROUNDS = 32
_SAMPLE_SIZE = 4096
# A long run adds chains to each group, since a vectorised step costs little more for many chains.
_MAX_CHAIN_COPIES = 4
_MAX_SWEPT_VALUES = 2**22
# A top model's visit frequency may be this far below its probability, beyond four standard errors.
_MAX_VISIT_DEFICIT = 0.02


@dataclass(frozen=True)
class SamplerResult(SearchEstimate):
    """The sampler's estimates, with convergence diagnostics.

    `step_count` is summed over chains, and `trace_steps` is its value after each batch. `trace` (batch, term)
    holds the running estimates of the inclusion probabilities, and `chain_sizes` (batch, group) the mean
    number of terms. `is_upper_bound` means that too few models were revisited to estimate the normalising
    constant, so the top models' probabilities are upper bounds.
    """

    step_count: int
    trace_steps: Array
    trace: Array
    chain_sizes: Array
    is_upper_bound: bool


def sample_models(
    evidence: MarginalLikelihood,
    space: ModelSpace,
    rng: np.random.Generator,
    tolerance: float,
    max_steps: int,
    progress: ProgressCallback,
) -> SamplerResult:
    """Sample models until every inclusion probability has a standard error within `tolerance`.

    The chains must also have run for each jump proposal's `min_steps`, agree between the two halves of the
    run, and have visited the top models at the expected frequencies. Raises NotConvergedError if that takes
    more than `max_steps` steps over all chains, and InputError if the smallest allowed model is unidentified.
    """
    if not np.isfinite(direct_fits.compute_log_weights(evidence, space, space.is_forced[None])[0]):
        raise build_unidentified_error()
    modes = find_modes(evidence, space)
    jumps = build_jump_proposals(evidence, space, modes, rng)
    initial_models = _draw_initial_models(evidence, space, modes, jumps, rng)
    chains = Chains(
        SweepOperator(evidence, space, initial_models), jumps, np.zeros(len(space.log_prior)), rng
    )
    batches: list[BatchStatistics] = []
    step_counts = [0]
    batch_length = STEPS_PER_ROUND
    next_check_step = 0.0
    while True:
        batches.append(chains.run_steps(batch_length))
        step_counts.append(step_counts[-1] + batch_length * len(chains.is_adding))
        if len(batches) == _MAX_BATCHES:
            batches = [first.merge(second) for first, second in zip(batches[::2], batches[1::2], strict=True)]
            step_counts, batch_length = step_counts[::2], 2 * batch_length
        max_error, failure_reason = math.inf, "the run was too short to estimate its errors"
        if len(batches) >= _MIN_ROUNDS:
            retained_batches = _drop_burn_in(batches, batch_length)
            max_error = float(_estimate_inclusion(retained_batches)[1].max())
            if max_error > tolerance:
                failure_reason = (
                    f"its largest standard error was {format_number(max_error, 2)}, "
                    f"above the tolerance of {tolerance:g}"
                )
            elif len(batches) * batch_length < max((jump.min_steps for jump in chains.jumps), default=0):
                failure_reason = "its chains had not run long enough to explore the large models"
            elif _is_drifting(retained_batches, tolerance):
                failure_reason = "its estimates were still drifting"
            elif step_counts[-1] >= next_check_step:
                visits = _VisitedModels(evidence, space, retained_batches, modes)
                if visits.has_expected_frequencies():
                    return _build_result(space, batches, retained_batches, step_counts, visits, rng)
                failure_reason = "its chains had visited the most probable models less often than expected"
                next_check_step = 1.3 * step_counts[-1]
        if step_counts[-1] >= max_steps:
            raise NotConvergedError(
                f"The sampler did not converge: after {step_counts[-1]:,} steps {failure_reason}. "
                "Use fewer terms, force in the certain ones, or allow more steps or a larger tolerance."
            )
        if len(batches) in _ADAPTATION_BATCHES:
            # A chain may have found a mode that the initial search missed, and the others need jumps to it.
            modes = modes.merge(run_hill_climbing(evidence, space, chains.sweeper.models[:GROUP_COUNT]))
            chains = _adapt_chains(chains, space, modes, retained_batches, max_error > 1.5 * tolerance)
        progress(min(max((tolerance / max_error) ** 2, step_counts[-1] / max_steps), 0.99))


def _draw_initial_models(
    evidence: MarginalLikelihood,
    space: ModelSpace,
    modes: Modes,
    jumps: list[JumpProposal],
    rng: np.random.Generator,
) -> Array:
    """Return one identified starting model for each group.

    The starts include the modes and random models from small to large. They are overdispersed, so the chains
    agree only if they mix.
    """
    max_density = min(1, evidence.max_columns / 2 / space.widths.sum(), 60 / len(space.free_terms))
    random_models = (
        rng.random((GROUP_COUNT, len(space.names))) < np.linspace(0, max_density, GROUP_COUNT)[:, None]
    )
    models = space.add_required_terms(random_models)
    models[::2] = np.resize(modes.models[:8], models[::2].shape)
    for jump in jumps:
        if isinstance(jump, SaturatedJump):
            models[1::4] = space.add_required_terms(jump.saturated.sample_models(GROUP_COUNT // 4, rng))
    while not (is_identified := np.isfinite(direct_fits.compute_log_weights(evidence, space, models))).all():
        models[~is_identified] &= (rng.random(models[~is_identified].shape) < 0.7) | space.is_forced
        models &= ~(~models @ space.parents.T)
    return models


def _adapt_chains(
    chains: Chains, space: ModelSpace, modes: Modes, batches: list[BatchStatistics], should_add_chains: bool
) -> Chains:
    """Return chains with updated jump proposals and tilt, replicated if `should_add_chains`."""
    evidence = chains.sweeper.evidence
    models = chains.sweeper.models
    rng = chains.rng
    tilt = chains.tilt
    for jump in chains.jumps:
        if isinstance(jump, SaturatedJump) and jump.min_steps:
            tilt = jump.saturated.compute_tilt(np.sum([batch.size_weights for batch in batches], axis=0))
    if should_add_chains and len(models) == GROUP_COUNT:
        copy_count = np.clip(_MAX_SWEPT_VALUES // chains.sweeper.base_matrix.size, 1, _MAX_CHAIN_COPIES)
        models = np.tile(models, (copy_count, 1))
    tilted_space = space.with_tilt(tilt)
    return Chains(
        SweepOperator(evidence, tilted_space, models),
        build_jump_proposals(evidence, tilted_space, modes, rng),
        tilt,
        rng,
    )


def _drop_burn_in(batches: list[BatchStatistics], batch_length: int) -> list[BatchStatistics]:
    """Drop the first quarter of `batches`, or about 1,000 steps of each chain if that is less."""
    return batches[min(len(batches) // 4, _MAX_BURN_IN_ROUNDS * STEPS_PER_ROUND // batch_length + 1) :]


def _compute_ratio_estimate(sums: Array, weights: Array) -> tuple[Array, Array]:
    """Return weighted means and their standard errors, from independent chains' `sums` and `weights`."""
    total = max(weights.sum(), TINY)
    mean = sums.sum(axis=0) / total
    errors = np.linalg.norm((sums - weights[:, None] * mean) / total, axis=0)
    return mean, errors * (1 + 1 / (len(weights) - 1))


def _estimate_inclusion(batches: list[BatchStatistics]) -> tuple[Array, Array]:
    """Return the Rao–Blackwellised inclusion probabilities of the free terms, and their standard errors."""
    inclusion, errors = _compute_ratio_estimate(
        sum_batches([batch.inclusion for batch in batches]),
        sum_batches([batch.weight for batch in batches]),
    )
    # The minimum error allows for a rare state that no chain has visited yet.
    return inclusion, np.hypot(errors, 2 / (len(batches) * STEPS_PER_ROUND * GROUP_COUNT))


def _is_drifting(batches: list[BatchStatistics], tolerance: float) -> bool:
    """Return whether the run's halves differ by more than both `tolerance` and four standard errors."""
    half = len(batches) // 2
    early, early_error = _estimate_inclusion(batches[:half])
    late, late_error = _estimate_inclusion(batches[half:])
    return bool((np.abs(early - late) > np.maximum(4 * np.hypot(early_error, late_error), tolerance)).any())


class _VisitedModels:
    """The distinct models that the chains visited, and an estimate of the normalising constant.

    `top_indices` selects the modes and the most visited of `packed_models`, in descending order of their
    exact `log_weights`. `weights` and `model_indices` describe the recorded states, with shape (step, group).
    `log_total` is the log of a set of models' exact total weight divided by its visit frequency.
    """

    def __init__(
        self, evidence: MarginalLikelihood, space: ModelSpace, batches: list[BatchStatistics], modes: Modes
    ) -> None:
        self.space = space
        states = np.concatenate([batch.states for batch in batches])
        self.weights = np.concatenate([batch.state_weights for batch in batches])
        self.weights /= self.weights.sum()
        packed_modes = np.packbits(modes.models[:, space.free_terms], axis=1)
        rows = np.ascontiguousarray(np.vstack([packed_modes, states.reshape(-1, states.shape[2])]))
        self.packed_models, model_indices = np.unique(
            rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True
        )
        self.model_indices = model_indices[len(packed_modes) :].reshape(self.weights.shape)

        # In this capture–recapture estimate, each half of the groups selects a set of models, and the
        # other half estimates that set's probability.
        half_frequencies = [self._compute_frequencies(slice(i, None, 2)) for i in (0, 1)]
        captured = [
            np.argsort(-half, kind="stable")[: min(1024, np.count_nonzero(half))] for half in half_frequencies
        ]
        candidates = np.union1d(np.concatenate(captured), model_indices[: len(packed_modes)])
        log_weights = direct_fits.compute_log_weights(evidence, space, self.unpack_models(candidates))
        log_captured_mass = np.logaddexp.reduce(
            np.concatenate([log_weights[np.searchsorted(candidates, indices)] for indices in captured])
        )
        recaptured = half_frequencies[1][captured[0]].sum() + half_frequencies[0][captured[1]].sum()
        min_recaptured = 20 / self.weights.size
        self.is_upper_bound = bool(recaptured < min_recaptured)
        self.log_total = max(
            float(log_captured_mass) - math.log(max(recaptured, min_recaptured)),
            float(np.logaddexp.reduce(log_weights)),
        )
        order = np.argsort(-log_weights, kind="stable")[: np.isfinite(log_weights).sum()]
        self.top_indices = candidates[order]
        self.log_weights = log_weights[order]
        self.frequencies = self._compute_frequencies(slice(None))

    def _compute_frequencies(self, groups: slice) -> Array:
        sums = np.bincount(
            self.model_indices[:, groups].ravel(), self.weights[:, groups].ravel(), len(self.packed_models)
        )
        return np.asarray(sums / max(sums.sum(), TINY))

    def unpack_models(self, indices: Array) -> Array:
        """Return `packed_models[indices]` as a boolean array of shape (model, term)."""
        models = np.tile(self.space.is_forced, (len(indices), 1))
        bits = self.packed_models[indices].view(np.uint8).reshape(len(indices), -1)
        models[:, self.space.free_terms] = np.unpackbits(bits, axis=1, count=len(self.space.free_terms))
        return models

    def has_expected_frequencies(self, count: int = 16) -> bool:
        """Return whether the top `count` models were visited as often as their probabilities imply."""
        visit_weights = np.einsum(
            "sg,sgm->gm", self.weights, self.model_indices[..., None] == self.top_indices[:count]
        )
        frequencies, errors = _compute_ratio_estimate(visit_weights, self.weights.sum(axis=0))
        expected = np.exp(self.log_weights[:count] - self.log_total)
        return self.is_upper_bound or bool((expected - frequencies <= _MAX_VISIT_DEFICIT + 4 * errors).all())


def _build_result(
    space: ModelSpace,
    batches: list[BatchStatistics],
    retained_batches: list[BatchStatistics],
    step_counts: list[int],
    visits: _VisitedModels,
    rng: np.random.Generator,
) -> SamplerResult:
    inclusion = space.is_forced.astype(float)
    errors = np.zeros(len(space.names))
    inclusion[space.free_terms], errors[space.free_terms] = _estimate_inclusion(retained_batches)
    inclusion = np.minimum(inclusion, 1)
    size_weights = np.sum([batch.size_weights for batch in retained_batches], axis=0)
    top_models = visits.unpack_models(visits.top_indices)
    search = SearchResult(
        visits.log_total,
        inclusion,
        1 - inclusion,
        size_weights / size_weights.sum(),
        top_models,
        visits.log_weights,
    )

    systematic_points = (np.arange(_SAMPLE_SIZE) + rng.random()) / _SAMPLE_SIZE
    sampled_indices, counts = np.unique(
        np.searchsorted(np.cumsum(visits.frequencies)[:-1], systematic_points), return_counts=True
    )
    weights = counts / _SAMPLE_SIZE
    # Models mix more slowly than the conditional probabilities from which `errors` is computed.
    effective_sample_size = 1 / max(4 * errors.max() ** 2, len(space.free_terms) / 2 / step_counts[-1])
    sample = ModelSample(
        visits.unpack_models(sampled_indices),
        weights,
        weights * (1 / _SAMPLE_SIZE + 1 / effective_sample_size),
    )

    chain_weight = np.maximum([sum_by_group(batch.weight) for batch in batches], TINY)
    chain_inclusion = np.array([sum_by_group(batch.inclusion) for batch in batches])
    trace = np.tile(space.is_forced.astype(float), (len(batches), 1))
    trace[:, space.free_terms] = [
        _estimate_inclusion(batches[end // 4 : end])[0] for end in range(1, len(batches) + 1)
    ]
    chain_sizes = chain_inclusion.sum(axis=2) / chain_weight + space.is_forced.sum()
    return SamplerResult(
        search,
        sample,
        errors,
        step_counts[-1],
        np.array(step_counts[1:]),
        trace,
        chain_sizes,
        visits.is_upper_bound,
    )
