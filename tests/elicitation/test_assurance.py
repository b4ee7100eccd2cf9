"""Tests assurance (the probability of success) against reference values and simulated studies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from statsmodels.stats.power import TTestIndPower

import bayes_core as bc
from bayes_core.scenario import study_planning

ARMS = pd.DataFrame({"arm": ["control", "new"] * 10})
PREDICTORS, EFFECT = bc.Predictors("y ~ arm", ARMS), {"arm[new]": 1}


def make_prior(effect, d=0.25, a=5, b=500):
    cases = {"arm": ["control", "new"], "y": [50, effect]}
    return bc.PseudoObservations(cases, [1, d], a, b, baselines=[None, {"arm": "control"}])


EFFECT_ONLY_PRIOR = bc.PseudoObservations(
    {"arm": ["new"], "y": [5]}, 0.25, 5, 500, baselines=[{"arm": "control"}]
)
POOL = bc.Pool({"keen": make_prior(8), "wary": make_prior(1, 0.1, 2, 100)}, [2, 1])


@pytest.mark.parametrize(
    ("prior", "direction"),
    [(make_prior(5), "above"), (EFFECT_ONLY_PRIOR, "above"), (make_prior(-5), "below")],
)
def test_assurance_for_balanced_arms_matches_r(prior, direction):
    assurance = bc.assurance(PREDICTORS, prior, EFFECT, n=[50, 100, 400], direction=direction)
    assert assurance.index.tolist() == [50, 100, 400]
    assert_allclose(
        [*assurance, assurance.attrs["ceiling"]], [0.4470785, 0.5661012, 0.7115349, 0.8295534], atol=1e-7
    )


@pytest.mark.parametrize(("a", "n"), [(0.5, 3), (0.5, 2000), (2, 8), (400, 40)])
def test_assurance_matches_noncentral_t_integral(a, n):
    def compute_conditional_power(u):
        sigma, relative_variance = stats.gamma.ppf(u, a, scale=1 / (100 * a)) ** -0.5, 0.25 + 4 / n
        return stats.nct.sf(
            stats.t.ppf(0.95, n - 2) * (4 / n / relative_variance) ** 0.5,
            n - 2,
            3 / sigma / relative_variance**0.5,
        )

    assurance = bc.assurance(PREDICTORS, make_prior(5, a=a, b=100 * a), EFFECT, n, threshold=2, level=0.9)
    assert_allclose(assurance, integrate.quad(compute_conditional_power, 0, 1)[0], atol=1e-6)


def test_power_and_minimum_sample_size_respect_allocation():
    result = bc.sample_size(
        PREDICTORS, make_prior(5), EFFECT, [90], target=0.6, allocation={"arm": {"new": 2, "control": 1}}
    )
    assert_allclose(
        result.table["power"], TTestIndPower().power(0.5, 30, 0.025, ratio=2, alternative="larger")
    )
    unbalanced = bc.Predictors("y ~ arm", pd.DataFrame({"arm": ["control", "new", "new"] * 4}))
    below_target, at_target = bc.assurance(
        unbalanced, make_prior(5), EFFECT, [result.smallest - 1, result.smallest]
    )
    assert below_target < 0.6 <= at_target
    assert bc.sample_size(PREDICTORS, make_prior(5), EFFECT, target=0.85).smallest is None


def test_ratio_question_equals_contrast_on_log_scale():
    data, prior = bc.Predictors("log10(y) ~ arm", ARMS), make_prior(0.7, b=0.2)
    question = bc.Question(case={"arm": "new"}, baseline={"arm": "control"}, threshold=0.9, below=True)
    assert_allclose(
        bc.assurance(data, prior, question, 60), bc.assurance(data, prior, EFFECT, 60, np.log10(0.9), "below")
    )


@pytest.mark.parametrize(
    ("prior", "use_prior"),
    [(POOL, False), (make_prior(5), True), (EFFECT_ONLY_PRIOR, True), (POOL.with_robust_weight(0.3), True)],
)
@pytest.mark.slow
def test_assurance_matches_success_rate_of_simulated_studies(prior, use_prior):
    rng, study_count = np.random.default_rng(0), 700
    prior_draws = bc.prior_alone(PREDICTORS, make_prior(5) if prior is EFFECT_ONLY_PRIOR else prior).sample(
        study_count, 0
    )
    successes = []
    for intercept, effect, variance in prior_draws.to_numpy():
        y = intercept + effect * (ARMS["arm"] == "new") + variance**0.5 * rng.normal(size=20)
        successes.append(
            bc.fit(bc.Regression("y ~ arm", ARMS.assign(y=y)), prior if use_prior else None)
            .p_above(1)
            .iloc[1]
            > 0.9
        )
    assurance = bc.assurance(
        PREDICTORS, prior, EFFECT, [12, 20, 300], threshold=1, level=0.8, use_prior=use_prior
    )
    assert abs(assurance[20] - np.mean(successes)) < 3 * (0.25 / study_count) ** 0.5
    assert assurance.attrs["error"] <= 0.005 * use_prior


def test_prior_that_meets_target_without_data_is_reported():
    result = bc.sample_size(PREDICTORS, make_prior(30), EFFECT, use_prior=True)
    assert (len(result.table), result.smallest, result.findings[0].kind) == (50, 3, "prior suffices")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prior": None}, "lacks an opinion on the noise"),
        ({"prior": EFFECT_ONLY_PRIOR, "question": {"Intercept": 1}}, "lacks a guess that bears on"),
        ({"prior": bc.GPrior()}, "must be PseudoObservations or a Pool"),
        ({"n": [2]}, "each from 3"),
        ({"n": [10.5]}, "whole numbers"),
        ({"direction": "up"}, "'above' or 'below'"),
        ({"allocation": {"arm": {"new": 1}}}, "for each of 'control' and 'new'"),
        ({"allocation": {"arm": {"new": 0, "control": 1}}}, "cannot estimate this question"),
    ],
)
def test_invalid_assurance_arguments_raise_input_error(changes, message):
    with pytest.raises(bc.InputError, match=message):
        bc.assurance(**{"plan": PREDICTORS, "prior": make_prior(5), "question": EFFECT, "n": [50]} | changes)


@pytest.mark.parametrize("a", [0.5, 5, 300])
def test_approximate_assurance_is_within_tolerance(a):
    guess = bc.Guess(case={"arm": "new"}, baseline={"arm": "control"}, value=5, d=0.05)
    study = bc.Scenario(
        source=bc.Source.of(ARMS), formula="y ~ arm", guesses=[guess], a=a, b=100 * a, hide_responses=True
    )
    study = study.with_question(bc.Question(coefficient="arm[new]"))
    approximate = study_planning.compute_sample_size(study).table["assurance"]
    assert_allclose(approximate, bc.assurance(study.data, study.prior, EFFECT, approximate.index), atol=0.001)
