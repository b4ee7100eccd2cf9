"""Tests weights, offsets and row filters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc

CARS = bc.example("mtcars").table
PRIOR = bc.PseudoObservations({"wt": [2, 4.5], "qsec": [18, 17], "mpg": [28, 14]}, d=0.5, a=5, b=45)
NORMALISED_WEIGHTS = (CARS["cyl"] / CARS["cyl"].mean()).to_numpy()


def test_weighted_fit_matches_r():
    coefficients = bc.fit(bc.Regression("mpg ~ wt", CARS, weights="cyl")).coefficients().drop(columns="sd")
    assert_allclose(
        coefficients, [[35.4976102, 31.4559053, 39.5393150], [-4.9086064, -6.0445000, -3.7727128]], atol=1e-7
    )


def test_prediction_weight_defaults_to_mean_weight():
    posterior = bc.fit(bc.Regression("mpg ~ wt", CARS, weights="cyl"))
    wls = smf.wls("mpg ~ wt", CARS, weights=CARS["cyl"])
    for cases, weights in ((CARS, CARS["cyl"]), (CARS[["wt"]], np.full(32, CARS["cyl"].mean()))):
        expected = wls.fit().get_prediction(CARS, weights=weights).summary_frame().drop(columns="mean_se")
        assert_allclose(posterior.predict(cases), expected)
    assert_allclose(posterior.predict(CARS.to_dict("records")), posterior.predict(CARS))


def test_marginal_likelihood_with_weights_and_offset_matches_t_density():
    data = bc.Regression("mpg ~ wt + offset(qsec)", CARS, weights="cyl")
    x, guess_x = np.column_stack([np.ones(32), CARS["wt"]]), np.array([[1, 2], [1, 4.5]])
    location = x @ np.linalg.solve(guess_x, [28 - 18, 14 - 17]) + CARS["qsec"]
    shape = 9 * (np.diag(1 / NORMALISED_WEIGHTS) + x @ np.linalg.inv(guess_x.T @ guess_x / 0.5) @ x.T)
    expected = stats.multivariate_t(location, shape, 10).logpdf(CARS["mpg"])
    assert_allclose(
        [bc.fit(data, PRIOR).log_marginal, bc.compare(data, PRIOR).log_marginal(["wt"])], expected
    )


def test_g_prior_uses_weighted_r_squared():
    comparison = bc.compare(bc.Regression("mpg ~ wt", CARS, weights="cyl"))
    rss_fraction = 1 - smf.wls("mpg ~ wt", CARS, weights=NORMALISED_WEIGHTS).fit().rsquared
    assert_allclose(
        comparison.top(1)["log_bayes_factor"], 15 * np.log(33) - 15.5 * np.log(1 + 32 * rss_fraction)
    )


def test_weighted_leave_one_out_matches_refitting():
    formula = "log(mpg) ~ wt + offset(log(qsec))"
    loo = bc.leave_one_out(bc.fit(bc.Regression(formula, CARS, weights="cyl")))
    for index in (0, 16, 19):
        refit = bc.fit(bc.Regression(formula, CARS, weights="cyl", left_out=[index]))
        assert_allclose(loo["log_score"][index], refit.score(CARS[index : index + 1])["log_score"])


@pytest.mark.parametrize("n", [300, 20_000])
def test_predictive_check_accounts_for_weights_and_offsets(n):
    rng = np.random.default_rng(n)
    table = pd.DataFrame({"x": rng.normal(size=n), "z": 3 * rng.normal(size=n), "w": rng.uniform(0.1, 2, n)})
    table["y"] = table["x"] + table["z"] + 4 * rng.normal(size=n) / table["w"] ** 0.5
    check = bc.predictive_check(bc.fit(bc.Regression("y ~ x + offset(z)", table, weights="w")))
    assert_allclose(check["observed"][:2], [table["y"].min(), table["y"].max()])
    assert check["share_above"].between(0.01, 0.99).all()


def test_fit_is_invariant_to_weight_scale_and_zero_weight_rows():
    table = CARS.assign(w=1e6 * CARS["cyl"].mask(CARS.index == 3, 0).mask(CARS.index == 5))
    data = bc.Regression("mpg ~ wt", table, weights="w")
    expected = bc.Regression("mpg ~ wt", CARS.drop([3, 5]), weights="cyl")
    assert_allclose(bc.fit(data, PRIOR).coefficients(), bc.fit(expected, PRIOR).coefficients())
    assert data.describe_rows() == (
        "30 rows used, weighted by w; 1 left out for a weight of zero; 1 left out for missing values: 1 "
        "in 'w'"
    )


FILTER_TABLE = pd.DataFrame(
    {
        "y": np.arange(6.0) ** 2,
        "x": np.arange(6.0),
        "site": ["a", "b", None, "a", "c", "b"],
        "year": [2017, 2018, 2019, None, 2020, 2021],
        "seen": pd.date_range("2020-12-29 15:00", periods=6),
    }
)


@pytest.mark.parametrize(
    ("arguments", "expected_indices"),
    [
        ({"column": "year", "low": 2019}, [2, 4, 5]),
        ({"column": "year", "without": [2018.0]}, [0, 2, 3, 4, 5]),
        ({"column": "site", "without": ["a"]}, [1, 2, 4, 5]),
        ({"column": "site", "only": ["a", "c"]}, [0, 3, 4]),
        ({"column": "seen", "low": "2020-12-30", "high": "2020-12-31"}, [1, 2]),
        ({"column": "site"}, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_filters_select_expected_rows(arguments, expected_indices):
    assert (
        bc.Regression("y ~ x", FILTER_TABLE, filters=[bc.Filter(**arguments)]).row_indices.tolist()
        == expected_indices
    )


def test_filtered_rows_contribute_no_levels_or_invalid_values():
    data = bc.Regression("y ~ site + log(x)", FILTER_TABLE, filters=[bc.Filter(column="site", without=["a"])])
    assert data.design.names == ["Intercept", "site[c]", "log(x)"]
    assert "2 left out by the filter site without a" in data.describe_rows()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "n"}, "no column 'n'"),
        ({"weights": "site"}, "'site' must be numeric"),
        ({"weights": "y"}, "by the response"),
        ({"weights": FILTER_TABLE["x"]}, "name of a column"),
        ({"weights": "minus"}, "is −1 in row 2"),
        ({"filters": [bc.Filter(column="y", high=9)]}, "by the response"),
        (
            {"filters": [bc.Filter(column="year", low=3000)]},
            "Every row is left out by the filter year from 3000",
        ),
        ({"filters": [bc.Filter(column="seen", low=2020)]}, "must be dates"),
        ({"filters": ["year > 2019"]}, "must be a list"),
    ],
)
def test_invalid_weights_and_filters_raise_input_error(options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Regression("y ~ x", FILTER_TABLE.assign(minus=-FILTER_TABLE["x"]), **options)


def test_results_are_independent_of_dataframe_index():
    options = {"weights": "cyl", "filters": [bc.Filter(column="gear", without=[5])], "left_out": [2]}
    tables = CARS, CARS.set_axis(np.arange(32)[::-1] * 2)
    first, second = (bc.fit(bc.Regression("mpg ~ scale(wt) + C(am)", table, **options)) for table in tables)
    assert_allclose(second.predict(tables[1]), first.predict(tables[0]))
    assert_allclose(second.score(tables[1]), first.score(tables[0]))
