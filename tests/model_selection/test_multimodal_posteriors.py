"""Tests the sampler on multimodal model posteriors, and the error bound of importance reweighting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.inference import plan_model_search
from bayes_core.model_selection.search import gibbs_sampler, mode_search
from bayes_core.model_selection.search.importance_reweighting import ImportanceSample
from tests import oracles
from tests.model_selection import multimodal_problems
from tests.model_selection.test_model_comparison import make_priors

TABLE_FACTORIES = (
    multimodal_problems.make_collinear_block,
    multimodal_problems.make_two_collinear_blocks,
    multimodal_problems.make_paired_differences,
    multimodal_problems.make_near_duplicates,
    multimodal_problems.make_wide_table,
)


@pytest.mark.parametrize("make_table", TABLE_FACTORIES)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_sampler_matches_enumeration(make_table, seed):
    data = bc.Regression("y ~ .", make_table(seed, term_count=20))
    sampled, exact = bc.compare(data, method="gibbs", seed=seed), bc.compare(data)
    assert_allclose(sampled.inclusion, exact.inclusion, atol=0.04)
    assert_allclose(sampled.sizes(), exact.sizes(), atol=0.04)
    assert dict(sampled.rank_models(50))[exact.best] == pytest.approx(exact.rank_models(1)[0][1], abs=0.04)


@pytest.mark.parametrize("kind", ["own", "zellner-siow", "hyper-g", "hoff"])
def test_sampler_matches_enumeration_with_categorical_and_interaction(kind):
    table = multimodal_problems.make_collinear_block(4, 40, 14, 5)
    subjective_prior = bc.PseudoObservations(
        multimodal_problems.make_collinear_block(5, 40, 14, 5).assign(g=list("abcd") * 10), 20, 1, 0.1
    )
    prior = (make_priors(table) | {"own": subjective_prior})[kind]
    data = bc.Regression("y ~ . + x0:x9", table.assign(g=list("abcd") * 10))
    assert_allclose(
        bc.compare(data, prior, method="gibbs").inclusion, bc.compare(data, prior).inclusion, atol=0.04
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_sampler_finds_collinear_block_with_more_columns_than_rows(seed):
    comparison = bc.compare(
        bc.Regression("y ~ .", multimodal_problems.make_collinear_block(seed, 40, 60, 5)), seed=seed
    )
    assert set(comparison.best) >= {"x0", "x1", "x2", "x3", "x4"}


def test_unvisited_mode_raises_not_converged_error(monkeypatch):
    monkeypatch.setattr(gibbs_sampler, "build_jump_proposals", lambda *_: [])
    monkeypatch.setattr(
        gibbs_sampler, "_draw_initial_models", lambda _, space, *__: np.tile(space.is_forced, (32, 1))
    )
    data = bc.Regression("y ~ .", multimodal_problems.make_collinear_block(0, 60, 40, 9))
    plan = plan_model_search(data)
    assert mode_search.find_modes(plan.evidence, plan.space).models[0, :9].all()
    with pytest.raises(bc.NotConvergedError, match="most probable models less often than expected"):
        bc.compare(data, most_steps=50_000)


def test_enumeration_is_default_up_to_30_terms():
    plans = [
        plan_model_search(bc.Regression("y ~ .", oracles.make_random_table(0, 60, term_count)))
        for term_count in (30, 31)
    ]
    assert [plan.uses_sampler for plan in plans] == [False, True]


@pytest.mark.parametrize("method", ["enumerate", "gibbs"])
def test_reweighting_error_is_within_bound_that_grows_with_distance(method):
    table = oracles.make_random_table(1, 40, 15)
    data, subjective_prior = bc.Regression("y ~ .", table), make_priors(table)["own"]
    for reference_prior, target_priors in (
        (bc.GPrior(), [bc.GPrior(g) for g in (60, 0.1, 1e3, 1e9)]),
        (
            subjective_prior,
            [subjective_prior.replace(d=subjective_prior.d * factor) for factor in (1.5, 1e-3, 30, 1e6)],
        ),
    ):
        comparison, bounds = bc.compare(data, reference_prior, method=method), []
        for target_prior in target_priors:
            reweighted = plan_model_search(data, target_prior).reweight(
                ImportanceSample.from_references([comparison.reference_search], 1000)
            )
            assert_allclose(
                reweighted.inclusion,
                bc.compare(data, target_prior).inclusion,
                atol=reweighted.reweighting_bound + 1e-3,
            )
            bounds.append(reweighted.reweighting_bound)
        assert bounds[0] < 0.08 < max(bounds)


def test_blockwise_predictions_match_brute_force(monkeypatch):
    monkeypatch.setattr("bayes_core.formula.design._MAX_BLOCK_VALUES", 3000)
    table = oracles.make_random_table(3, 30, 4)
    comparison = bc.compare(bc.Regression("y ~ .", table))
    oracle = oracles.compare_by_brute_force(table, bc.GPrior())
    cases = oracles.make_random_table(4, 2000, 4)
    predictions, x = comparison.predict(cases, 0.9), oracles.build_design_matrix(cases)
    for i in (0, 700, 1999):
        assert oracle.compute_cdf_limits(x[i], predictions["upper"][i])[0] == pytest.approx(0.95, abs=1e-8)
        assert oracle.compute_cdf_limits(x[i], predictions["new_lower"][i], True)[0] == pytest.approx(
            0.05, abs=1e-8
        )
    for equivalent in (cases.to_dict("list"), dict(cases.items()), cases.to_dict("records")):
        assert_allclose(comparison.predict(equivalent, 0.9), predictions)
    with pytest.raises(bc.InputError, match="Case 1501 has no value"):
        comparison.predict(cases.mask(cases.index.to_series() == 1500, axis=0))


@pytest.mark.parametrize("prior_class", [bc.ZellnerSiow, bc.HyperG])
@pytest.mark.parametrize("scale", [0.001, 0.125, 1e4])
def test_scale_of_mixture_prior_multiplies_g(prior_class, scale):
    data = bc.example("mtcars").data
    log_h = np.linspace(-25, 45, 7001)
    r2 = 1 - bc.fit(data).s * 28 / np.var(data.build_matrix(np.arange(32))[1]) / 32
    h = np.exp(log_h)
    density = (
        np.sqrt(16 / np.pi / h) * np.exp(-16 / h) if prior_class is bc.ZellnerSiow else h / 2 / (1 + h) ** 1.5
    )
    bayes_factor = np.exp(14 * np.log1p(scale * h) - 15.5 * np.log1p(scale * h * (1 - r2)))
    log_factor = (
        bc.compare(data, prior_class(scale), among=[data.design.term_names]).top(1)["log_bayes_factor"].item()
    )
    assert log_factor == pytest.approx(np.log(np.trapezoid(density * bayes_factor, log_h)), abs=1e-5)
