"""The marginal likelihood of each model under a prior of pseudo-observations."""

import math

import numpy as np
from scipy import special

from bayes_core.array_utils import Array, compute_square_r_factor, stack_rows_by_magnitude
from bayes_core.data.model_frame import Regression
from bayes_core.engines.encoded_prior import EncodedPrior
from bayes_core.errors import InputError
from bayes_core.formatting import format_count
from bayes_core.model_selection.marginal_likelihood import MarginalLikelihood, build_single_node


class ConjugateMarginalLikelihood(MarginalLikelihood):
    """The marginal likelihood under a normal-inverse-gamma prior that determines every coefficient."""

    name = "your own prior"

    def __init__(self, data: Regression, prior: EncodedPrior, free_intercept: bool) -> None:
        super().__init__(data, data.qr.to_uncentered() if free_intercept else data.qr, False)
        if prior.null_space.size:
            raise InputError(
                f"The guesses fix only {prior.rank} of the "
                f"{format_count(len(data.design.names), 'coefficient')}, so "
                "Bayes factors under them are undefined. Add guesses at different cases, or use a g-prior."
            )
        rows = prior.reduced_rows
        if free_intercept:
            rows = data.qr.uncenter_rows(rows)
        self.r_factors = np.stack(
            [
                compute_square_r_factor(stack_rows_by_magnitude(rows, self.qr.r_factor)),
                compute_square_r_factor(rows),
            ]
        )
        self.is_singular = False
        self.min_pivot = 0.0
        self.max_columns = prior.rank
        self.min_rss = max(float(np.square(self.r_factors[0, ..., -1, -1]).min()), self.rss_tolerance)
        self.b = prior.b
        self.df = self.n + 2 * prior.a
        self.is_finite_at_perfect_fit = bool(np.all(prior.b))
        if self.is_finite_at_perfect_fit:
            log_gamma_ratio = special.gammaln(self.df / 2) - special.gammaln(prior.a)
            self.log_constant = (
                log_gamma_ratio + prior.a * np.log(2 * prior.b) - self.n / 2 * math.log(math.pi)
            )

    def get_rss(self, rss: Array) -> Array:
        """Return Q, the residual sum of squares of the data and guesses minus that of the guesses alone."""
        return np.asarray(np.maximum(rss[0] - rss[1], self.rss_tolerance))

    def compute_score(self, rss: Array, q: Array) -> Array:
        """Return −((n + 2a)/2)·log(Q + 2b), where Q is `get_rss(rss)`."""
        return np.asarray(np.log(self.get_rss(rss) + 2 * self.b) * (-self.df / 2))

    def compute_g_nodes(self, rss: Array, q: Array) -> tuple[Array, Array, Array]:
        return build_single_node(1.0, (self.get_rss(rss) + 2 * self.b) / self.df)
