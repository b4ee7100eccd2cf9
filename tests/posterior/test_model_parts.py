"""Tests the family, the covariance structure, engine dispatch and `StudentTMixture`."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayes_core as bc
from bayes_core.app_api import ScenarioBatch
from bayes_core.distributions.student_t import StudentT
from bayes_core.distributions.student_t_mixture import StudentTMixture
from bayes_core.engines import dispatch
from bayes_core.engines.conjugate.conjugate_engine import ConjugateEngine
from bayes_core.families.gaussian import RESIDUAL_VARIANCE, Gaussian
from bayes_core.families.links import Link
from bayes_ui.export import python_script
from bayes_ui.views import posterior_views

CARS = bc.example("mtcars")
LOG_LINK = Link("log", np.log, np.exp)


def test_gaussian_log_likelihood_and_draws_match_scipy():
    rng = np.random.default_rng(0)
    means, relative_variances = rng.normal(size=3), np.array([0.5, 1, 4])
    auxiliary, expected = {RESIDUAL_VARIANCE: np.array(9.0)}, stats.norm(means, 3 * relative_variances**0.5)
    responses = Gaussian().sample_responses(rng, np.tile(means, (4000, 1)), auxiliary, relative_variances)
    assert stats.kstest(expected.cdf(responses).ravel(), "uniform").pvalue > 0.01
    log_likelihood = Gaussian().compute_log_likelihood(responses, means, auxiliary, relative_variances)
    assert_allclose(log_likelihood, expected.logpdf(responses))


def test_link_acts_on_the_mean_and_transform_acts_on_the_observations():
    data, case = bc.Regression("sqrt(mpg) ~ wt", CARS.table), {"wt": [3]}
    posterior = bc.fit(data)
    identity = posterior.predict(case).iloc[0]
    data.family = Gaussian(LOG_LINK)
    linked = posterior.predict(case, original_units=True).iloc[0]
    assert_allclose(linked[:3], np.exp(identity[:3]) ** 2)
    assert_allclose(linked[3:], identity[3:] ** 2)
    assert posterior.exceedance(case, linked["upper"])["mean"].item() == pytest.approx(0.025)


def test_model_without_an_engine_is_rejected():
    data = bc.Regression("mpg ~ wt", CARS.table)
    data.family = Gaussian(LOG_LINK)
    with pytest.raises(bc.InputError, match="No engine fits the gaussian family with the log link"):
        bc.fit(data)


@pytest.mark.parametrize("robust", [0, 0.2])
def test_fit_batches_and_sensitivity_all_call_the_engine(monkeypatch, robust):
    class RejectingEngine(ConjugateEngine):
        def compute_posterior(self, data, prior, allow_improper):
            raise NotImplementedError

    scenario = CARS.replace(robust=robust)
    monkeypatch.setattr(dispatch, "ENGINES", (RejectingEngine(),))
    for compute in (
        scenario.fit,
        lambda: bc.data_alone(scenario.data),
        lambda: ScenarioBatch([scenario, scenario.with_guess(0, d=1)]).posterior,
        lambda: bc.sensitivity(scenario.data, scenario.prior),
    ):
        with pytest.raises(NotImplementedError):
            compute()


def test_batch_does_not_modify_its_scenarios():
    scenarios = [CARS.with_guess(0, d=d) for d in (1, 2, 3)]
    attributes_before = dict(vars(scenarios[1]))
    assert ScenarioBatch(scenarios).posterior.mode.shape == (3, 4)
    assert vars(scenarios[1]) == attributes_before


def test_views_and_exports_loop_over_the_auxiliary_parameters(monkeypatch):
    copy = dataclasses.replace(RESIDUAL_VARIANCE, accessor="shape", title="Shape", description="shape")
    copy = dataclasses.replace(copy, row_label="shape", reciprocal_label="")
    monkeypatch.setattr(Gaussian, "auxiliary_parameters", (RESIDUAL_VARIANCE, copy))
    distributions = property(
        lambda self: dict.fromkeys((RESIDUAL_VARIANCE, copy), self.variance_distribution)
    )
    monkeypatch.setattr(bc.Belief, "auxiliary_distributions", distributions)
    beliefs = posterior_views.Beliefs.from_batch(ScenarioBatch([CARS]))
    assert list(posterior_views.build_auxiliary_table(beliefs).index) == [
        "variance σ²",
        "precision τ",
        "shape",
    ]
    assert "The shape has median 7.76" in posterior_views.build_density_figure(beliefs, beliefs).caption
    assert "print(post.shape(level=0.95))" in python_script.generate_script(CARS)


def test_qr_factor_is_lazy_and_survives_dropping_the_rows():
    data = bc.Regression("mpg ~ wt", CARS.table, weights="cyl")
    assert "qr" not in vars(data)
    stripped = pickle.loads(pickle.dumps(data.copy_without_rows()))
    assert bc.fit(stripped).coefficients().equals(bc.fit(data).coefficients())


@pytest.mark.parametrize("seed", range(5))
def test_t_mixture_with_frames_and_an_atom_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    weights, dfs = rng.dirichlet(np.ones(3), size=4), rng.uniform(3, 30, (4, 2))
    locations, scales = rng.normal(size=(2, 4, 2)), rng.uniform(0.2, 2, (2, 4, 2))
    components = [(weights[:, [j]], StudentT(locations[j], scales[j], dfs[:, [j]])) for j in range(2)]
    atom = StudentT(np.zeros(2), np.zeros(2), 5.0)
    mixture = StudentTMixture.from_components([*components, (weights[:, [2]], atom)])
    lower, upper = mixture.compute_interval(0.8)
    for frame, column in np.ndindex(4, 2):
        t = stats.t(dfs[frame], locations[:, frame, column], scales[:, frame, column])

        def compute_excess(value, target, t=t, weights=weights[frame]):
            return weights[:2] @ t.cdf(value) + (weights[2] if value > 0 else 0) - target

        expected = [optimize.brentq(compute_excess, -50, 50, (target,), xtol=1e-12) for target in (0.1, 0.9)]
        assert_allclose([lower[frame, column], upper[frame, column]], expected, atol=1e-8)
        assert mixture.sf(0.3)[frame, column] == pytest.approx(-compute_excess(0.3, 1))
