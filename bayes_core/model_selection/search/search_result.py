"""Result types that all model searches share."""

from collections.abc import Callable
from dataclasses import dataclass

from bayes_core.array_utils import Array

ProgressCallback = Callable[[float], None]


@dataclass(frozen=True)
class SearchResult:
    """The posterior over models, summarised by term, by size and by its most probable models.

    `top_models` is in descending order of `log_weights`, which are log(prior weight × marginal likelihood).
    `log_total` is the log of the sum of those weights over all models. `inclusion` and `exclusion` are
    probabilities by term; exact searches sum them separately, so that a value near 0 keeps its precision.
    `size_probabilities` is indexed by the number of free terms.
    """

    log_total: float
    inclusion: Array
    exclusion: Array
    size_probabilities: Array
    top_models: Array
    log_weights: Array
    unidentified_count: int = 0


@dataclass(frozen=True)
class ModelSample:
    """A weighted sample of models that represents the whole posterior.

    `weight_variances` holds the sampling variance of each weight, which is zero if the weight is exact.
    """

    models: Array
    weights: Array
    weight_variances: Array


@dataclass(frozen=True)
class SearchEstimate:
    """A search result estimated from a sample, with the standard error of each inclusion probability."""

    search: SearchResult
    sample: ModelSample
    standard_errors: Array


@dataclass(frozen=True)
class AveragedMoments:
    """The model-averaged mean and covariance of the searched columns' coefficients θ, and E[σ²]."""

    mean: Array
    covariance: Array
    residual_variance: float
