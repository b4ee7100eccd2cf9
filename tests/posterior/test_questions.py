"""Tests contrasts, differences and guesses about them against R and independent computations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc

CARS = bc.example("mtcars").table
PENGUINS = bc.example("penguins").table
INTERACTION_FIT = bc.fit(bc.Regression("mpg ~ wt * am", CARS))
INTERVAL_COLUMNS = ["estimate", "lower", "upper"]


def test_difference_and_contrast_match_r():
    expected = [-1.0166590, -3.7223866, 1.6890686, 0.2239688]
    difference = INTERACTION_FIT.difference({"wt": [3], "am": [1]}, {"wt": [3], "am": [0]})
    assert list(difference) == ["estimate", "sd", "lower", "upper", "p_above"]
    assert_allclose(difference.drop(columns="sd").iloc[0], expected, atol=1e-7)
    assert_allclose(INTERACTION_FIT.contrast({"am": 1, "wt:am": 3}), difference.iloc[0])
    assert_allclose(INTERACTION_FIT.difference({"wt": [3], "am": [1]}, {"am": 0}), difference)


def test_p_above_matches_one_sided_p_value_under_noninformative_prior():
    ols = smf.ols("mpg ~ wt * am", CARS).fit()
    for value in (0, -4):
        assert_allclose(INTERACTION_FIT.p_above(value), stats.t.cdf((ols.params - value) / ols.bse, 28))


def test_difference_requires_only_predictors_that_do_not_cancel():
    posterior = bc.fit(bc.Regression("mpg ~ wt * am + log(hp)", CARS))
    assert_allclose(
        posterior.difference({"hp": [200]}, {"hp": [100]}).iloc[0], posterior.contrast({"log(hp)": np.log(2)})
    )
    with pytest.raises(bc.InputError, match="needs a value for 'wt'"):
        posterior.difference({"am": [1]}, {"am": [0]})


@pytest.mark.parametrize(
    ("evaluate", "message"),
    [
        (lambda posterior: posterior.contrast({"weight": 1}), "no coefficient 'weight'"),
        (lambda posterior: posterior.contrast({"wt": "1"}), "must be a number"),
        (lambda posterior: posterior.contrast([0, 1, 0, 0]), "mapping from coefficient names to weights"),
        (lambda posterior: posterior.p_above(float("nan")), "must be a number"),
        (lambda posterior: posterior.difference(CARS[:3], CARS[:2]), "one for each of the 3 cases"),
        (lambda posterior: posterior.difference(CARS[:1], {"Wt": 3}), "Did you mean wt"),
        (lambda posterior: posterior.difference(CARS[:2], {"wt": [3, None]}), "Baseline 2 has no value"),
        (
            lambda posterior: posterior.answers([bc.Question(case={"am": 1}, baseline={"am": 1})]),
            "differs from its case",
        ),
    ],
)
def test_invalid_questions_raise_input_error(evaluate, message):
    with pytest.raises(bc.InputError, match=message):
        evaluate(INTERACTION_FIT)


@pytest.mark.parametrize("response", ["log(mpg)", "log10(mpg)", "log2(mpg / 7)"])
def test_ratio_is_invariant_to_log_base(response):
    ols = smf.ols("np.log(mpg) ~ wt", CARS).fit()
    posterior = bc.fit(bc.Regression(f"{response} ~ wt", CARS))
    ratio = posterior.difference({"wt": [4]}, {"wt": [3]}, threshold=0.75, original_units=True).iloc[0]
    assert_allclose(ratio[INTERVAL_COLUMNS], np.exp([ols.params["wt"], *ols.conf_int().loc["wt"]]))
    assert_allclose(ratio["p_above"], stats.t.cdf((ols.params["wt"] - np.log(0.75)) / ols.bse["wt"], 30))
    assert ratio["sd"] == np.inf


def test_ratio_is_rejected_under_square_root_response():
    with pytest.raises(bc.InputError, match="does not correspond to a single difference or ratio"):
        bc.fit(bc.Regression("sqrt(mpg) ~ wt", CARS)).difference(CARS, CARS[:1], original_units=True)


def test_difference_includes_offset():
    posterior = bc.fit(bc.Regression("mpg ~ wt + offset(qsec)", CARS))
    difference = posterior.difference(CARS[2:3], CARS[:1])["estimate"]
    assert_allclose(
        difference, posterior.predict(CARS[2:3])["estimate"] - posterior.predict(CARS[:1])["estimate"].item()
    )
    assert posterior.difference({"qsec": [20]}, {"qsec": [18]}).iloc[0].tolist() == [2, 0, 2, 2, 1]


def test_p_above_is_nan_for_improper_marginals():
    data = bc.Regression("mpg ~ wt", CARS)
    slope_prior = bc.PseudoObservations({"wt": [4], "mpg": [-3]}, a=5, b=45, baselines=[{"wt": 3}])
    assert_allclose(bc.prior_alone(data, slope_prior).p_above(), [np.nan, stats.t.cdf(-1, 10)])
    assert bc.prior_alone(data, slope_prior.replace(a=0, b=0)).p_above().isna().all()


def test_level_pairs_and_group_slopes_match_reparameterised_fits():
    data = bc.Regression("body_mass_g ~ species * flipper_length_mm + sex", PENGUINS)
    slopes = bc.fit(data).answers(bc.group_slopes(data, "flipper_length_mm"))
    nested = bc.fit(bc.Regression("body_mass_g ~ species / flipper_length_mm + sex", PENGUINS))
    assert_allclose(slopes[INTERVAL_COLUMNS], nested.coefficients()[INTERVAL_COLUMNS][-3:])

    data = bc.Regression("body_mass_g ~ species + sex", PENGUINS)
    pairs = bc.fit(data).answers(bc.level_pairs(data, "species"))
    releveled = bc.fit(bc.Regression('body_mass_g ~ C(species, ref="Chinstrap") + sex', PENGUINS))
    assert pairs.index[2] == "species Gentoo instead of Chinstrap"
    assert_allclose(
        pairs[INTERVAL_COLUMNS].iloc[2], releveled.coefficients().loc["species[Gentoo]", INTERVAL_COLUMNS]
    )
    assert len(bc.level_pairs(bc.Regression("body_mass_g ~ species * sex", PENGUINS), "species")) == 6


def make_slope_prior(**changes):
    arguments = {"d": [0.5, 0.25], "a": 5, "b": 45, "baselines": [None, {"wt": 3}]} | changes
    return bc.PseudoObservations({"wt": [3, 4], "mpg": [22, -3]}, **arguments)


def test_posterior_with_slope_guess_matches_r():
    posterior = bc.fit(bc.Regression("mpg ~ wt", CARS), make_slope_prior())
    expected = [[36.4682415, 32.9217349, 40.0147481], [-5.0758151, -6.1326252, -4.0190051]]
    assert_allclose(posterior.coefficients()[INTERVAL_COLUMNS], expected, atol=1e-7)
    assert_allclose(posterior.log_marginal, -84.3733892, atol=1e-7)


def test_submodel_without_slope_ignores_slope_guess():
    comparison = bc.compare(bc.Regression("mpg ~ wt", CARS), make_slope_prior())
    intercept_only = bc.fit(bc.Regression("mpg ~ 1", CARS), bc.PseudoObservations({"mpg": [22]}, 0.5, 5, 45))
    assert_allclose(
        [comparison.log_marginal([]), comparison.log_marginal(["wt"])],
        [intercept_only.log_marginal, -84.3733892],
    )


def test_guess_with_baseline_is_ratio_under_log_response():
    data = bc.Regression("log10(mpg) ~ wt + hp", CARS)
    prior = bc.PseudoObservations({"wt": [4], "hp": [None], "mpg": [0.8]}, a=5, b=0.02, baselines=[{"wt": 3}])
    assert_allclose(bc.fit(data, prior).prior_mean["wt"], np.log10(0.8))
    check = bc.check(data, prior)
    assert_allclose(
        check.guesses.iloc[0, :2].astype(float), [0.8, 10 ** bc.fit(data).coefficients().iloc[1, 0]]
    )
    assert check.notes == []


@pytest.mark.parametrize(
    ("formula", "baselines", "message"),
    [
        ("mpg ~ wt", [None, {"wt": 4}], "Guess 2 has a case that the model cannot tell from its baseline"),
        ("mpg ~ wt", [None, {}], "cannot tell from its baseline"),
        ("mpg ~ wt", [None, {"wq": 3}], "no column 'wq'"),
        ("mpg ~ wt", [{"wt": 3}], "for each of the 2 guesses"),
        ("mpg ~ wt", [None, {"wt": [3]}], "one value for each predictor"),
        ("log(mpg) ~ wt", [None, {"wt": 3}], "A ratio is not defined: 'mpg' is −3 in guess 2"),
        ("sqrt(mpg) ~ wt", [None, {"wt": 3}], "no fixed size under sqrt"),
    ],
)
def test_invalid_baselines_raise_input_error(formula, baselines, message):
    with pytest.raises(bc.InputError, match=message):
        bc.fit(bc.Regression(formula, CARS), make_slope_prior(baselines=baselines))


def test_prior_equality_compares_baselines():
    equivalent = make_slope_prior(baselines=pd.DataFrame({"wt": [None, 3]}))
    assert (
        equivalent
        == make_slope_prior()
        == make_slope_prior().replace(a=5)
        != make_slope_prior(baselines=[None, {"wt": 2}])
    )


def test_tipping_points_use_question_threshold():
    data = bc.Regression("mpg ~ wt", CARS)
    question = bc.Question(case={"wt": 5}, baseline={"wt": 3}, threshold=-8, below=True)
    sensitivity = bc.sensitivity(data, make_slope_prior(), question=question, models=False)
    assert [(finding.figures["side"], finding.figures["is_clear"]) for finding in sensitivity.findings] == [
        ("below", False),
        ("above", True),
    ]
    for finding, bound, probability in zip(
        sensitivity.findings, ("upper", "lower"), (0.975, 0.025), strict=True
    ):
        result = (
            bc.fit(data, make_slope_prior().with_effective_sample_size(finding.figures["at"]))
            .answers([question])
            .iloc[0]
        )
        assert_allclose([result[bound], result["probability"]], [-8, probability], atol=0.005)
