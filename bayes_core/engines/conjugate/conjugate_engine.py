"""The engine for independent normal errors, whose posterior has a closed form."""

from bayes_core.covariance.independent_errors import IndependentErrors
from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines.conjugate import conjugate_posterior, mixture_posterior
from bayes_core.engines.engine import Engine
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.families.gaussian import Gaussian
from bayes_core.posterior.parameter_distribution import ParameterDistribution
from bayes_core.posterior.posterior_base import PosteriorBase


class ConjugateEngine(Engine):
    """The engine whose result is a normal-inverse-gamma distribution, or under a pool a mixture of them."""

    description = (
        "The posterior is in closed form: a multivariate t for the coefficients and an inverse gamma for σ²."
    )

    def can_fit(self, data: Predictors) -> bool:
        return data.family == Gaussian() and isinstance(data.covariance, IndependentErrors)

    def compute_prior_distribution(self, data: Predictors, prior: MixturePrior) -> ParameterDistribution:
        if prior.member_names:
            return mixture_posterior.compute_mixture_distribution(data, prior)
        return conjugate_posterior.compute_prior_distribution(data, prior.components[0])

    def compute_posterior(self, data: Regression, prior: MixturePrior, allow_improper: bool) -> PosteriorBase:
        if prior.member_names:
            return mixture_posterior.compute_mixture_posterior(data, prior)
        posterior = conjugate_posterior.compute_conjugate_posterior(data, prior.components[0])
        return posterior if allow_improper else conjugate_posterior.require_proper_posterior(posterior)
