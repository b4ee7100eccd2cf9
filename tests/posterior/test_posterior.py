"""Tests the conjugate posterior against closed forms, simulation and exact arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc
from tests import oracles


@pytest.mark.parametrize("guess_count", [0, 2, 5, 9])
@pytest.mark.parametrize(("a", "b"), [(0, 0), (1.5, 4)])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_posterior_matches_closed_form(guess_count, a, b, has_intercept):
    table, cases = oracles.make_random_table(guess_count), oracles.make_random_table(50, guess_count)
    d = np.random.default_rng(1).uniform(0.1, 5, guess_count)
    posterior = bc.fit(
        bc.Regression("y ~ ." if has_intercept else "y ~ . - 1", table), bc.PseudoObservations(cases, d, a, b)
    )
    first_column = 0 if has_intercept else 1
    x, guess_x = (oracles.build_design_matrix(rows)[:, first_column:] for rows in (table, cases))
    location, scale, df, s = oracles.compute_posterior(x, table["y"], guess_x, cases["y"].to_numpy(), d, a, b)

    beta = stats.t(df, location, np.sqrt(np.diag(scale)))
    assert_allclose(posterior.coefficients(0.8).T, [location, beta.std(), *beta.interval(0.8)], rtol=1e-9)
    variance = stats.invgamma(df / 2, scale=df * s / 2)
    assert_allclose(
        posterior.variance(0.8)[:4], [variance.mean(), variance.median(), *variance.interval(0.8)]
    )
    squared_scale = np.einsum("ij,jk,ik->i", x[:3], scale, x[:3])
    mean, predictive = (stats.t(df, x[:3] @ location, np.sqrt(v)) for v in (squared_scale, squared_scale + s))
    assert_allclose(
        posterior.predict(table.head(3)).T,
        [mean.mean(), *mean.interval(0.95), *predictive.interval(0.95)],
    )
    assert_allclose(
        posterior.exceedance(table.head(3), 2.5).T, [mean.sf(2.5), predictive.sf(2.5)], atol=1e-12
    )


@pytest.mark.parametrize("row_count", [7, 40, 3000])
def test_hpd_intervals_have_nominal_mass_and_equal_endpoint_density(row_count):
    posterior = bc.fit(bc.Regression("y ~ .", oracles.make_random_table(1, row_count, 3)))
    shape, rate = posterior.df / 2, posterior.df * posterior.s / 2
    for summary, distribution in (
        (posterior.variance(0.9), stats.invgamma(shape, scale=rate)),
        (posterior.precision(0.9), stats.gamma(shape, scale=1 / rate)),
    ):
        bounds = summary[["hpd_lower", "hpd_upper"]]
        assert np.diff(distribution.cdf(bounds)).item() == pytest.approx(0.9)
        assert distribution.pdf(bounds.iloc[0]) == pytest.approx(distribution.pdf(bounds.iloc[1]))


def test_joint_draws_follow_posterior_distribution():
    cars = bc.example("mtcars")
    posterior = cars.fit()
    draws = posterior.sample(30_000, seed=1)
    assert draws.equals(posterior.sample(30_000, seed=1))
    assert stats.kstest(draws["sigma2"], stats.invgamma(16.5, scale=16.5 * posterior.s).cdf).pvalue > 0.01
    # A prediction standardised by the σ² of the same draw is normal only if the draws are joint.
    case = np.array([[1, 200, 150, 3]])
    location, variance = posterior.compute_contrast_moments(case)
    assert (
        stats.kstest(
            (draws.iloc[:, :4] @ case[0] - location) / np.sqrt(draws["sigma2"] * variance), "norm"
        ).pvalue
        > 0.01
    )


def test_prior_is_flat_outside_row_space_of_guesses():
    data = bc.example("mtcars").data
    cases = {"disp": [100, 100], "hp": [90, 90], "wt": [2, 4], "mpg": [30, 20]}
    prior = bc.prior_alone(data, bc.PseudoObservations(cases, d=[1, 3], a=2, b=8))
    table = prior.coefficients()
    assert_allclose(
        table.loc["wt", ["lower", "upper"]], stats.t(4, -5, np.sqrt(8 / 2 * (1 + 3) / 4)).interval(0.95)
    )
    assert np.isinf(table.drop("wt")[["lower", "upper"]]).all(axis=None)
    assert np.isinf(bc.prior_alone(data, bc.PseudoObservations(cases)).coefficients()["upper"]).all()


@pytest.mark.slow
def test_intervals_have_nominal_coverage_for_parameters_drawn_from_prior():
    rng = np.random.default_rng(3)
    table = oracles.make_random_table(2, 10, 2)
    cases = oracles.make_random_table(3, 3, 2)
    prior, x, covered = bc.PseudoObservations(cases, d=2, a=3, b=6), oracles.build_design_matrix(table), []
    for _ in range(600):
        sigma = 1 / np.sqrt(rng.gamma(3, 1 / 6))
        beta = np.linalg.solve(
            oracles.build_design_matrix(cases), cases["y"] + sigma * np.sqrt(2) * rng.normal(size=3)
        )
        y = x @ beta + sigma * rng.normal(size=10)
        posterior = bc.fit(bc.Regression("y ~ .", table.assign(y=y).head(9)), prior)
        slope = posterior.coefficients(0.8).iloc[1]
        variance = posterior.variance(0.8)
        prediction = posterior.predict(table.tail(1), 0.8).iloc[0]
        covered.append(
            [
                slope["lower"] < beta[1] < slope["upper"],
                variance["hpd_lower"] < sigma**2 < variance["hpd_upper"],
                prediction["new_lower"] < y[9] < prediction["new_upper"],
            ]
        )
    assert_allclose(np.mean(covered, axis=0), 0.8, atol=0.05)


def solve_least_squares_exactly(x, y):
    """Solve the normal equations in rational arithmetic."""
    rows = [[Fraction(value) for value in row] for row in np.column_stack([x, y])]
    k = x.shape[1]
    system = [[sum(row[i] * row[j] for row in rows) for j in range(k + 1)] for i in range(k)]
    for i in range(k):
        system[i] = [value / system[i][i] for value in system[i]]
        system = [
            row if j == i else [a - row[i] * b for a, b in zip(row, system[i], strict=True)]
            for j, row in enumerate(system)
        ]
    return np.array([float(row[-1]) for row in system])


@pytest.mark.parametrize(
    ("low", "high", "degree", "digits"), [(-9, -3, 10, 6), (1950, 1965, 3, 8), (0, 3e6, 2, 11)]
)
def test_ill_conditioned_polynomial_fit_retains_precision(low, high, degree, digits):
    rng = np.random.default_rng(degree)
    x = rng.uniform(low, high, 60)
    y = np.sin(6 * (x - low) / (high - low)) + 0.01 * rng.normal(size=60)
    formula = "y ~ " + " + ".join(f"x^{power}" for power in range(1, degree + 1))
    estimates = bc.fit(bc.Regression(formula, pd.DataFrame({"x": x, "y": y}))).coefficients()["estimate"]
    assert_allclose(
        estimates, solve_least_squares_exactly(x[:, None] ** np.arange(degree + 1), y), rtol=10.0**-digits
    )


def test_blockwise_fit_of_sorted_rows_matches_least_squares():
    table = oracles.make_random_table(4, 60_000).sort_values("x0").assign(x1=lambda rows: rows["x1"] + 1e4)
    estimates = bc.fit(bc.Regression("y ~ .", table)).coefficients()["estimate"]
    assert_allclose(estimates, np.linalg.lstsq(oracles.build_design_matrix(table), table["y"])[0], rtol=1e-6)


def test_extreme_d_recovers_prior_mean_or_least_squares():
    cars = bc.example("mtcars")
    assert_allclose(
        bc.fit(cars.data, cars.prior.replace(d=1e-12)).beta.location, [82.5, 0.325, -1.5625, 25], rtol=1e-6
    )
    assert_allclose(
        bc.fit(cars.data, cars.prior.replace(d=1e12)).beta.location,
        bc.fit(cars.data).beta.location,
        rtol=1e-6,
    )


def test_fit_and_compare_require_only_sufficient_statistics():
    cars = bc.example("mtcars")
    reduced_data = cars.data.copy_without_rows()
    assert bc.fit(reduced_data, cars.prior).coefficients().equals(cars.fit().coefficients())
    assert bc.compare(reduced_data, cars.prior).inclusion.equals(cars.compare().inclusion)


def test_mutating_input_table_does_not_affect_results():
    table = oracles.make_random_table(0)
    data = bc.Regression("y ~ .", table)
    before = bc.leave_one_out(bc.fit(data))
    table.loc[0, "y"] = 1e6
    assert bc.leave_one_out(bc.fit(data)).equals(before)


def generate_improper_cases():
    table = oracles.make_random_table(5, 24, 2)
    groups = table.assign(g=list("aabb") * 6, h=list("uvuu") * 6)
    yield "y ~ .", table.assign(same=0.1), "'same' is constant"
    yield (
        "y ~ .",
        table.assign(fahrenheit=1.8 * table["x0"] + 32),
        "'x0' and 'fahrenheit' cannot be told apart",
    )
    yield (
        "y ~ t + days",
        table.assign(t=1.7e9 + table["x0"], days=(1.7e9 + table["x0"]) / 86400),
        "'t' and 'days'",
    )
    yield "y ~ g * h", groups, r"cell 'g\[b\]:h\[v\]'"
    yield "y ~ x0 + g", groups.query("g == 'a'"), r"'g\[a\]' is constant"
    yield "y ~ .", oracles.make_random_table(5, 4, 6), r"more columns \(7\) than rows \(4\)"


@pytest.mark.parametrize(("formula", "table", "message"), list(generate_improper_cases()))
def test_improper_posterior_raises_error_naming_cause(formula, table, message):
    data = bc.Regression(formula, table)
    with pytest.raises(bc.InputError, match=message):
        bc.fit(data)
    assert np.isfinite(bc.compare(data).coefficients()).all(axis=None)


def test_proper_prior_fits_rank_deficient_design():
    table = oracles.make_random_table(5, 4, 6).assign(x5=lambda rows: 2 * rows["x0"])
    cases = oracles.make_random_table(6, 7, 6)
    data = bc.Regression("y ~ .", table)
    posterior = bc.fit(data, bc.PseudoObservations(cases, 2, 1, 1))
    location, scale, *_ = oracles.compute_posterior(
        oracles.build_design_matrix(table),
        table["y"],
        oracles.build_design_matrix(cases),
        cases["y"],
        np.full(7, 2),
        1,
        1,
    )
    assert_allclose([posterior.beta.location, posterior.beta.scale], [location, np.sqrt(np.diag(scale))])
    assert np.isinf(bc.data_alone(data).coefficients()["upper"]).all()


def test_perfect_fit_has_zero_variance_and_is_reported():
    posterior = bc.fit(
        bc.Regression("y ~ x", pd.DataFrame({"x": [0.1, 0.2, 0.7, 1.3], "y": [1.3, 1.6, 3.1, 4.9]}))
    )
    assert_allclose(posterior.coefficients()[["estimate", "lower", "upper"]], [[1] * 3, [3] * 3])
    assert (posterior.variance() == 0).all()
    assert "fits every row exactly" in repr(posterior)


def test_nonexistent_moments_are_infinite():
    posterior = bc.fit(bc.Regression("y ~ x0", oracles.make_random_table(0, 4)))
    assert np.isinf([*posterior.coefficients()["sd"], posterior.variance()["mean"]]).all()
    assert np.isfinite(posterior.coefficients()["upper"]).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"d": 0}, "Guess 1: d is 0"),
        ({"d": [1, -2]}, "Guess 2: d is −2"),
        ({"d": [1, 2, 3]}, "one for each of the 2 guesses"),
        ({"a": -1, "b": 1}, "a is −1"),
        ({"a": 1}, "Only one of a and b"),
        ({"a": float("nan")}, "a needs a number"),
        ({"cases": {"wt": [2, None], "mpg": [20, 10]}}, "Guess 2 has no value for 'wt'"),
        ({"cases": {"wt": [2, "heavy"], "mpg": [20, 10]}}, "Guess 2 has 'heavy' for 'wt'"),
        ({"cases": {"wt": [2, 3]}}, "need a column 'mpg'"),
        ({"cases": {"mpg": [20, 10]}}, "needs a value for 'wt'"),
        ({"cases": {"wt": [2, 3], "mpg": [20, -1]}}, r"log\(mpg\) is not defined: 'mpg' is −1 in guess 2"),
    ],
)
def test_invalid_prior_raises_input_error(changes, message):
    data = bc.Regression("log(mpg) ~ wt", bc.example("mtcars").table)
    with pytest.raises(bc.InputError, match=message):
        bc.fit(data, bc.PseudoObservations(**{"cases": {"wt": [2, 3], "mpg": [20, 10]}} | changes))


def test_column_names_are_verbatim_in_repr_and_escaped_in_html():
    data = bc.Regression("y ~ .", oracles.make_random_table(0, 20, 1).rename(columns={"x0": "<b>x</b>"}))
    for result in (bc.fit(data), bc.compare(data)):
        assert "<b>x</b>" in repr(result)
        assert "<b>" not in result._repr_html_()
