"""Tests prior-data conflict, influence, predictive checks, sensitivity and extrapolation."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc

CARS = bc.example("mtcars")
OLS = smf.ols(CARS.formula, CARS.table).fit()


def test_conflict_p_values_match_least_squares():
    check, cases = bc.check(CARS.data, CARS.prior), CARS.prior.cases
    predicted = OLS.get_prediction(cases)
    t = (cases["mpg"] - predicted.predicted_mean) / np.sqrt(4 * OLS.scale + predicted.se_mean**2)
    assert_allclose(check.guesses["p_value"], 2 * stats.t.sf(np.abs(t), 28))
    assert check.noise_p_value == pytest.approx(2 * stats.f.cdf(OLS.scale * 0.027, 28, 1))
    assert (check.notes, check.guesses["out_of_range"].any()) == ([], False)


@pytest.mark.parametrize(
    ("example", "column", "factor", "message"),
    [
        ("mtcars", "wt", 1000, "1,000 times too large"),
        ("automobiles", "weight", 0.001, "1,000 times too small"),
        ("mtcars", "mpg", 100, "100 times too large"),
    ],
)
def test_unit_mismatch_is_detected(example, column, factor, message):
    scenario = bc.example(example)
    cases = scenario.prior.cases
    check = bc.check(
        scenario.data, bc.PseudoObservations(cases.assign(**{column: cases[column] * factor}), 4)
    )
    assert check.guesses["out_of_range"].all()
    assert_allclose(check.guesses["likely_factor"], factor)
    assert message in check.notes[0]


def test_variance_prior_conflict_is_detected():
    assert "contradict the noise guess" in bc.check(CARS.data, CARS.prior.replace(a=20, b=20)).notes[-1]


@pytest.mark.parametrize("prior", [None, CARS.prior])
def test_leave_one_out_matches_refitting(prior):
    loo, table = bc.leave_one_out(bc.fit(CARS.data, prior)), CARS.table
    for i in range(0, 32, 3):
        refit = bc.fit(bc.Regression(CARS.formula, table.drop(i)), prior)
        predictive = refit.compute_predictive(refit.data.design.encode(table.loc[[i]]))
        assert loo.at[i, "log_score"] == pytest.approx(
            stats.t.logpdf(table.at[i, "mpg"], predictive.df, predictive.location, predictive.scale).item()
        )


def test_influence_matches_cooks_distance():
    loo, ols_influence = bc.leave_one_out(bc.fit(CARS.data)), OLS.get_influence()
    assert_allclose(loo["influence"], ols_influence.cooks_distance[0])
    assert_allclose(loo["studentised"], ols_influence.resid_studentized_external)


def test_guess_influence_matches_refit_without_guess():
    posterior = CARS.fit()
    for index, row in bc.guess_influence(posterior).iterrows():
        refit = CARS.with_guess(index, active=False).fit()
        shift = posterior.coefficients()["estimate"] - refit.coefficients()["estimate"]
        assert (row["moves_most"], row["shift"]) == (
            (shift / posterior.beta.scale).abs().idxmax(),
            pytest.approx(shift[row["moves_most"]]),
        )


def test_prior_equal_to_data_has_half_of_posterior_precision():
    posterior = bc.fit(CARS.data, bc.PseudoObservations(CARS.table))
    assert_allclose(bc.prior_share(posterior), 0.5)
    assert bc.guess_influence(posterior)["share"].sum() == pytest.approx(0.5)


def test_predictive_check_flags_skewed_errors_but_not_normal_errors():
    rng, table = np.random.default_rng(0), bc.example("diabetes").table
    for errors, is_skewed in ((rng.normal(size=442), False), (rng.exponential(size=442), True)):
        row = bc.predictive_check(bc.fit(bc.Regression("y ~ bmi", table.assign(y=errors)))).loc["skewness"]
        assert (row["observed"] > row["upper"]) == is_skewed


@pytest.mark.parametrize("vary", ["weight", "b"])
def test_conclusions_change_at_tipping_points(vary):
    sensitivity = bc.sensitivity(CARS.data, CARS.prior, vary)
    assert len(sensitivity.tipping_points) >= 5

    def build_prior(value):
        return CARS.prior.replace(d=4 / value) if vary == "weight" else CARS.prior.replace(b=value)

    for tipping_value, message in sensitivity.tipping_points:
        adjacent_priors = [build_prior(tipping_value * factor) for factor in (0.99, 1.01)]
        if "best model" in message:
            before, after = (
                " + ".join(bc.compare(CARS.data, prior).best) or "no predictors" for prior in adjacent_priors
            )
            assert message.endswith(f"from {before} to {after}.")
        else:
            name = message.split("interval for ")[1].split()[0]
            excludes_zero = [
                bc.fit(CARS.data, prior).coefficients().loc[name, ["lower", "upper"]].prod() > 0
                for prior in adjacent_priors
            ]
            assert excludes_zero == ["include" in message, "exclude" in message]


def test_large_g_selects_null_model():
    tipping_value, message = bc.sensitivity(bc.example("oxygen").data, vary="g").tipping_points[-1]
    assert 1e6 < tipping_value < 3e7
    assert message.endswith("to no predictors.")


def test_extrapolated_cases_are_flagged():
    cases = {"disp": [200, 200, 80], "hp": [120, 120, 300], "wt": [3, 9, 5]}
    assert bc.extrapolation(CARS.data, cases).tolist() == [
        "",
        "wt outside the data",
        "an unusual combination",
    ]
    assert not bc.extrapolation(CARS.data, CARS.table).any()


def test_log_response_is_back_transformed_to_original_units():
    data = bc.Regression("log(mpg) ~ wt + hp + qsec", CARS.table)
    case = {"wt": [3], "hp": [100], "qsec": [18]}
    for result in (bc.fit(data), bc.compare(data)):
        predictions = result.predict(case, original_units=True)
        assert_allclose(predictions.iloc[:, 1:], np.exp(result.predict(case)).iloc[:, 1:])
        assert result.exceedance(case, predictions["estimate"].item())["mean"].item() == pytest.approx(
            0.5, abs=1e-5
        )
