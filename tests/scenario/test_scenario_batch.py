"""Tests that each frame of a `ScenarioBatch` matches `fit` and `compare` on its scenario."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.interactive import scenario_parameters
from bayes_core.interactive.scenario_batch import ComputeBudgetError, ScenarioBatch
from bayes_core.priors.prior_base import Prior
from bayes_core.scenario.edits import model_changes
from tests import oracles

CARS, BIRTHS = bc.example("mtcars"), bc.example("births")
COLLINEAR_TABLE = oracles.make_random_table(0, 30, 2).assign(twin=lambda table: 2 * table["x0"])
SECOND_EXPERT = bc.Expert(name="B", **BIRTHS.with_guess(0, value=2600).replace(a=1.5, b=9e4).judgement_fields)
POOLED = BIRTHS.replace(experts=[bc.Expert(name="A"), SECOND_EXPERT], speaker=0)
SCENARIOS = {
    "births": BIRTHS,
    "more guesses than coefficients": BIRTHS.replace(formula="weight ~ weeks"),
    "fewer, so the g-prior": BIRTHS.replace(formula="weight ~ weeks * sex"),
    "a log response": model_changes.with_formula(CARS, "log(mpg) ~ disp + hp + wt")[0],
    "no intercept": CARS.replace(formula="mpg ~ hp + wt - 1"),
    "heredity and a forced term": CARS.replace(formula="mpg ~ hp * wt").with_models(always=["hp"]),
    "a free intercept": CARS.with_models(free_intercept=True, model_prior="bernoulli"),
    "no opinion on the noise": CARS.replace(a=0, b=0),
    "switched off": CARS.replace(informative=False),
    "a guess left out": CARS.replace(formula="mpg ~ wt").with_guess(2, active=False),
    "collinear": bc.Scenario(
        source=bc.Source.of(COLLINEAR_TABLE),
        formula="y ~ .",
        guesses=[bc.Guess(case={"x0": x, "x1": 1, "twin": 3}, value=x) for x in (0, 1)],
    ),
    "a slope, weights and an offset": BIRTHS.replace(
        formula="weight ~ weeks + sex + offset(weeks)", weights="weeks"
    ).with_guess(1, baseline={"weeks": 40}, value=150),
    "a ratio": BIRTHS.replace(formula="log10(weight) ~ scale(weeks) + sex", b=0.01).with_guess(
        1, baseline={"sex": "girl"}, value=1.1
    ),
    "a robust part": BIRTHS.replace(robust=0.1),
    "a robust part on collinear rows": bc.Scenario(
        source=bc.Source.of(COLLINEAR_TABLE),
        formula="y ~ .",
        guesses=[
            bc.Guess(case=case, value=case["x0"] ** 2)
            for case in oracles.make_random_table(1, 4, 2).rename(columns={"y": "twin"}).to_dict("records")
        ],
        a=2,
        b=2,
        robust=0.5,
    ),
    "a pool": POOLED,
    "a consensus that is not open": POOLED.replace(pooled=False, consensus=BIRTHS.judgement_fields),
    "the weak prior": CARS.replace(informative=False, weak=True),
    **{key: CARS.with_models(prior=key) for key in Prior.registry},
}
PARAMETER_FACTORIES = {
    "guess": partial(scenario_parameters.get_guess_parameter, index=1),
    "d": partial(scenario_parameters.get_d_parameter, index=1),
    "worth": scenario_parameters.get_effective_sample_size_parameter,
    **{
        name: getattr(scenario_parameters, f"get_{name}_parameter")
        for name in ("a", "b", "level", "g", "scale", "inclusion", "robust")
    },
}


def select_frame(values, index, ndim=1):
    return values[index] if np.ndim(values) > ndim else values


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize("parameter_name", PARAMETER_FACTORIES)
def test_batch_frames_match_fit_and_compare(name, parameter_name):
    parameter = PARAMETER_FACTORIES[parameter_name](SCENARIOS[name])
    _, batch = ScenarioBatch.from_sweep(SCENARIOS[name], parameter.setter, parameter.make_grid(7).tolist())
    posterior_bounds, prior_bounds = (
        distribution.beta.compute_interval(batch.level)
        for distribution in (batch.posterior, batch.prior_distribution)
    )
    model_probabilities = batch.model_probabilities
    assert len(batch) == 7
    for i in (0, 2, 6):
        scenario = batch.scenarios[i].replace()
        for bounds, distribution in (
            (posterior_bounds, scenario.fit()),
            (prior_bounds, bc.prior_alone(scenario.data, scenario.prior)),
        ):
            expected = distribution.coefficients(scenario.level)[["lower", "upper"]].T
            assert_allclose([select_frame(bound, i) for bound in bounds], expected, rtol=1e-7)
        comparison = scenario.compare()
        assert_allclose(select_frame(model_probabilities.inclusion, i), comparison.inclusion, atol=1e-9)
        assert_allclose(
            select_frame(model_probabilities.prior_inclusion, i), comparison.prior_inclusion, atol=1e-9
        )
        assert_allclose(
            select_frame(model_probabilities.sizes, i), comparison.sizes()["posterior"], atol=1e-9
        )
        assert_allclose(
            select_frame(model_probabilities.probabilities, i),
            [probability for _, probability in comparison.rank_models(8)],
            atol=1e-9,
        )
        assert (
            tuple(np.array(model_probabilities.terms)[select_frame(model_probabilities.top_models, i, 2)[0]])
            == comparison.best
        )


def test_noninformative_births_intervals_match_r_confint():
    # The expected bounds come from R's confint(lm(weight ~ weeks + sex)).
    expected = [[-3245.02062611, 78.33928903, -314.45227036], [24.45555381, 163.44936503, -11.62633550]]
    assert_allclose(
        ScenarioBatch([BIRTHS]).noninformative_posterior.beta.compute_interval(0.95), expected, rtol=1e-8
    )


def test_sweep_skips_or_rejects_invalid_values():
    level = scenario_parameters.get_level_parameter(CARS)
    assert ScenarioBatch.from_sweep(CARS, level.setter, [90, 100, 95])[0] == [90, 95]
    with pytest.raises(bc.InputError, match="None of these"):
        ScenarioBatch.from_sweep(CARS, level.setter, [100])
    d_setter = scenario_parameters.get_d_parameter(CARS, 0).setter
    with pytest.raises(bc.InputError, match="must be positive"):
        _ = ScenarioBatch.from_sweep(CARS, d_setter, [1, -1])[1].posterior


def test_batch_with_too_many_models_raises_compute_budget_error():
    scenario = bc.example("diabetes64")
    setter = scenario_parameters.get_g_parameter(scenario).setter
    with pytest.raises(ComputeBudgetError):
        _ = ScenarioBatch.from_sweep(scenario, setter, [1, 2])[1].model_probabilities
