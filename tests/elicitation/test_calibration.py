"""Tests that an elicited prior reproduces the expert's judgements."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc

CARS = bc.example("mtcars").table
PREDICTORS = bc.Predictors("mpg ~ wt", CARS)
JUDGEMENTS = {"cases": {"wt": [2, 4], "mpg": [25, 15]}, "low": [20, 13], "high": [30, 17], "largest": 35}


def test_elicited_hyperparameters_match_r():
    prior = bc.prior_from_answers(PREDICTORS, **JUDGEMENTS)
    assert_allclose(
        [(prior.b / prior.a) ** 0.5, prior.a, prior.b, *prior.d], [5.517360, 5, 152.2063, 0.25, 0.04], 1e-6
    )


@pytest.mark.parametrize(("level", "effective_sample_size"), [(0.9, 10), (0.5, 10), (0.9, 1), (0.99, 3.5)])
def test_prior_draws_reproduce_elicited_probabilities(level, effective_sample_size):
    prior = bc.prior_from_answers(PREDICTORS, **JUDGEMENTS, level=level, noise_worth=effective_sample_size)
    draws = bc.prior_alone(PREDICTORS, prior).sample(200_000, seed=0)
    residuals = np.sqrt(draws["sigma2"]) * np.random.default_rng(1).normal(size=len(draws))
    probabilities = [(draws["Intercept"] + 2 * draws["wt"]).between(20, 30).mean(), (residuals > 10).mean()]
    assert_allclose(probabilities, [level, 0.05], atol=0.004)


def test_elicited_ranges_are_ratios_under_log_response():
    data = bc.Predictors("log10(mpg) ~ wt", CARS)
    cases, bounds = {"wt": [4, 2], "mpg": [0.8, 25]}, ([0.64, 20], [1, 31.25])
    distribution = bc.prior_alone(
        data, bc.prior_from_answers(data, cases, *bounds, 35, 1, baselines=[{"wt": 3}, None])
    )
    ratio = distribution.difference({"wt": [4]}, {"wt": [3]}, 0.9, original_units=True)
    mean = distribution.predict({"wt": [2]}, 0.9, original_units=True)
    assert_allclose(
        [intervals[["lower", "upper"]].iloc[0] for intervals in (ratio, mean)], np.transpose(bounds)
    )


def test_repeated_judgements_do_not_narrow_prior():
    cases = {"wt": [2, 4, 4, 4], "mpg": [25, 15, 15, 15]}
    prior = bc.prior_from_answers(PREDICTORS, cases, [20, 13, 13, 13], [30, 17, 17, 17], 35)
    assert_allclose(
        bc.prior_alone(PREDICTORS, prior).predict({"wt": [2, 4]}, 0.9)[["lower", "upper"]],
        [[20, 30], [13, 17]],
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"low": [20]}, "for each of the 2 guesses"),
        ({"low": [20, 16]}, "Guess 2: The range 16 to 17 must hold the best guess"),
        ({"low": [20, 15], "high": [30, 15]}, "Guess 2: A range needs its low end"),
        ({"largest": 25}, "must be above the guess"),
        ({"noise_at": 2}, "zero-based index"),
        ({"baselines": [{"wt": 1}, None]}, "has no baseline"),
        ({"noise_worth": 0}, "noise_worth must be"),
    ],
)
def test_invalid_judgements_raise_input_error(changes, message):
    with pytest.raises(bc.InputError, match=message):
        bc.prior_from_answers(PREDICTORS, **JUDGEMENTS | changes)
