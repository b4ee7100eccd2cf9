"""Tests that priors and cached results are immutable, and the behaviour common to all priors."""

import copy
import dataclasses
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_core as bc

CARS = bc.example("mtcars")
DATA = CARS.regression
PRIORS = [CARS.prior, bc.GPrior(7), bc.HoffPrior(nu0=2), bc.ZellnerSiow(), bc.HyperG()]


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: type(prior).__name__)
def test_prior_is_immutable_hashable_and_picklable(prior):
    for name in ("d", "a", "g"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(prior, name, 1.0)
    copies = [pickle.loads(pickle.dumps(prior)), copy.deepcopy(prior)]
    assert {prior, *copies} == {prior}
    assert [other == prior for other in PRIORS].count(True) == 1


def test_pseudo_observations_copy_input_arrays():
    weights, cases = np.full(4, 4.0), CARS.prior.cases
    prior = bc.PseudoObservations(cases, weights, CARS.a, CARS.b)
    weights[:], cases.loc[0, "mpg"] = 1, 0
    assert prior == CARS.prior != prior.replace(d=3)
    assert bc.fit(DATA, prior).coefficients().equals(CARS.fit().coefficients())


def test_exposed_values_are_read_only_or_copied():
    posterior, prior, comparison = CARS.fit(), CARS.prior, CARS.compare()
    shared_arrays = [
        prior.d,
        prior.columns["wt"],
        posterior.mode,
        posterior.covariance_factor,
        posterior.encoded_prior.rows,
        DATA.qr.r_factor,
    ]
    for array in (*shared_arrays, DATA.row_indices, *DATA.variables.values()):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    for mapping in (prior.columns, CARS.guesses[0].case, bc.Guess().case, CARS.unfinished, CARS.source.units):
        with pytest.raises(TypeError, match="does not support item assignment"):
            mapping["wt"] = 1
    with pytest.raises(AttributeError, match="Use replace"):
        CARS.a = 3

    for get_table in (
        lambda: CARS.table,
        lambda: prior.cases,
        posterior.coefficients,
        comparison.terms,
        lambda: comparison.inclusion,
    ):
        mutated, before = get_table(), get_table().copy()
        mutated.iloc[0] = mutated.iloc[1]
        assert get_table().equals(before)


@pytest.mark.parametrize("g", [None, 3.0])
def test_g_prior_posterior_shrinks_least_squares_slopes(g):
    shrinkage = (g or 32) / (1 + (g or 32))
    slopes = bc.GPrior(g).compute_posterior(DATA).compute_marginals(np.eye(4)).location[1:]
    assert_allclose(slopes, shrinkage * bc.fit(DATA).beta.location[1:])


def test_none_selects_default_prior_in_every_analysis():
    empty_prior = bc.PseudoObservations({})
    for analysis in (bc.fit, bc.prior_alone, bc.review, bc.check):
        assert repr(analysis(DATA, None)) == repr(analysis(DATA, empty_prior))
    assert bc.compare(DATA, None).inclusion.equals(bc.compare(DATA, bc.GPrior()).inclusion)
    assert bc.sensitivity(DATA, None, "g").current == 32
    for analysis in (bc.fit, bc.prior_alone, bc.review, bc.check, bc.compare, bc.sensitivity):
        with pytest.raises(bc.InputError, match="The prior must be None"):
            analysis(DATA, "flat")


def test_sampling_is_reproducible_unless_seed_is_none():
    posterior = CARS.fit()
    for draw in (
        lambda seed: posterior.sample(5, seed),
        lambda seed: bc.predictive_check(posterior, seed=seed),
        lambda seed: (
            bc.compare(bc.example("diabetes").data, method="gibbs", tolerance=0.05, seed=seed).inclusion
        ),
    ):
        assert (draw(3).equals(draw(3)), draw(None).equals(draw(None))) == (True, False)


def test_prior_conditional_on_sigma0_is_normal():
    student_t = bc.prior_alone(DATA, CARS.prior)
    normal = bc.at_sigma0(student_t)
    assert normal.df == math.inf
    assert_allclose(
        normal.beta.compute_interval(0.9),
        stats.norm.interval(0.9, student_t.beta.location, student_t.beta.scale),
        1e-13,
    )
    assert_allclose(normal.beta.sd, student_t.beta.scale)
    assert_allclose(
        normal.beta.pdf(student_t.beta.location[:, None])[:, 0], stats.norm.pdf(0) / student_t.beta.scale
    )
    assert set(normal.variance()) == set(normal.sample(3, 0)["sigma2"]) == {CARS.b / CARS.a}
