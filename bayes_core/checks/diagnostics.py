"""Leave-one-out diagnostics, and the influence of each row and each guess on the posterior."""

import numpy as np
import pandas as pd
from scipy import special

from bayes_core.array_utils import Array, subsample_indices
from bayes_core.distributions.student_t import t_log_pdf
from bayes_core.elicitation.prior_review import SIGNIFICANCE_LEVEL as SIGNIFICANCE_LEVEL
from bayes_core.engines.conjugate.conjugate_posterior import Posterior
from bayes_core.engines.conjugate.mixture_posterior import Fit
from bayes_core.engines.mixture_prior import ROBUST_NAME
from bayes_core.errors import InputError
from bayes_core.inference import data_alone
from bayes_core.tolerances import FULL_LEVERAGE, ROUNDING_ERROR, TINY_SCALE


def leave_one_out(post: Fit) -> pd.DataFrame:
    """Compare each row with the posterior given all the other rows, exactly and without refitting.

    Let a row have the residual e and the leverage h = x'A⁻¹x, with A, ν and s* as in `fit`. Its
    leave-one-out error e/(1 − h) follows a t distribution with ν − 1 degrees of freedom and squared scale

        (ν·s* − e²/(1 − h)) / ((ν − 1)(1 − h))

    With weights, e² and h are multiplied by the row's weight. Under a pool the log score is also exact, and
    the other columns are weighted means over the components.

    Parameters
    ----------
    post : Posterior or PooledPosterior
        The result of `fit`.

    Returns
    -------
    DataFrame
        One row per data row used, indexed by its position in the table from 0. The columns are `fitted`,
        `residual`, `leverage`, `studentised`, `log_score` and `influence` (Cook's distance). `log_score` is
        the log predictive density in the response's original units, as for `log_marginal`, and is −∞ for a
        row that alone determines a coefficient.

    Raises
    ------
    InputError
        If the fit is perfect, or if ν ≤ 1.
    """
    return compute_loo_table(post).drop(columns="miss")


def compute_loo_table(posterior: Fit) -> pd.DataFrame:
    """Compute the `leave_one_out` table with the extra column `miss`, the error on the model's scale."""
    if isinstance(posterior, Posterior):
        return _compute_component_loo(posterior)
    # Components are accumulated one at a time, so that memory use does not grow with their number.
    log_total = np.full(posterior.data.n, -np.inf)
    mixed_columns: dict[str, Array] = {}
    for prior_weight, posterior_weight, component in zip(
        posterior.mixture_prior.weights, posterior.component_weights, posterior.all_components, strict=True
    ):
        table = _compute_component_loo(component)
        # A component with no posterior weight can regain weight when one row is left out.
        log_weight = np.log(prior_weight) + component.log_evidence - table["log_score"].to_numpy()
        log_weight = log_weight.clip(max=1e300)
        log_total = np.logaddexp(log_total, log_weight)
        fraction = np.exp(log_weight - log_total)
        for name, column in ((str(name), column.to_numpy()) for name, column in table.items()):
            if name in ("studentised", "miss"):
                mixed_columns[name] = mixed_columns.get(name, 0) * (1 - fraction) + fraction * column
            else:
                mixed_columns[name] = mixed_columns.get(name, 0) + (
                    posterior_weight * column if posterior_weight else np.zeros(len(column))
                )
    scores = posterior.log_evidence - log_total
    mixed_columns["log_score"] = np.where(scores < -1e299, -np.inf, scores)
    return pd.DataFrame(mixed_columns, table.index, copy=False)


def _compute_component_loo(posterior: Posterior) -> pd.DataFrame:
    if posterior.is_perfect_fit or posterior.df <= 1:
        raise InputError(
            "Cannot leave a row out: the fit is perfect, or has at most 1 degree of freedom "
            f"(it has {posterior.df:g}). Add rows, or set a and b above zero."
        )
    fitted, variance, y = posterior.evaluate_rows()
    log_jacobians = posterior.data.compute_log_jacobians()
    relative_variance = posterior.data.covariance.relative_variances
    leverage = variance / relative_variance
    residual = y - fitted
    has_full_leverage = leverage > FULL_LEVERAGE
    df = posterior.df - 1
    leverage_complement = np.where(has_full_leverage, 1, 1 - leverage)
    total_rss = posterior.df * posterior.s
    loo_rss = np.maximum(
        total_rss - residual**2 / relative_variance / leverage_complement,
        max(ROUNDING_ERROR * total_rss, 2 * posterior.encoded_prior.b),
    )
    scale = np.sqrt(loo_rss / df / leverage_complement * relative_variance)
    studentized = np.where(has_full_leverage, 0, residual / leverage_complement / scale)
    score = t_log_pdf(df, studentized) - np.log(scale) + (0 if log_jacobians is None else log_jacobians)
    cooks_distance = (
        residual**2
        / relative_variance
        / posterior.s
        * leverage
        / leverage_complement**2
        / len(posterior.mode)
    )
    columns = {
        "fitted": fitted,
        "residual": residual,
        "leverage": np.minimum(leverage, 1),
        "studentised": studentized,
        "log_score": np.where(has_full_leverage, -np.inf, score),
        "influence": np.where(has_full_leverage, np.inf, cooks_distance),
        "miss": np.where(has_full_leverage, np.nan, residual / leverage_complement),
    }
    return pd.DataFrame(columns, pd.Index(posterior.data.row_indices, name="row"), copy=False)


def guess_influence(post: Fit) -> pd.DataFrame:
    """Measure how much each guess affects the posterior.

    Parameters
    ----------
    post : Posterior or PooledPosterior
        The result of `fit`.

    Returns
    -------
    DataFrame
        One row per guess, indexed from 0, with these columns:

        - `share`: the guess's fraction of the posterior precision, which is its leverage x̃'A⁻¹x̃/d divided
          by the number of coefficients.
        - `moves_most`: the coefficient that it shifts most, relative to the posterior scale.
        - `shift`: that coefficient's estimate with the guess minus its estimate without.
        - `in_scales`: `shift` divided by the coefficient's posterior scale.

        The last two are infinite if only this guess determines the coefficient. Under a pool the index is
        (expert, guess), and each expert's values refer to that expert's own posterior.
    """
    if isinstance(post, Posterior):
        return _compute_guess_influence(post)
    named_components = zip(post.mixture_prior.component_names, post.all_components, strict=True)
    tables = {
        name: _compute_guess_influence(component)
        for name, component in named_components
        if name != ROBUST_NAME
    }
    return pd.concat(
        tables or {ROBUST_NAME: _compute_guess_influence(post.all_components[0])}, names=["expert", "guess"]
    )


def _compute_guess_influence(posterior: Posterior) -> pd.DataFrame:
    data = posterior.data
    prior = posterior.encoded_prior
    k = len(posterior.mode)
    projected_rows = prior.rows @ posterior.covariance_factor
    leverage = np.square(projected_rows).sum(axis=1) / prior.d
    has_full_leverage = leverage > FULL_LEVERAGE
    weighted_residual = (
        (prior.values - prior.rows @ posterior.mode) / prior.d / np.where(has_full_leverage, 1, 1 - leverage)
    )
    directions = (
        projected_rows @ (data.qr.standardize_contrasts(np.eye(k))[0] @ posterior.covariance_factor).T
    )
    scale = np.maximum(posterior.beta.scale, TINY_SCALE)
    max_shift_indices = np.abs(directions / scale).argmax(axis=1)
    shift = np.where(
        has_full_leverage,
        np.inf,
        weighted_residual * directions[np.arange(len(max_shift_indices)), max_shift_indices],
    )
    columns = {
        "share": leverage / k,
        "moves_most": [data.design.names[j] for j in max_shift_indices],
        "shift": shift,
        "in_scales": shift / scale[max_shift_indices],
    }
    return pd.DataFrame(columns, pd.Index(prior.guess_indices, name="guess"))


def compute_prior_precision_fraction(posterior: Fit) -> float:
    """Compute the prior's fraction of the posterior precision, which is the sum of its guesses' shares."""
    fractions = (
        w * np.square(component.encoded_prior.reduced_rows[:, :-1] @ component.covariance_factor).sum()
        for w, component in posterior.components
    )
    return float(sum(fractions) / len(posterior.data.design.names))


def prior_share(post: Fit) -> pd.Series:
    """Compute the fraction of each coefficient's precision, given σ, that the guesses supply.

    With A as in `fit`, the fraction for coefficient j is

        1 − (A⁻¹)ⱼⱼ / ((X'X)⁻¹)ⱼⱼ

    Under a pool, (A⁻¹)ⱼⱼ is its mean over the components.

    Parameters
    ----------
    post : Posterior or PooledPosterior
        The result of `fit`.

    Returns
    -------
    Series
        The fraction by coefficient. It is 1 for a coefficient that the data alone do not determine.
    """
    identity = np.eye(len(post.data.design.names))
    noninformative_variance = data_alone(post.data).compute_contrast_moments(identity)[1]
    fraction = np.clip(1 - post.compute_contrast_moments(identity)[1] / noninformative_variance, 0, 1)
    return pd.Series(fraction, post.data.design.names, name="prior_share")


def compute_loo_score(loo: pd.DataFrame) -> tuple[float, float, int]:
    """Return the sum of the finite log scores in `loo`, its standard error, and the count of other rows."""
    scores = loo["log_score"].to_numpy()
    scores = scores[np.isfinite(scores)]
    error = scores.std() * len(scores) ** 0.5 if len(scores) else 0
    return float(scores.sum()), float(error), len(loo) - len(scores)


def select_influential_rows(loo: pd.DataFrame, max_rows: int = 500) -> pd.DataFrame:
    """Return about `max_rows` rows of `loo`, including the ten most influential and the ten worst fitted."""
    magnitudes = np.abs(loo[["influence", "studentised"]].to_numpy())
    extreme_indices = np.argpartition(-magnitudes, min(10, len(loo) - 1), axis=0)[:10]
    return loo.iloc[np.union1d(subsample_indices(len(loo), max_rows), extreme_indices)]


def compute_qq_points(posterior: Fit, loo: pd.DataFrame, max_points: int = 300) -> tuple[Array, Array]:
    """Compute the expected and observed quantiles of the studentised residuals in `loo`."""
    ranks = np.unique(np.linspace(0, len(loo) - 1, max_points).round().astype(int))
    df = sum(weight * component.df for weight, component in posterior.components) - 1
    expected = special.stdtrit(df, (ranks + 0.5) / len(loo))
    return expected, np.sort(loo["studentised"].to_numpy())[ranks]
