"""Vectorised continuous-time Markov chains over the inclusion indicators.

The sampler is rejection-free: each step flips a term, at rates that leave the posterior invariant, and each
state is weighted by its expected holding time. The rates are the Metropolis rates plus a fraction of the
tempered Gibbs rates (Zanella and Roberts, 2019), which let a chain move between highly correlated terms. The
chains are lifted (non-reversible): each keeps adding terms, or keeps dropping them, until the rates force a
reversal, so it traverses the model sizes faster than a random walk.
"""

from dataclasses import dataclass

import numpy as np

from bayes_core.array_utils import Array, select_by_mask
from bayes_core.model_selection.search.mode_jumps import JumpProposal, attempt_jump
from bayes_core.model_selection.search.sweep_operator import SweepOperator
from bayes_core.tolerances import TINY

# A run starts with this many chains. A long run adds copies of each, and a chain and its copies are a group.
GROUP_COUNT = 32
STEPS_PER_ROUND = 32
_TEMPERED_WEIGHT = 0.1
# Pending jumps are attempted together at this interval, in steps, because batching makes them cheaper.
_JUMP_INTERVAL = 16
_MIN_RATE = 1e-3


@dataclass(frozen=True)
class BatchStatistics:
    """The sums over a batch of consecutive steps, weighted by holding time.

    `weight` (chain) is the total weight, `inclusion` (chain, free term) sums the conditional inclusion
    probabilities, and `size_weights` is the weight of each size over all chains. `states` is a thinned sample
    of bit-packed models with shape (`STEPS_PER_ROUND`, `GROUP_COUNT`, byte), weighted by `state_weights`.
    """

    weight: Array
    inclusion: Array
    size_weights: Array
    states: Array
    state_weights: Array

    def merge(self, other: BatchStatistics) -> BatchStatistics:
        """Return the statistics of both batches together, keeping every second state of each."""
        return BatchStatistics(
            sum_batches([self.weight, other.weight]),
            sum_batches([self.inclusion, other.inclusion]),
            self.size_weights + other.size_weights,
            np.concatenate([self.states[::2], other.states[1::2]]),
            2 * np.concatenate([self.state_weights[::2], other.state_weights[1::2]]),
        )


def sum_batches(sums: list[Array]) -> Array:
    """Sum per-chain arrays over batches, by group if some batches predate the copying of the chains."""
    chain_count = min(map(len, sums))
    return np.asarray(sum(sum_by_group(batch) if len(batch) > chain_count else batch for batch in sums))


def sum_by_group(sums: Array) -> Array:
    """Sum the first axis of `sums`, which indexes chains, within each group."""
    return np.asarray(sums.reshape(-1, GROUP_COUNT, *sums.shape[1:]).sum(axis=0))


class Chains:
    """The sampler's chains, which advance together. Chain c belongs to group c % `GROUP_COUNT`.

    `is_adding` is each chain's direction, and `event_rate` estimates a chain's events per unit time. `tilt`,
    by size, has been added to the log model prior of `sweeper`; the weights are corrected by exp(−tilt).
    """

    def __init__(
        self, sweeper: SweepOperator, jumps: list[JumpProposal], tilt: Array, rng: np.random.Generator
    ) -> None:
        self.sweeper = sweeper
        self.jumps = jumps
        self.tilt = tilt
        self.rng = rng
        self.is_adding = rng.random(len(sweeper.chain_indices)) < 0.5
        self.event_rate = 1.0
        space, evidence = sweeper.space, sweeper.evidence
        # Tempering is off for large models that fit by size alone, where its flips are reversed at once.
        max_sparse_size = (
            (evidence.max_columns - len(space.fixed_columns)) / 2 / space.widths[space.free_terms].mean()
        )
        is_sparse = np.arange(len(space.free_terms) + 2) <= max(max_sparse_size, 12)
        self.tempering_weights = np.where(is_sparse, _TEMPERED_WEIGHT, 0.0)

    def run_steps(self, step_count: int) -> BatchStatistics:
        """Advance every chain by `step_count` steps, a multiple of `STEPS_PER_ROUND`."""
        sweeper = self.sweeper
        chain_count = len(self.sweeper.chain_indices)
        free_count = len(self.sweeper.space.free_terms)
        total_weight = np.zeros(chain_count)
        inclusion = np.zeros((chain_count, free_count))
        size_weights = np.zeros((chain_count, free_count + 1))
        states = list[Array]()
        state_weights = list[Array]()
        is_waiting = np.zeros(chain_count, dtype=bool)
        copy_count = chain_count // GROUP_COUNT
        event_count = 0
        elapsed_time = 0.0
        event_rate = self.event_rate
        for step in range(step_count):
            is_included = sweeper.is_included
            size = is_included.sum(axis=1)
            conditional, rates, time_unit = self._compute_flip_rates(is_included, size)
            # `_MIN_RATE` keeps the holding time finite for a chain that has no possible move.
            jump_rates = np.array(
                [
                    np.full(chain_count, _MIN_RATE),
                    *(jump.compute_rates(size, event_rate) for jump in self.jumps),
                ]
            )
            holding_time, term_indices = self._draw_next_events(
                is_included, rates, time_unit * jump_rates.sum(axis=0), is_waiting
            )
            elapsed_time += holding_time @ time_unit
            holding_time *= time_unit * np.exp(-self.tilt[size])
            total_weight += holding_time
            inclusion += holding_time[:, None] * conditional
            size_weights[sweeper.chain_indices, size] += holding_time
            if step % (step_count // STEPS_PER_ROUND) == 0:
                # The recorded state rotates among the chains of each group.
                start = len(states) % copy_count * GROUP_COUNT
                chain_slice = slice(start, start + GROUP_COUNT)
                states.append(np.packbits(is_included[chain_slice], axis=1))
                state_weights.append(holding_time[chain_slice] * copy_count * (step_count // STEPS_PER_ROUND))
            event_count += chain_count - int(is_waiting.sum())
            is_waiting = (term_indices == free_count) & bool(self.jumps)
            sweeper.flip_terms(term_indices)
            if (step + 1) % _JUMP_INTERVAL == 0 and is_waiting.any():
                self._attempt_jumps(np.flatnonzero(is_waiting), jump_rates[:, is_waiting])
                is_waiting[:] = False
        self.event_rate = (event_rate * event_count / max(elapsed_time, TINY)) ** 0.5
        return BatchStatistics(
            total_weight, inclusion, size_weights.sum(axis=0), np.array(states), np.array(state_weights)
        )

    def _attempt_jumps(self, chain_indices: Array, rates: Array) -> None:
        """Attempt one jump for each chain, choosing the proposal in proportion to `rates`.

        `rates` has shape (1 + proposal, chain), and its first row is the rate of staying.
        """
        thresholds = self.rng.random(len(chain_indices)) * rates.sum(axis=0)
        jump_indices = (rates.cumsum(axis=0) > thresholds).argmax(axis=0)
        for jump_index, jump in enumerate(self.jumps, 1):
            if (jump_indices == jump_index).any():
                attempt_jump(self.sweeper, chain_indices[jump_indices == jump_index], jump, self.rng)

    def _compute_flip_rates(self, is_included: Array, size: Array) -> tuple[Array, Array, Array]:
        """Return the conditional inclusion probabilities, the flip rates and each chain's time unit.

        The first two have shape (chain, free term). Odds can overflow, so each chain's rates are multiplied
        by its time unit, which is 1/max(1, its largest odds).
        """
        log_odds = self.sweeper.compute_log_odds()
        log_scale = np.maximum(log_odds.max(axis=1, keepdims=True), 0)
        odds, unit = np.exp(log_odds - log_scale), np.exp(-log_scale)
        inclusion_weight = select_by_mask(is_included, unit, odds)
        total_weight = odds + unit
        conditional = inclusion_weight / (total_weight + TINY)
        # A flip and its reverse need the same tempering weight, so the larger model's size determines it.
        tempering_weight = select_by_mask(
            is_included, self.tempering_weights[size, None], self.tempering_weights[size + 1, None]
        )
        tempered_rates = (
            tempering_weight * (conditional + 5 / is_included.shape[1]) * total_weight * self.sweeper.can_flip
        )
        rates = np.minimum(odds, unit) + tempered_rates
        if self.tilt.any():
            # The chains target the tilted posterior, but the estimate is for the original one.
            tilt_ratio = np.exp(np.diff(self.tilt, prepend=0, append=0))
            exclusion_weight = select_by_mask(
                is_included, odds * tilt_ratio[size, None], unit * tilt_ratio[size + 1, None]
            )
            conditional = inclusion_weight / (inclusion_weight + exclusion_weight + TINY)
        return conditional, rates, unit[:, 0]

    def _draw_next_events(
        self, is_included: Array, rates: Array, jump_rate: Array, is_waiting: Array
    ) -> tuple[Array, Array]:
        """Return each chain's expected holding time and the free term that it flips next.

        An index equal to the number of free terms denotes a jump. Updates the directions in `is_adding`.
        """
        drop_rates = rates * is_included
        add_rates = rates - drop_rates
        drop_total = drop_rates.sum(axis=1)
        add_total = add_rates.sum(axis=1)
        forward_rate = np.where(self.is_adding, add_total, drop_total)
        backward_rate = np.where(self.is_adding, drop_total, add_total)
        u1, u2, u3 = self.rng.random((3, len(rates)))
        total_rate = np.maximum(forward_rate, backward_rate) + jump_rate
        is_reversing = (u1 * total_rate >= forward_rate + jump_rate) & ~is_waiting
        # A reversal adds a second holding time, and cannot be followed by another reversal.
        is_jumping = is_waiting | (np.where(is_reversing, u2, u1) * total_rate < jump_rate)
        self.is_adding ^= is_reversing
        cumulative = np.where(self.is_adding[:, None], add_rates, drop_rates).cumsum(axis=1)
        term_indices = (cumulative > u3[:, None] * cumulative[:, -1:]).argmax(axis=1)
        holding_time = np.where(is_waiting, 0, (1 + is_reversing) / total_rate)
        return holding_time, np.where(is_jumping, rates.shape[1], term_indices)
