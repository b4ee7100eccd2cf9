"""The selection of an engine, through which `fit`, frames, lessons and sensitivity paths all compute."""

from typing import cast

from bayes_core.data.model_frame import Predictors, Regression
from bayes_core.engines.conjugate.conjugate_engine import ConjugateEngine
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.engines.engine import Engine
from bayes_core.engines.mixture_prior import MixturePrior
from bayes_core.errors import InputError
from bayes_core.posterior.parameter_distribution import ParameterDistribution

# In order of preference.
ENGINES: tuple[Engine, ...] = (ConjugateEngine(),)


def select_engine(data: Predictors) -> Engine:
    """Return the first engine that applies to the model. The user never chooses one."""
    for engine in ENGINES:
        if engine.can_fit(data):
            return engine
    raise InputError(
        f"No engine fits the {data.family.name} family with the {data.family.link.name} link "
        f"and {data.covariance.description} errors."
    )


def compute_prior_distribution(data: Predictors, prior: MixturePrior) -> ParameterDistribution:
    """Return the distribution of the parameters before any response is seen."""
    return select_engine(data).compute_prior_distribution(data, prior)


def compute_posterior(data: Regression, prior: MixturePrior, allow_improper: bool = False) -> Fit:
    """Return the posterior. If it is improper, raise InputError unless `allow_improper` is true."""
    return cast(Fit, select_engine(data).compute_posterior(data, prior, allow_improper))
