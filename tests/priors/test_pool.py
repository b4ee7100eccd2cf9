"""Tests linear pools against reference values and the multivariate t density of y."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayes_core as bc
from tests import oracles

CARS = bc.example("mtcars").table
DATA = bc.Regression("mpg ~ wt", CARS)
PRIOR_A = bc.PseudoObservations({"wt": [2, 4.5], "mpg": [28, 14]}, d=0.5, a=5, b=45)
PRIOR_B = bc.PseudoObservations({"wt": [2, 4.5], "mpg": [22, 19]}, d=0.25, a=2, b=32)
INTERVAL_COLUMNS = ["estimate", "lower", "upper"]
ROBUST_POOL = bc.Pool({"A": PRIOR_A, "B": PRIOR_B}, {"B": 500, "A": 1}, robust=0.1)


def test_two_expert_pool_matches_r():
    pool = bc.Pool({"A": PRIOR_A, "B": PRIOR_B})
    posterior = bc.fit(DATA, pool)
    assert_allclose(posterior.weights[["A", "B"]], [0.9986704, 0.0013296], atol=1e-7)
    assert_allclose(
        posterior.coefficients().loc["wt", INTERVAL_COLUMNS], [-5.3837121, -6.3881850, -4.3742674], atol=1e-7
    )
    assert_allclose(posterior.log_marginal, np.logaddexp(-82.9769637, -89.5984798) - np.log(2))
    assert_allclose(bc.compare(DATA, pool).top(1)["log_bayes_factor"], 21.7038980)


def test_robust_component_dominates_conflicting_prior():
    posterior = bc.fit(DATA, bc.Pool({"B": PRIOR_B}, robust=0.2))
    assert_allclose(posterior.weights, [0.3827786, 0.6172214], atol=1e-7)
    assert_allclose(
        posterior.coefficients().loc["wt", INTERVAL_COLUMNS], [-4.7975902, -6.2208568, -3.2261485], atol=1e-7
    )
    assert_allclose(bc.fit(DATA, bc.Pool({"B": PRIOR_B}, robust=1)).log_marginal, -87.7344144)
    shifted_prior = bc.PseudoObservations({"wt": [2, 4.5], "mpg": [122, 119]}, d=0.25, a=2, b=32)
    slope = bc.fit(DATA, bc.Pool({"B": shifted_prior}, robust=0.2)).coefficients().loc["wt", INTERVAL_COLUMNS]
    assert_allclose(slope, [-5.3438874, -6.5447029, -4.1428119], atol=1e-7)


def test_single_component_pool_equals_its_prior():
    single, pooled = bc.fit(DATA, PRIOR_A), bc.fit(DATA, bc.Pool({"A": PRIOR_A, "B": PRIOR_B}, [1, 0]))
    for summary in ("coefficients", "variance", "precision", "sigma"):
        assert_allclose(getattr(pooled, summary)(0.9), getattr(single, summary)(0.9), rtol=1e-5)
    assert_allclose(pooled.predict(CARS), single.predict(CARS))
    assert_allclose(bc.leave_one_out(pooled), bc.leave_one_out(single))


@pytest.mark.parametrize(
    "distribution", [bc.fit(DATA, ROBUST_POOL), bc.prior_alone(DATA, ROBUST_POOL)], ids=["after", "before"]
)
def test_summaries_match_monte_carlo_draws(distribution):
    draws = distribution.sample(400_000, seed=1)
    slope, variance = distribution.coefficients(0.8).loc["wt"], distribution.variance(0.8)
    probabilities = [
        draws["wt"].between(slope["lower"], slope["upper"]).mean(),
        (draws["wt"] < slope["lower"]).mean(),
    ]
    probabilities += [
        draws["sigma2"].between(variance[f"{prefix}lower"], variance[f"{prefix}upper"]).mean()
        for prefix in ("", "hpd_")
    ]
    assert_allclose(
        [*probabilities, (draws["wt"] > -4).mean()],
        [0.8, 0.1, 0.8, 0.8, distribution.p_above(-4)["wt"]],
        atol=0.003,
    )
    sorted_draws = np.sort(draws["sigma2"])
    assert_allclose(
        variance["hpd_upper"] - variance["hpd_lower"],
        (sorted_draws[320_000:] - sorted_draws[:80_000]).min(),
        0.01,
    )


def test_leave_one_out_matches_refitting():
    pool = bc.Pool({"A": PRIOR_A, "B": PRIOR_B}, [1, 500])
    loo = bc.leave_one_out(bc.fit(DATA, pool))
    scores = [
        bc.fit(bc.Regression("mpg ~ wt", CARS, left_out=[i]), pool).score(CARS[i : i + 1]) for i in range(32)
    ]
    assert_allclose(loo["log_score"], [score["log_score"] for score in scores])
    assert_allclose(
        bc.goodness(bc.fit(DATA, pool))["rmse"], np.mean([score["rmse"] ** 2 for score in scores]) ** 0.5
    )


@pytest.mark.parametrize("seed", range(3))
def test_model_comparison_mixes_marginal_likelihoods_of_experts(seed):
    table, weights = oracles.make_random_table(seed, 12, 3), np.array([0.3, 0.7])
    priors = [
        bc.PseudoObservations(oracles.make_random_table(seed + i, 5, 3), 9, a, a)
        for i, a in ((10, 1), (20, 2.25))
    ]
    references = [oracles.compare_by_brute_force(table, prior, model_prior="uniform") for prior in priors]
    log_joint = np.log(weights)[:, None] + [
        list(reference.log_marginals.values()) for reference in references
    ]
    comparison = bc.compare(
        bc.Regression("y ~ .", table),
        bc.Pool(dict(zip("AB", priors, strict=True)), weights),
        model_prior="uniform",
    )
    expected = dict(
        zip(references[0].log_marginals, special.softmax(special.logsumexp(log_joint, axis=0)), strict=True)
    )
    assert dict(comparison.rank_models(8)) == pytest.approx(expected)
    assert_allclose(comparison.log_marginal([]), special.logsumexp(log_joint[:, 0]))

    posterior_weights = special.softmax(special.logsumexp(log_joint, axis=1))
    intercept = comparison.coefficients(0.9).loc["Intercept"]
    assert_allclose(
        comparison.inclusion, posterior_weights @ [reference.inclusion for reference in references]
    )
    assert_allclose(
        posterior_weights
        @ [reference.compute_cdf_limits(np.eye(4)[0], intercept["lower"])[0] for reference in references],
        0.05,
    )
    mean, sd = np.array([reference.compute_moments()[0] for reference in references]).T
    assert_allclose(
        [intercept["estimate"], intercept["sd"] ** 2],
        [posterior_weights @ mean, posterior_weights @ (sd**2 + (mean - posterior_weights @ mean) ** 2)],
    )


@pytest.mark.slow
def test_sampler_matches_enumeration_under_pool():
    table = oracles.make_random_table(4, 40, 9)
    data = bc.Regression("y ~ .", table)
    pool = bc.Pool(
        {
            name: bc.PseudoObservations(oracles.make_random_table(i, 12, 9), 4, 1, 1)
            for i, name in enumerate("AB")
        },
        robust=0.01,
    )
    assert_allclose(
        bc.compare(data, pool, method="gibbs").inclusion, bc.compare(data, pool).inclusion, atol=0.04
    )


def test_robust_component_is_proper_with_fewer_rows_than_coefficients():
    data = bc.Regression("mpg ~ wt", CARS[:1])
    x, cases = np.array([[1, CARS["wt"][0]]]), np.array([[1, 2], [1, 4.5]])
    location, precision = x @ np.linalg.solve(cases, [28, 14]), x.T @ x + cases.T @ cases / 0.5
    scales = [3 * np.sqrt(1 + g * x @ np.linalg.solve(precision, x.T)).item() for g in (1, 1e2, 1e4, 1e6)]
    expected = np.log(stats.t.pdf(CARS["mpg"][0], 1, location, scales).mean())
    assert_allclose(bc.fit(data, bc.Pool({"A": PRIOR_A}, robust=1)).log_marginal, expected)


def test_sensitivity_finds_tipping_point_of_robust_weight():
    tight_prior, question = PRIOR_B.replace(d=0.02, a=20, b=320), bc.Question(coefficient="wt", threshold=-4)
    (tipping_point,) = bc.sensitivity(DATA, tight_prior, "robust", question=question, models=False).findings
    slope = (
        bc.fit(DATA, bc.Pool({"B": tight_prior}, robust=tipping_point.figures["at"])).coefficients().loc["wt"]
    )
    assert_allclose(slope["upper"], -4, atol=0.002)


def test_checks_attribute_findings_to_expert():
    misscaled_prior = bc.PseudoObservations({"wt": [2, 4500], "mpg": [28, 14]}, d=0.5, a=5, b=45)
    pool = bc.Pool({"A": PRIOR_A, "B": misscaled_prior})
    check = bc.check(DATA, pool)
    assert {finding.expert for finding in check.findings} == {"B"}
    assert check.notes[0].startswith("B: Guess 2 has wt far outside")
    assert check.guesses.loc["A"].to_numpy().tolist() == bc.check(DATA, PRIOR_A).guesses.to_numpy().tolist()
    assert_allclose(
        bc.guess_influence(bc.fit(DATA, pool)).loc["A", "share"],
        bc.guess_influence(bc.fit(DATA, PRIOR_A))["share"],
    )
    assert bc.predictive_check(bc.fit(DATA, ROBUST_POOL))["share_above"].between(0.001, 0.999).all()


@pytest.mark.parametrize(
    ("make_pool", "message"),
    [
        (lambda: bc.Pool([PRIOR_A, PRIOR_B]), "dict of 1 to"),
        (lambda: bc.Pool({"A": PRIOR_A, "g": bc.GPrior()}), "'g' must be PseudoObservations"),
        (lambda: bc.Pool({"A": ROBUST_POOL}), "must be PseudoObservations"),
        (lambda: bc.Pool({"A": PRIOR_A.replace(a=0, b=0)}), "'A' lacks a and b"),
        (lambda: bc.Pool({"A": PRIOR_A, "B": PRIOR_B}, [1]), "one weight for each of 'A' and 'B'"),
        (lambda: bc.Pool({"A": PRIOR_A, "B": PRIOR_B}, [1, -1]), "none negative"),
        (lambda: bc.Pool({"A": PRIOR_A}, {"B": 1}), "those of 'A'"),
        (lambda: bc.Pool({"A": PRIOR_A}, robust=1.5), "from 0 to 1"),
        (
            lambda: bc.Pool({"A": bc.PseudoObservations({"wt": [2], "mpg": [28]}, a=1, b=9)}),
            "'A' lacks guesses",
        ),
    ],
)
def test_invalid_pools_raise_input_error(make_pool, message):
    with pytest.raises(bc.InputError, match=message):
        bc.fit(DATA, make_pool())
