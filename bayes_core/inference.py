"""The entry points that combine data with a prior. A `prior` of None selects the default."""

from collections.abc import Iterable
from typing import Any, cast, overload

from bayes_core.data.model_frame import Predictors, Regression, require_regression
from bayes_core.engines import dispatch
from bayes_core.engines.conjugate.conjugate_posterior import Posterior
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.engines.conjugate.normal_inverse_gamma import Belief
from bayes_core.model_selection.model_comparison import ModelComparison
from bayes_core.model_selection.model_space import ModelPrior
from bayes_core.model_selection.search.search_result import ProgressCallback
from bayes_core.model_selection.search_plan import DEFAULT_MAX_STEPS, DEFAULT_TOLERANCE, SearchPlan
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.priors.g_prior import GPrior
from bayes_core.priors.prior_base import Prior, SubjectivePrior, validate_prior
from bayes_core.priors.pseudo_observations import PseudoObservations


def require_subjective_prior(prior: Prior | None) -> SubjectivePrior:
    """Return `prior` as a SubjectivePrior, or the noninformative prior for None."""
    return (validate_prior(prior) or PseudoObservations({})).as_subjective()


@overload
def fit(data: Regression, prior: PseudoObservations | None = None) -> Posterior: ...
@overload
def fit(data: Regression, prior: SubjectivePrior | None) -> Fit: ...
def fit(data: Regression, prior: SubjectivePrior | None = None) -> Fit:
    """Compute the exact posterior of β and σ² in y = Xβ + ε, ε ~ N(0, σ²I).

    With the guesses ỹ at the cases X̃, the diagonal matrix D of their variance ratios d, and
    1/σ² ~ Gamma(a, rate b):

        A = X'X + X̃'D⁻¹X̃
        β̂ = A⁻¹(X'y + X̃'D⁻¹ỹ)
        s* = (Q + 2b)/ν
        β | y ~ t(ν; β̂; s*·A⁻¹)
        σ² | y ~ InverseGamma(ν/2, ν·s*/2)

    Q is the residual sum of squares of the data and the guesses together, minus that of the guesses alone.
    ν is n + 2a, minus one for each direction in which the prior is flat. With no prior, p(β, σ²) ∝ 1/σ²,
    ν = n − k for k coefficients, and the intervals are those of least squares.

    Parameters
    ----------
    data : Regression
        The formula and the rows.
    prior : PseudoObservations, Pool or None
        The prior. None is the noninformative prior.

    Returns
    -------
    Posterior or PooledPosterior
        The posterior, which is a PooledPosterior under a Pool. A perfect fit with b = 0 gives intervals of
        zero width, and its `notes` say so.

    Raises
    ------
    InputError
        If neither the data nor the guesses identify some coefficient, if ν = 0, or if a value in the model
        is beyond ±1e100.
    """
    require_regression(data)
    return require_subjective_prior(prior).compute_posterior(data)


def data_alone(data: Regression) -> Posterior:
    """Compute the posterior under the noninformative prior, allowing it to be improper.

    This equals `fit(data)`, except that it is flat in whatever the rows do not identify, where `fit` raises.

    Parameters
    ----------
    data : Regression
        The formula and the rows.

    Returns
    -------
    Posterior
        The posterior. A quantity in which it is flat has infinite limits.

    Raises
    ------
    InputError
        If `data` is not a Regression.
    """
    require_regression(data)
    noninformative = PseudoObservations({}).to_mixture(data)
    return cast(Posterior, dispatch.compute_posterior(data, noninformative, allow_improper=True))


@overload
def prior_alone(data: Predictors, prior: PseudoObservations | None) -> Belief: ...
@overload
def prior_alone(data: Predictors, prior: SubjectivePrior | None) -> ParameterDistribution: ...
def prior_alone(data: Predictors, prior: SubjectivePrior | None) -> ParameterDistribution:
    """Compute the distribution of the parameters before any response is observed.

    With β₀ the weighted least-squares fit to the guesses, in the notation of `fit`:

        β ~ t(2a; β₀; (b/a)·(X̃'D⁻¹X̃)⁻¹)

    Parameters
    ----------
    data : Predictors or Regression
        The formula and the rows.
    prior : PseudoObservations, Pool or None
        The prior. None is the noninformative prior.

    Returns
    -------
    Belief
        The prior distribution, which is flat in whatever the guesses do not determine. If a = b = 0, it has
        estimates but no finite intervals. A Pool gives a mixture of Beliefs with the same summaries.

    Raises
    ------
    InputError
        If `prior` is of another type, or does not match the formula.
    """
    return require_subjective_prior(prior).compute_distribution(data)


def plan_model_search(data: Regression, prior: Prior | None = None, **options: Any) -> SearchPlan:
    """Validate the arguments of `compare`, and return a plan whose cost is known before it runs."""
    require_regression(data)
    return (validate_prior(prior) or GPrior()).plan_model_search(data, **options)


def compare(
    data: Regression,
    prior: Prior | None = None,
    *,
    model_prior: ModelPrior = "beta-binomial",
    heredity: bool = True,
    always: Iterable[str] = (),
    free_intercept: bool = False,
    among: Iterable[Iterable[str]] | None = None,
    method: str = "auto",
    seed: int | None = 0,
    tolerance: float = DEFAULT_TOLERANCE,
    most_steps: int = DEFAULT_MAX_STEPS,
    progress: ProgressCallback | None = None,
) -> ModelComparison:
    """Compute the posterior probability of each model γ formed from the formula's terms.

    The probabilities are:

        p(γ | y) ∝ p(y | γ)·p(γ)

    Parameters
    ----------
    data : Regression
        The formula and the rows.
    prior : Prior or None
        The prior on each model's parameters, which determines p(y | γ). None is `GPrior()`, because the
        noninformative prior has no Bayes factors.
    model_prior : str or float
        The prior p(γ): "beta-binomial" for equally probable model sizes, "uniform" for equally probable
        models, or each term's inclusion probability.
    heredity : bool
        Whether an interaction or a power requires its lower-order terms.
    always : iterable of str
        The terms that every model includes.
    free_intercept : bool
        Whether the intercept is a term that a model may omit.
    among : iterable of iterables of str, optional
        The allowed models, each as its terms. If given, `heredity` is not applied, `always` is added to each
        model, and the result is exact.
    method : {"auto", "enumerate", "gibbs"}
        The algorithm. "auto" enumerates up to about 2³⁰ models, and otherwise samples.
    seed : int or None
        The sampler's seed. None gives different draws on each call.
    tolerance : float
        The sampler runs until every inclusion probability's standard error is at most this.
    most_steps : int
        The maximum number of sampler steps.
    progress : callable, optional
        A function that is called with the fraction completed. It may raise an exception to cancel.

    Returns
    -------
    ModelComparison
        The model probabilities and the model averages. A model that is not identified has probability zero.

    Raises
    ------
    InputError
        If the guesses leave the prior flat in a coefficient, or the response is constant.
    NotConvergedError
        If the sampler does not reach `tolerance` within `most_steps`.
    """
    search_plan = plan_model_search(
        data,
        prior,
        model_prior=model_prior,
        heredity=heredity,
        always=always,
        free_intercept=free_intercept,
        among=among,
        method=method,
        seed=seed,
    )
    return search_plan.run(progress, tolerance, most_steps).with_findings(
        prior.comparison_findings if prior else ()
    )
