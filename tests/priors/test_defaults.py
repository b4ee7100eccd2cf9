"""Tests the priors that are scaled to the data: empirical Bayes, BIC and `weak_prior`."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc

CARS = bc.example("mtcars").table
TERMS = ["wt", "qsec", "gear", "drat"]
DATA = bc.Regression(f"mpg ~ {' + '.join(TERMS)}", CARS)
SUBSETS = [terms for size in range(5) for terms in itertools.combinations(TERMS, size)]
OLS_FITS = {terms: smf.ols(f"mpg ~ {' + '.join(['1', *terms])}", CARS).fit() for terms in SUBSETS}


def compute_empirical_bayes_reference(fit):
    """Return the log Bayes factor and the slopes' shrinkage, variance ratio and degrees of freedom."""
    g, q, rss_fraction = max(np.nan_to_num(fit.fvalue) - 1, 0), fit.df_model, 1 - fit.rsquared
    delta = g / (1 + g)
    s = fit.centered_tss * (1 - delta * fit.rsquared) / 31
    return (31 - q) / 2 * np.log1p(g) - 15.5 * np.log1p(g * rss_fraction), delta, delta * s / fit.scale, 31


def compute_bic_reference(fit):
    """Return the same values as `compute_empirical_bayes_reference`, under BIC."""
    return (OLS_FITS[()].bic - fit.bic) / 2, 1, 1, fit.df_resid


@pytest.mark.parametrize(
    ("prior", "oracle"),
    [(bc.EmpiricalBayes(), compute_empirical_bayes_reference), (bc.BIC(), compute_bic_reference)],
)
def test_bayes_factors_and_model_averages_match_separate_fits(prior, oracle):
    comparison = bc.compare(DATA, prior, model_prior="uniform")
    top = comparison.top(16).set_index("terms").loc[SUBSETS]
    log_factors, delta, variance_ratio, df = np.array([oracle(OLS_FITS[terms]) for terms in SUBSETS]).T
    assert_allclose(top["log_bayes_factor"], log_factors, atol=1e-9)

    weights, has_qsec = top["probability"].to_numpy(), np.array(["qsec" in terms for terms in SUBSETS])
    location = delta * [fit.params.get("qsec", 0) for fit in OLS_FITS.values()]
    scale = variance_ratio**0.5 * [fit.bse.get("qsec", 0) for fit in OLS_FITS.values()]
    difference = comparison.difference({"qsec": [19]}, {"qsec": [18]}, threshold=0.5).iloc[0]

    def compute_exceedance(value):
        return weights[has_qsec] @ stats.t.sf(value, df[has_qsec], location[has_qsec], scale[has_qsec])

    second_moment = weights @ (location**2 + scale**2 * df / (df - 2))
    assert_allclose(
        difference[["estimate", "sd"]],
        [weights @ location, (second_moment - (weights @ location) ** 2) ** 0.5],
    )
    assert_allclose(
        [difference["p_above"], compute_exceedance(difference["upper"]), comparison.p_above()["qsec"]],
        [compute_exceedance(0.5), 0.025, compute_exceedance(0)],
    )


def test_single_model_under_bic_has_least_squares_intervals():
    comparison = bc.compare(DATA, bc.BIC(), among=[TERMS])
    assert_allclose(comparison.coefficients().drop(columns="tail_error"), bc.fit(DATA).coefficients())
    assert_allclose(comparison.predict(CARS), bc.fit(DATA).predict(CARS))


def test_batch_prediction_uses_per_model_degrees_of_freedom():
    comparison, cases = bc.compare(DATA, bc.BIC()), pd.concat([CARS] * 5)
    assert_allclose(comparison.predict(cases)[:2], comparison.predict(CARS[:2]), rtol=1e-8)


@pytest.mark.parametrize("prior", [bc.EmpiricalBayes(), bc.BIC()])
def test_sampler_matches_enumeration(prior):
    data = bc.example("crime").data
    exact = bc.compare(data, prior)
    assert_allclose(bc.compare(data, prior, method="gibbs").inclusion, exact.inclusion, atol=0.04)
    assert exact.coefficients()["tail_error"].max() < 0.01


@pytest.mark.parametrize("prior", [bc.EmpiricalBayes(), bc.BIC()])
def test_perfect_fit_is_rejected_and_saturated_model_is_skipped(prior):
    with pytest.raises(bc.InputError, match="perfect fit"):
        bc.compare(bc.Regression("mpg ~ wt + twice", CARS.assign(twice=2 * CARS["mpg"])), prior)
    comparison = bc.compare(bc.Regression("mpg ~ wt + qsec + hp", CARS[2:6]), prior)
    assert comparison.findings[0].figures == {"count": 1}
    assert np.isfinite(comparison.coefficients()[["lower", "upper"]]).all(axis=None)


def test_weak_prior_is_scaled_to_data():
    prior, s2 = bc.weak_prior(DATA), OLS_FITS[tuple(TERMS)].scale
    assert_allclose(prior.cases["mpg"], CARS["mpg"].mean())
    assert_allclose([prior.d[0], prior.a, prior.b], [6.25 * CARS["mpg"].var() / s2, 0.5, 3 * s2])
    assert bc.check(DATA, prior).noise_p_value is None
    with pytest.raises(bc.InputError, match="needs data with responses"):
        bc.weak_prior(bc.Predictors("mpg ~ wt", CARS))


@pytest.mark.parametrize(
    ("formula", "row_count"),
    [
        ("log(mpg) ~ . - model", 6),
        ("mpg ~ C(cyl) * C(gear)", 32),
        ("mpg ~ wt + offset(qsec)", 32),
        ("mpg ~ 1", 32),
    ],
)
def test_weak_prior_is_proper_for_degenerate_designs(formula, row_count):
    data = bc.Regression(formula, CARS[:row_count])
    assert np.isfinite(bc.fit(data, bc.weak_prior(data)).log_marginal)


@pytest.mark.slow
def test_weak_prior_intervals_have_nominal_coverage():
    rng, covered = np.random.default_rng(0), []
    table = pd.DataFrame({"x": rng.normal(size=30), "g": ["a"] * 14 + ["b"] * 14 + ["c"] * 2})
    for _ in range(150):
        y = 50 + 2 * table["x"] + 3 * (table["g"] == "c") + rng.normal(size=30)
        data = bc.Regression("y ~ x + g", table.assign(y=y))
        coefficients = bc.fit(data, bc.weak_prior(data)).coefficients()
        covered.append((coefficients["lower"] < [50, 2, 0, 3]) & (coefficients["upper"] > [50, 2, 0, 3]))
    assert 0.92 < np.mean(covered) < 0.975
