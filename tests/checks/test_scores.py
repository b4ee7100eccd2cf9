"""Tests R², predictive scores and the comparison of two fits."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc

CARS = bc.example("mtcars").table
TRAIN, TEST = CARS[:22], CARS[22:]


def fit_formula(formula, table=CARS, **options):
    return bc.fit(bc.Regression(formula, table, **options))


@pytest.mark.parametrize(
    ("formula", "weights"),
    [("mpg ~ wt * am", None), ("mpg ~ wt + qsec - 1", None), ("log(mpg) ~ qsec", "cyl")],
)
def test_r_squared_and_sigma_match_posterior_draws(formula, weights):
    posterior = fit_formula(formula, weights=weights)
    draws = posterior.sample(200_000, seed=3).to_numpy()
    w = CARS[weights].to_numpy() if weights else np.ones(32)
    fitted = draws[:, :-1] @ posterior.data.design.encode(CARS).T
    explained_variance = np.square(fitted - np.average(fitted, 1, w)[:, None]) @ (w / w.mean()) / 31
    expected = np.quantile(explained_variance / (explained_variance + draws[:, -1]), [0.5, 0.05, 0.95])
    assert_allclose(posterior.r_squared(0.9), expected, atol=0.003)
    assert_allclose(posterior.sigma(0.9), np.quantile(draws[:, -1], [0.5, 0.05, 0.95]) ** 0.5, rtol=0.005)


def test_r_squared_is_zero_for_null_model_and_one_for_perfect_fit():
    assert fit_formula("mpg ~ 1").r_squared().tolist() == [0, 0, 0]
    assert fit_formula("mpg ~ twice", CARS.assign(twice=2 * CARS["mpg"])).r_squared().tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("response", "transform", "inverse", "derivative"),
    [
        ("mpg", lambda y: y, lambda z: z, np.ones_like),
        ("log10(mpg)", np.log10, lambda z: 10**z, lambda y: 1 / y / np.log(10)),
        ("log2(mpg + 3)", lambda y: np.log2(y + 3), lambda z: 2**z - 3, lambda y: 1 / (y + 3) / np.log(2)),
        ("log1p(mpg)", np.log1p, np.expm1, lambda y: 1 / (y + 1)),
        (
            "sqrt(4 * mpg - 8)",
            lambda y: np.sqrt(4 * y - 8),
            lambda z: z**2 / 4 + 2,
            lambda y: (y - 2) ** -0.5,
        ),
        ("I(mpg / 2 + 1)", lambda y: y / 2 + 1, lambda z: 2 * z - 2, lambda y: 0 * y + 0.5),
    ],
)
def test_scores_and_predictions_use_original_response_units(response, transform, inverse, derivative):
    ols_prediction = smf.ols("z ~ wt", TRAIN.assign(z=transform(TRAIN["mpg"]))).fit().get_prediction(TEST)
    y, posterior = TEST["mpg"].to_numpy(), fit_formula(f"{response} ~ wt", TRAIN)
    predictive = stats.t(20, ols_prediction.predicted_mean, ols_prediction.se_obs)
    expected = [
        np.sqrt(np.mean((y - inverse(ols_prediction.predicted_mean)) ** 2)),
        (predictive.logpdf(transform(y)) + np.log(derivative(y))).sum(),
        (np.abs(predictive.cdf(transform(y)) - 0.5) <= 0.3).mean(),
    ]
    assert_allclose(posterior.score(TEST, level=0.6), expected)
    ols_intervals = ols_prediction.summary_frame().drop(columns="mean_se")
    assert_allclose(posterior.predict(TEST, original_units=True), inverse(ols_intervals))


def test_model_average_log_score_matches_mixture_density():
    data, case = bc.Regression("mpg ~ wt + qsec", TRAIN), TEST[:1]
    comparison, step = bc.compare(data), 1e-4
    exceedances = [
        comparison.exceedance(case, case["mpg"].item() + shift)["new"].item() for shift in (-step, step)
    ]
    assert_allclose(
        comparison.score(case)["log_score"], np.log((exceedances[0] - exceedances[1]) / 2 / step), atol=1e-6
    )


def test_score_drops_incomplete_rows_and_rejects_invalid_rows():
    posterior = fit_formula("log(mpg) ~ wt", TRAIN)
    incomplete_table = TEST.assign(wt=TEST["wt"].mask(TEST.index == 22))
    assert_allclose(posterior.score(incomplete_table), posterior.score(TEST[1:]))
    assert posterior.score(incomplete_table).name.startswith("9 rows used; 1 left out")
    with pytest.raises(bc.InputError, match="no column 'mpg'"):
        posterior.score(TEST[["wt"]])
    with pytest.raises(bc.InputError, match="'mpg' is 0 in test row 2"):
        posterior.score(incomplete_table.assign(mpg=0))


def test_fit_comparison_matches_r():
    first, second = fit_formula("log(mpg) ~ wt"), fit_formula("mpg ~ wt")
    comparison = bc.compare_fits(first, second)
    assert_allclose(comparison.table.loc["log_score"], [-78.5945791, -83.5086875])
    score_differences = bc.leave_one_out(first)["log_score"] - bc.leave_one_out(second)["log_score"]
    assert_allclose(
        [comparison.difference, comparison.error],
        [-78.5945791 + 83.5086875, 32**0.5 * np.std(score_differences, ddof=1)],
    )
    assert_allclose(comparison.table["first"], bc.goodness(first))


def test_leave_one_out_rmse_matches_refitting():
    refit_errors = (
        fit_formula("log(mpg) ~ wt", left_out=[i]).score(CARS[i : i + 1])["rmse"] for i in range(32)
    )
    assert_allclose(
        bc.goodness(fit_formula("log(mpg) ~ wt"))["rmse"], np.sqrt(np.mean(np.square(list(refit_errors))))
    )


@pytest.mark.parametrize(
    ("make_other_fit", "kind"),
    [
        (lambda: fit_formula("mpg ~ wt", left_out=[3]), "scored on other rows"),
        (lambda: fit_formula("mpg ~ wt", CARS[::-1]), "scored on other rows"),
        (lambda: fit_formula("qsec ~ wt"), "other responses"),
    ],
)
def test_scores_of_different_rows_or_responses_are_not_compared(make_other_fit, kind):
    comparison = bc.compare_fits(fit_formula("mpg ~ wt"), make_other_fit())
    assert [finding.kind for finding in comparison.findings] == [kind]
    assert np.isnan(
        [
            comparison.difference,
            comparison.error,
            *comparison.table.loc[["rmse", "log_score"]].to_numpy().flat,
        ]
    ).all()


def test_fits_to_different_rows_are_compared_on_shared_test_set():
    first, second = fit_formula("mpg ~ wt", TRAIN), fit_formula("mpg ~ wt", TRAIN, left_out=[16])
    comparison = bc.compare_fits(first, second, TEST)
    assert_allclose(comparison.difference, first.score(TEST)["log_score"] - second.score(TEST)["log_score"])


@pytest.mark.parametrize("response", ["log1p(am)", "log(am + 0.01)", "sqrt(am)"])
def test_zero_response_prevents_comparison_across_transforms(response):
    posterior = fit_formula(f"{response} ~ wt")
    assert "do not compare across scales" in posterior.notes[0]
    assert np.isnan(bc.compare_fits(posterior, fit_formula("am ~ wt")).difference)
    assert np.isfinite(bc.compare_fits(posterior, fit_formula(f"{response} ~ hp")).difference)
