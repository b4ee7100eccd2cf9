"""Implements the formulas of docs/reference/methods.md naively, sharing no computation with `bayes_core`."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
from scipy import integrate, special, stats

import bayes_core as bc


def make_random_table(seed, row_count=40, predictor_count=4):
    """Return a table of correlated predictors x0, x1, ... and a response y that depends on some of them."""
    rng = np.random.default_rng(seed)
    x = (
        rng.normal(size=(row_count, predictor_count))
        + 0.7 * rng.normal(size=(row_count, 1))
        + rng.normal(size=predictor_count)
    )
    y = (
        2
        + x @ (rng.normal(size=predictor_count) * (rng.random(predictor_count) < 0.5) * 0.5)
        + rng.normal(size=row_count)
    )
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def build_design_matrix(table):
    """Return an intercept column followed by every column of `table` except y."""
    return np.column_stack([np.ones(len(table)), table.drop(columns="y")])


def compute_posterior(x, y, guess_x, guess_y, d, a, b):
    """Compute the posterior location, scale matrix, ν and s* with explicit matrix inverses."""
    precision = guess_x.T @ (guess_x / d[:, None])
    prior_mean = np.linalg.pinv(precision) @ guess_x.T @ (guess_y / d)
    q0 = ((guess_y - guess_x @ prior_mean) ** 2 / d).sum()
    inverse_precision = np.linalg.inv(x.T @ x + precision)
    location = inverse_precision @ (x.T @ y + guess_x.T @ (guess_y / d))
    q = ((y - x @ location) ** 2).sum() + ((guess_y - guess_x @ location) ** 2 / d).sum() - q0
    df = len(y) + 2 * a - (x.shape[1] - (np.linalg.matrix_rank(guess_x) if guess_x.size else 0))
    return location, (q + 2 * b) / df * inverse_precision, df, (q + 2 * b) / df


def _fit_pseudo_observation_prior(x, y, columns, prior, guess_x):
    """Return the log marginal likelihood (the multivariate t density of `y`) and posterior components."""
    x, guess_x, guess_y = x[:, columns], guess_x[:, columns], prior.cases["y"].to_numpy()
    covariance = np.linalg.inv(guess_x.T @ (guess_x / prior.d[:, None]))
    mean = x @ covariance @ guess_x.T @ (guess_y / prior.d)
    shape = np.eye(len(y)) + x @ covariance @ x.T
    if prior.a:
        log_marginal = stats.multivariate_t(mean, prior.b / prior.a * shape, df=2 * prior.a).logpdf(y)
    else:
        log_marginal = -np.linalg.slogdet(shape)[1] / 2 - len(y) / 2 * np.log(
            (y - mean) @ np.linalg.solve(shape, y - mean)
        )
    location, scale, df, s = compute_posterior(x, y, guess_x, guess_y, prior.d, prior.a, prior.b)
    return log_marginal, [(1.0, location, scale, df, s)]


def _fit_hoff_prior(x, y, columns, prior):
    x, n = x[:, columns], len(y)
    g, p = prior.g or n, len(columns)
    ols = np.linalg.lstsq(x, y)[0]
    prior_sum_of_squares = prior.nu0 * (prior.s0_squared or ((y - x @ ols) ** 2).sum() / (n - p))
    shape = prior_sum_of_squares / prior.nu0 * (np.eye(n) + g * x @ np.linalg.pinv(x))
    s = (prior_sum_of_squares + y @ y - g / (1 + g) * y @ x @ ols) / (n + prior.nu0)
    component = 1.0, g / (1 + g) * ols, g / (1 + g) * s * np.linalg.inv(x.T @ x), n + prior.nu0, s
    return stats.multivariate_t(np.zeros(n), shape, df=prior.nu0).logpdf(y), [component]


@functools.cache
def compute_log_bayes_factor(prior, n, df, q, rss_fraction):
    """Return the log Bayes factor under a g-prior or a mixture of g-priors, and the log integrand.

    The log integrand is a function of log g, or None if g is fixed.
    """

    def compute_conditional_log_factor(log_g):
        return (df - q) / 2 * np.log1p(np.exp(log_g)) - df / 2 * np.log1p(np.exp(log_g) * rss_fraction)

    if isinstance(prior, bc.GPrior):
        return compute_conditional_log_factor(math.log(prior.g or n)), None

    def compute_log_integrand(log_g):
        g = np.exp(log_g)
        if isinstance(prior, bc.ZellnerSiow):
            return (
                compute_conditional_log_factor(log_g)
                + log_g
                + 0.5 * math.log(n / 2 / math.pi)
                - 1.5 * log_g
                - n / 2 / g
            )
        return compute_conditional_log_factor(log_g) + log_g + math.log(0.5) - 1.5 * np.log1p(g)

    grid = np.linspace(-30, 100, 1301)
    log_maximum, mode = compute_log_integrand(grid).max(), grid[compute_log_integrand(grid).argmax()]
    integral = integrate.quad(
        lambda u: np.exp(compute_log_integrand(u) - log_maximum),
        -30,
        120,
        points=[mode - 3, mode, mode + 3],
        limit=200,
    )
    return log_maximum + math.log(integral[0]), compute_log_integrand


def _fit_centred_g_prior(x, y, columns, prior, intercept_count):
    n, predictors = len(y), x[:, columns[intercept_count:]]
    means = predictors.mean(axis=0) if intercept_count else np.zeros(predictors.shape[1])
    response_mean = y.mean() if intercept_count else 0.0
    df = n - intercept_count
    q_factor, r_factor = np.linalg.qr(predictors - means)
    ols, tss = np.linalg.solve(r_factor, q_factor.T @ (y - response_mean)), ((y - response_mean) ** 2).sum()
    rss_fraction = ((y - response_mean - q_factor @ (q_factor.T @ (y - response_mean))) ** 2).sum() / tss
    log_factor, log_integrand = compute_log_bayes_factor(prior, n, df, len(ols), rss_fraction)
    log_g = np.linspace(-25, 90, 461) if log_integrand else np.log([prior.g or n])
    weights = special.softmax(log_integrand(log_g)) if log_integrand else [1.0]
    inverse_gram, components = np.linalg.inv(r_factor) @ np.linalg.inv(r_factor).T, []
    uncentring_matrix = np.vstack([-means, np.eye(len(ols))])[1 - intercept_count :]
    intercept_indicator = np.eye(len(columns), 1)[:, 0] if intercept_count else np.zeros(len(columns))
    slopes = uncentring_matrix @ ols
    slope_covariance = uncentring_matrix @ inverse_gram @ uncentring_matrix.T
    intercept_covariance = np.outer(intercept_indicator, intercept_indicator) / n
    for weight, g in zip(weights, np.exp(log_g), strict=True):
        if weight > 1e-13:
            delta, s = g / (1 + g), tss * (rss_fraction + (1 - rss_fraction) / (1 + g)) / df
            scale = s * (delta * slope_covariance + intercept_covariance)
            components.append((weight, delta * slopes + response_mean * intercept_indicator, scale, df, s))
    return log_factor, components


class BruteForceComparison:
    """A model comparison that fits every model separately.

    `terms` maps each term name to its column indices in `x`. `is_allowed` is a predicate that filters models.
    """

    def __init__(
        self,
        x,
        y,
        terms,
        prior,
        model_prior="beta-binomial",
        fixed_columns=(0,),
        always=(),
        is_allowed=None,
        guess_x=None,
    ):
        self.term_names, self.column_count = list(terms), x.shape[1]
        free_terms = [name for name in terms if name not in always]
        self.log_marginals, self.components, prior_weights = {}, {}, {}
        for indicators in itertools.product([False, True], repeat=len(free_terms)):
            model = tuple(term for term in terms if term in always or indicators[free_terms.index(term)])
            if is_allowed and not is_allowed(model):
                continue
            size, columns = sum(indicators), [*fixed_columns, *(j for term in model for j in terms[term])]
            inclusion_prior = 0.5 if model_prior == "uniform" else model_prior
            prior_weights[model] = (
                1 / math.comb(len(free_terms), size)
                if inclusion_prior == "beta-binomial"
                else (inclusion_prior / (1 - inclusion_prior)) ** size
            )
            scaled = x[:, columns] / np.maximum(np.linalg.norm(x[:, columns], axis=0), 1e-300)
            if isinstance(prior, bc.PseudoObservations):
                log_marginal, components = _fit_pseudo_observation_prior(x, y, columns, prior, guess_x)
            elif columns and np.linalg.matrix_rank(scaled, 1e-12) < len(columns):
                continue
            elif isinstance(prior, bc.HoffPrior):
                if len(columns) >= len(y) and prior.s0_squared is None:
                    continue
                log_marginal, components = _fit_hoff_prior(x, y, columns, prior)
            else:
                log_marginal, components = _fit_centred_g_prior(x, y, columns, prior, len(fixed_columns))
            self.log_marginals[model], self.components[model] = log_marginal, (columns, components)
        self.model_count = len(prior_weights)
        self.unidentified_count = len(prior_weights) - len(self.log_marginals)
        self.prior_inclusion = [
            sum(p for model, p in prior_weights.items() if term in model) / sum(prior_weights.values())
            for term in terms
        ]
        probabilities = special.softmax(
            [
                log_marginal + math.log(prior_weights[model])
                for model, log_marginal in self.log_marginals.items()
            ]
        )
        self.probabilities = dict(zip(self.log_marginals, probabilities, strict=True))
        self.inclusion = [
            sum(p for model, p in self.probabilities.items() if term in model) for term in terms
        ]

    def build_mixture(self, contrast, is_predictive=False):
        """Return the weights, locations, scales and degrees of freedom of the model-averaged `contrast`."""
        rows = [
            (
                self.probabilities[model] * w,
                contrast[columns] @ location,
                contrast[columns] @ scale @ contrast[columns] + (s if is_predictive else 0),
                df,
            )
            for model, (columns, components) in self.components.items()
            for w, location, scale, df, s in components
        ]
        weight, location, variance, df = np.array(rows).T
        return weight / weight.sum(), location, np.sqrt(variance), df

    def compute_moments(self):
        """Return the model-averaged mean and standard deviation of each coefficient."""
        moments = []
        for contrast in np.eye(self.column_count):
            weight, location, scale, df = self.build_mixture(contrast)
            mean = weight @ location
            moments.append((mean, math.sqrt(weight @ ((location - mean) ** 2 + scale**2 * df / (df - 2)))))
        return np.array(moments)

    def compute_cdf_limits(self, contrast, value, is_predictive=False):
        """Return the CDF of `contrast` at `value`, excluding and then including any point mass at `value`."""
        weight, location, scale, df = self.build_mixture(contrast, is_predictive)
        is_continuous = scale > 0
        continuous_mass = weight[is_continuous] @ stats.t.cdf(
            value, df[is_continuous], location[is_continuous], scale[is_continuous]
        )
        atom_weights, atom_locations = weight[~is_continuous], location[~is_continuous]
        return (
            continuous_mass + atom_weights @ (atom_locations < value),
            continuous_mass + atom_weights @ (atom_locations <= value),
        )


def compare_by_brute_force(table, prior, **options):
    """Return the brute-force comparison for `y ~ .` on the numeric columns of `table`."""
    terms = {name: [j + 1] for j, name in enumerate(table.columns.drop("y"))}
    guess_x = build_design_matrix(prior.cases) if isinstance(prior, bc.PseudoObservations) else None
    return BruteForceComparison(
        build_design_matrix(table), table["y"].to_numpy(), terms, prior, guess_x=guess_x, **options
    )
