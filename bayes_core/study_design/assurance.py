"""Computes assurance, the prior probability that a study succeeds, and the sample size that it needs.

The method follows O'Hagan, Stevens and Campbell (2005).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_core import limits
from bayes_core.array_utils import Array, PerFrame, is_number
from bayes_core.data.model_frame import Predictors
from bayes_core.distributions.credible_level import compute_tail_probability
from bayes_core.distributions.student_t import t_quantile
from bayes_core.engines.conjugate.conjugate_posterior import compute_prior_distribution
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.errors import InputError
from bayes_core.findings import Finding, HasFindings
from bayes_core.formatting import format_percent
from bayes_core.formula.contrast_rows import build_contrast_row
from bayes_core.inference import require_subjective_prior
from bayes_core.posterior.question_encoding import Question
from bayes_core.priors.prior_base import SubjectivePrior
from bayes_core.rich_display import Block, ReprMixin
from bayes_core.study_design.assurance_simulation import DRAW_COUNT, simulate_success_rates
from bayes_core.study_design.planned_design import Allocation, compute_unit_information

# The fine quadrature is accurate to seven digits, and the coarse one to the three that a chart shows.
_FINE_NODE_COUNT, COARSE_NODE_COUNT = 301, 33
_GRID_SIZE = 50
_MAX_GRID_SIZE = 1000


class SampleSizePlanner:
    """A calculator of the assurance and power of one contrast, by sample size.

    A study succeeds if its central interval at `level` for `contrast`·β lies wholly above `threshold`, or
    wholly below it if `is_below`. `mixture` and `level` may have a leading axis of frames.
    """

    def __init__(
        self,
        data: Predictors,
        mixture: MixturePrior,
        contrast: Array,
        threshold: float,
        is_below: bool,
        level: PerFrame,
        allocation: Allocation | None = None,
        node_count: int = _FINE_NODE_COUNT,
    ) -> None:
        self.data, self.mixture, self.level, self.node_count = data, mixture, level, node_count
        self.contrast, self.threshold = (-contrast, -threshold) if is_below else (contrast, threshold)
        self.information = compute_unit_information(data, allocation)
        self.rank: int = self.information.covariance_factor.shape[1]
        self.unit_variance = float(self.information.compute_contrast_moments(contrast)[1][0])
        if not 0 < self.unit_variance < np.inf:
            raise InputError(
                "The planned rows cannot estimate this question at any sample size. "
                "Include rows from every group that it compares, or remove a redundant term."
            )
        self.components: list[tuple[PerFrame, Belief, Array, Array]] = []
        for weight, encoded_prior in zip(mixture.weights, mixture.components, strict=True):
            distribution = compute_prior_distribution(data, encoded_prior)
            location, variance = distribution.compute_contrast_moments(self.contrast)
            if not (distribution.has_proper_variance and np.isfinite(variance).all()):
                missing_part = (
                    "a guess that bears on the question"
                    if distribution.has_proper_variance
                    else "an opinion on the noise"
                )
                raise InputError(
                    f"The chance of success comes from the prior, and that lacks {missing_part}."
                )
            self.components.append((weight, distribution, location - self.threshold, variance))

    @property
    def min_row_count(self) -> int:
        """The sample size that leaves one residual degree of freedom."""
        return self.rank + 1

    @cached_property
    def ceiling(self) -> Array:
        """The prior probability that the contrast is beyond the threshold: the assurance as n → ∞."""
        return np.asarray(
            sum(
                weight * distribution.compute_marginals(self.contrast).sf(self.threshold)
                for weight, distribution, *_ in self.components
            )
        )

    @property
    def is_prior_sufficient(self) -> bool:
        """Whether the prior's own interval already meets the criterion for success."""
        return bool(np.all(1 - self.ceiling < compute_tail_probability(self.level)))

    def compute_assurance(self, sizes: Array) -> Array:
        """Compute the assurance at each of `sizes` under a noninformative analysis.

        The χ² variables of the residuals and of the prior on σ have a χ² sum, of which the first is a
        beta-distributed fraction B. Given B, the probability of success is a tail of a t distribution with
        their total degrees of freedom. B is integrated out numerically on the logit scale.
        """
        df = sizes - self.rank
        sampling_variance = self.unit_variance / sizes
        tail_probability = compute_tail_probability(self.level)
        critical_value = -t_quantile(df, tail_probability) * np.sqrt(sampling_variance / df)
        total = 0.0
        for weight, distribution, margin, variance in self.components:
            node_weights, fraction, complement = _compute_beta_quadrature(
                df / 2, distribution.df / 2, self.node_count
            )
            prior_sum_of_squares = np.asarray(distribution.df * distribution.s)[..., None]
            scaled_margin = margin[..., None] * np.sqrt(complement / prior_sum_of_squares)
            total_sd = np.sqrt(variance + sampling_variance)[..., None]
            statistic = (scaled_margin - critical_value[..., None] * np.sqrt(fraction)) / total_sd
            total_df = np.asarray(df + distribution.df, dtype=float)[..., None]
            success_probability = special.stdtr(total_df, statistic * np.sqrt(total_df))
            total = total + weight * (node_weights * success_probability).sum(axis=-1)
        return np.asarray(total)

    def compute_power(self, sizes: Array) -> Array:
        """Compute the power at each of `sizes`, taking the prior's mean and its σ₀ as the true values."""
        margin = sum(weight * margin for weight, _, margin, _ in self.components)
        variance = sum(weight * distribution.s for weight, distribution, *_ in self.components)
        df = sizes - self.rank
        noncentrality = margin / np.sqrt(variance * self.unit_variance / sizes)
        power = special.nctdtr(
            df, -np.clip(noncentrality, -1e3, 1e3), t_quantile(df, compute_tail_probability(self.level))
        )
        return np.asarray(np.where(np.isnan(power), noncentrality > 0, power))

    def simulate_assurance(self, sizes: Array, seed: int | None = 0) -> Array:
        """Estimate the assurance at each of `sizes` when the analysis also uses the prior.

        The planner must have no axis of frames.
        """
        return simulate_success_rates(
            self.information, self.mixture, self.contrast, self.threshold, self.level, sizes, seed
        )

    def find_min_size(self, target: PerFrame) -> Array:
        """Find by bisection the smallest size at which `compute_assurance` reaches `target`, or else ∞."""
        high = np.full(
            np.broadcast_shapes(self.ceiling.shape, np.shape(target), np.shape(self.level)),
            limits.MAX_PLANNED_ROWS,
        )
        low = np.full_like(high, self.min_row_count - 1)
        is_reached = self.compute_assurance(high) >= target
        while (high - low > 1).any():
            middle = np.clip(np.sqrt(low * high).astype(int), np.minimum(low + 1, high), high)
            is_enough = self.compute_assurance(middle) >= target
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return np.where(is_reached, high, np.inf)

    def make_size_grid(self, target: float) -> Array:
        """Return 50 sizes that cover the assurance curve's rise, and pass `target` if it is reachable."""
        targets = np.array([0.8 * self.ceiling.item(), target])
        plateau_size, required_size = self.find_min_size(targets).tolist()
        if required_size < np.inf:
            max_size = 2.5 * required_size
        elif plateau_size < np.inf:
            max_size = 2.5 * plateau_size
        else:
            max_size = 0
        max_size = min(max(max_size, self.min_row_count + _GRID_SIZE + 10), limits.MAX_PLANNED_ROWS)
        steps = np.linspace(0, 1, _GRID_SIZE)
        # The exponent spaces the sizes more closely at small n, where the curve bends.
        return np.asarray(
            self.min_row_count
            + np.arange(_GRID_SIZE)
            + np.round((max_size - self.min_row_count - _GRID_SIZE + 1) * steps**1.7),
            int,
        )


def _compute_beta_quadrature(a: Array, b: PerFrame, node_count: int) -> tuple[Array, Array, Array]:
    """Return quadrature weights and values of B and 1 − B along a new last axis, for B ~ Beta(`a`, `b`)."""
    a, b = (np.asarray(shape, dtype=float)[..., None] for shape in (a, b))
    grid = _make_quadrature_grid(node_count)
    logit_sd = np.sqrt(special.polygamma(1, a) + special.polygamma(1, b))
    logit = np.log(a / b) + logit_sd * np.sinh(grid)
    log_fraction, log_complement = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
    node_weights = special.softmax(a * log_fraction + b * log_complement + np.log(np.cosh(grid)), axis=-1)
    return node_weights, np.exp(log_fraction), np.exp(log_complement)


@lru_cache
def _make_quadrature_grid(node_count: int) -> Array:
    half_width = 3.0 if node_count <= COARSE_NODE_COUNT else 3.8
    return np.linspace(-half_width, half_width, node_count)


@dataclass(frozen=True, repr=False)
class SampleSize(HasFindings, ReprMixin):
    """The result of `sample_size`, which gives assurance and power by sample size.

    Attributes
    ----------
    table : DataFrame
        One row per sample size, indexed by `n`. The columns are `assurance`, its Monte Carlo standard
        `error` (0 if it is exact), and `power` at the prior's mean and σ₀.
    ceiling : float
        The prior probability that the contrast is beyond the threshold, which is the limit of the assurance
        as the sample size grows.
    target : float
        The assurance that the study should reach.
    smallest : int or None
        The smallest sample size that reaches `target`, or None if none does. With `use_prior`, it is
        interpolated from `table`.
    findings : tuple of Finding
        A finding if the analysis uses a prior that succeeds with no data. `notes` has the messages.
    """

    table: pd.DataFrame
    ceiling: float
    target: float
    smallest: int | None
    findings: tuple[Finding, ...]

    def _format_heading(self) -> list[str]:
        subject = f"{self.smallest:,} rows reach" if self.smallest else "No number of rows here reaches"
        return [
            f"{subject} an assurance of {format_percent(self.target)}. "
            f"Its ceiling is {format_percent(self.ceiling)}.",
            *self.notes,
        ]

    def _build_repr_blocks(self) -> list[Block]:
        return [*self._format_heading(), self.table.iloc[:: max(len(self.table) // 10, 1)]]

    @classmethod
    def from_planner(
        cls, planner: SampleSizePlanner, sizes: Array, target: float, use_prior: bool, seed: int | None = 0
    ) -> SampleSize:
        """Evaluate `planner`, which must have no axis of frames, at `sizes`."""
        if use_prior:
            probability = planner.simulate_assurance(sizes, seed)
            error = np.sqrt(probability * (1 - probability) / DRAW_COUNT)
        else:
            probability = planner.compute_assurance(sizes)
            error = np.zeros_like(probability)
        table = pd.DataFrame(
            {"assurance": probability, "error": error, "power": planner.compute_power(sizes)},
            pd.Index(sizes, name="n"),
        )
        min_size = (
            _interpolate_min_size(table["assurance"].sort_index(), target)
            if use_prior
            else planner.find_min_size(target).item()
        )
        findings = (Finding("prior suffices"),) if use_prior and planner.is_prior_sufficient else ()
        return cls(
            table, planner.ceiling.item(), target, int(min_size) if min_size < np.inf else None, findings
        )


def _interpolate_min_size(curve: pd.Series, target: float) -> float:
    """Return the size at which `curve` last rises to `target`, or ∞ if it ends below it.

    The last crossing is used because a strong prior can make the curve start high and then dip.
    """
    sizes, probabilities = curve.index.to_numpy(), curve.to_numpy()
    if probabilities[-1] < target:
        return np.inf
    if (probabilities >= target).all():
        return float(sizes[0])
    last_index = int(np.flatnonzero(probabilities < target)[-1])
    crossing = slice(last_index, last_index + 2)
    return float(np.ceil(np.interp(target, probabilities[crossing], sizes[crossing])))


def sample_size(
    plan: Predictors,
    prior: SubjectivePrior,
    question: Mapping[str, float] | Question,
    n: int | Sequence[int] | None = None,
    threshold: float = 0,
    direction: str = "above",
    level: float = 0.95,
    use_prior: bool = False,
    *,
    target: float = 0.8,
    allocation: Allocation | None = None,
    seed: int | None = 0,
) -> SampleSize:
    """Find the smallest sample size whose assurance reaches a target.

    Assurance is the prior probability that the study's central credible interval for a contrast lies wholly
    on one side of a threshold.

    Parameters
    ----------
    plan : Predictors
        The model, and rows that are representative of those that the study will collect.
    prior : PseudoObservations or Pool
        The prior from which the true parameters are drawn. It must be proper for the residual variance and
        for `question`, and may be flat in every other direction.
    question : mapping of str to float, or Question
        The contrast to test, as weights by coefficient name, or a `Question`, which has its own threshold
        and direction.
    n : int or sequence of int, optional
        Up to 1,000 sample sizes. The default is 50 sizes that cover the rise of the curve.
    threshold : float, default 0
        The value that the interval must exclude, on the model's scale.
    direction : {"above", "below"}, default "above"
        The side of `threshold` on which the whole interval must lie.
    level : float, default 0.95
        The probability of the central credible interval.
    use_prior : bool, default False
        Whether the study's analysis also uses `prior`. If false, the analysis is noninformative and the
        result is exact. If true, studies are simulated, with a Monte Carlo error under 0.004.
    target : float, default 0.8
        The assurance to reach, strictly between 0 and 1.
    allocation : mapping, optional
        The relative sizes of the groups of one predictor, such as ``{"arm": {"new": 2, "old": 1}}``. The
        default is the proportions in `plan`.
    seed : int or None, default 0
        The seed of the simulation, which runs only with `use_prior`.

    Returns
    -------
    SampleSize
        The smallest sufficient size, the ceiling on the assurance, and a table with the columns `assurance`,
        `error` and `power`, indexed by `n`.

    Raises
    ------
    InputError
        If an argument is out of range, `prior` is improper for the residual variance or the contrast, or
        the planned rows do not identify the contrast. With `use_prior`, they must identify every coefficient.
    """
    if not isinstance(plan, Predictors):
        raise InputError(
            "plan must be bayes_core.Predictors(formula, table), with rows like those that the study will "
            f"collect, but its type is {type(plan).__name__}."
        )
    if direction not in ("above", "below") or not is_number(threshold):
        raise InputError(
            "direction must be 'above' or 'below' and threshold must be a number, "
            f"but they are {direction!r} and {threshold!r}."
        )
    if not (is_number(target) and 0 < target < 1):
        raise InputError(f"The target must lie between 0 and 1, such as 0.8, and not be {target!r}.")
    if isinstance(question, Question):
        if threshold or direction != "above":
            raise InputError("A Question has its own threshold and direction. Give them there.")
        encoded_contrast = question.encode(plan.design)
        contrast = encoded_contrast.row
        threshold = encoded_contrast.transform.apply_scalar(encoded_contrast.threshold)
        is_below = encoded_contrast.is_below
    else:
        contrast = build_contrast_row(plan.design, question)
        is_below = direction == "below"
    planner = SampleSizePlanner(
        plan,
        require_subjective_prior(prior).to_mixture(plan),
        contrast,
        threshold,
        is_below,
        level,
        allocation,
    )
    sizes = planner.make_size_grid(target) if n is None else _validate_sizes(n, planner.min_row_count)
    return SampleSize.from_planner(planner, sizes, target, bool(use_prior), seed)


def assurance(
    plan: Predictors,
    prior: SubjectivePrior,
    question: Mapping[str, float] | Question,
    n: int | Sequence[int] | None = None,
    threshold: float = 0,
    direction: str = "above",
    level: float = 0.95,
    use_prior: bool = False,
    **options: Any,
) -> pd.Series:
    """Compute the prior probability that a study succeeds, by sample size.

    A study succeeds if its central credible interval for a contrast lies wholly on one side of a threshold.

    Parameters
    ----------
    plan : Predictors
        The model, and rows that are representative of those that the study will collect.
    prior : PseudoObservations or Pool
        The prior from which the true parameters are drawn. It must be proper for the residual variance and
        for `question`, and may be flat in every other direction.
    question : mapping of str to float, or Question
        The contrast to test, as weights by coefficient name, or a `Question`, which has its own threshold
        and direction.
    n : int or sequence of int, optional
        Up to 1,000 sample sizes. The default is 50 sizes that cover the rise of the curve.
    threshold : float, default 0
        The value that the interval must exclude, on the model's scale.
    direction : {"above", "below"}, default "above"
        The side of `threshold` on which the whole interval must lie.
    level : float, default 0.95
        The probability of the central credible interval.
    use_prior : bool, default False
        Whether the study's analysis also uses `prior`. If false, the analysis is noninformative and the
        result is exact. If true, studies are simulated, with a Monte Carlo error under 0.004.
    **options
        `allocation`, `seed` and `target`, as in `sample_size`. For example,
        ``allocation={"arm": {"new": 2, "old": 1}}`` divides the rows between groups in the ratio 2:1.

    Returns
    -------
    Series
        The assurance, indexed by `n`. Its `attrs` have the `ceiling`, the largest Monte Carlo `error`, and
        any `notes`.

    Raises
    ------
    InputError
        If an argument is out of range, `prior` is improper for the residual variance or the contrast, or
        the planned rows do not identify the contrast. With `use_prior`, they must identify every coefficient.
    """
    result = sample_size(plan, prior, question, n, threshold, direction, level, use_prior, **options)
    probabilities = result.table["assurance"].copy()
    probabilities.attrs = {
        "ceiling": result.ceiling,
        "error": float(result.table["error"].max()),
        "notes": result.notes,
    }
    return probabilities


def _validate_sizes(n: Any, min_row_count: int) -> Array:
    sizes = np.atleast_1d(n)
    is_numeric_vector = sizes.ndim == 1 and 0 < len(sizes) <= _MAX_GRID_SIZE and sizes.dtype.kind in "iuf"
    if not (
        is_numeric_vector
        and ((sizes == np.round(sizes)) & (sizes >= min_row_count) & (sizes <= limits.MAX_PLANNED_ROWS)).all()
    ):
        raise InputError(
            f"n must be up to {_MAX_GRID_SIZE:,} whole numbers of rows, each from {min_row_count} to "
            f"{limits.MAX_PLANNED_ROWS:,}. Fewer rows leave no residual degrees of freedom."
        )
    return np.asarray(sizes, dtype=int)
