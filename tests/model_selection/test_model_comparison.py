"""Tests model enumeration, sampling and averaging against brute-force comparison."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.model_selection import model_counts
from bayes_core.model_selection.search import enumeration_tree
from tests import oracles


def make_priors(table):
    """Return one prior of each kind by name, with pseudo-observations for the columns of `table`."""
    cases = oracles.make_random_table(77, table.shape[1] + 2, table.shape[1] - 1).set_axis(
        table.columns, axis=1
    )
    subjective_prior = bc.PseudoObservations(cases, np.linspace(0.5, 6, len(cases)), 1.5, 2)
    return {
        "own": subjective_prior,
        "own without noise": subjective_prior.replace(a=0, b=0),
        "g": bc.GPrior(),
        "g = 3": bc.GPrior(3),
        "zellner-siow": bc.ZellnerSiow(),
        "hyper-g": bc.HyperG(),
        "hoff": bc.HoffPrior(),
        "hoff, fixed": bc.HoffPrior(9, 3, 0.7),
    }


PRIOR_KINDS = list(make_priors(oracles.make_random_table(0)))


def assert_matches_oracle(comparison, oracle, rtol=1e-6):
    assert comparison.model_count == oracle.model_count
    assert_allclose(comparison.inclusion, oracle.inclusion, atol=rtol)
    assert_allclose(comparison.prior_inclusion, oracle.prior_inclusion, atol=1e-12)
    for terms, probability in comparison.rank_models(5):
        assert probability == pytest.approx(oracle.probabilities[terms], abs=rtol)
    assert comparison.rank_models(1)[0][1] == pytest.approx(max(oracle.probabilities.values()), abs=rtol)
    expected = oracle.compute_moments()
    assert (
        np.abs(comparison.moments() - expected) <= 10 * rtol * expected[:, 1:] + 1e-13 * np.abs(expected)
    ).all(axis=None)


@pytest.fixture(params=["few models", "many models"])
def enumeration_path(request, monkeypatch):
    """Run a test with default limits, then with limits that force the code path for large model spaces.

    That path uses split batches, rotations and the backward traversal.
    """
    if request.param == "many models":
        monkeypatch.setattr(enumeration_tree, "_MAX_BATCH_VALUES", 24)
        monkeypatch.setattr(enumeration_tree, "_MAX_LAPACK_NODES", 0)
        monkeypatch.setattr("bayes_core.model_selection.search_plan._TOP_MODEL_COUNT", 5)


@pytest.mark.usefixtures("enumeration_path")
@pytest.mark.parametrize("kind", PRIOR_KINDS)
@pytest.mark.parametrize("model_prior", ["beta-binomial", "uniform", 0.2])
def test_every_prior_matches_brute_force(kind, model_prior):
    table = oracles.make_random_table(len(kind), 30, 5)
    prior = make_priors(table)[kind]
    comparison = bc.compare(bc.Regression("y ~ .", table), prior, model_prior=model_prior)
    oracle = oracles.compare_by_brute_force(table, prior, model_prior=model_prior)
    assert_matches_oracle(comparison, oracle)
    for terms, _, log_factor in comparison.top(20).itertuples(index=False):
        assert log_factor == pytest.approx(oracle.log_marginals[terms] - oracle.log_marginals[()], abs=1e-6)
    sizes = [
        sum(probability for terms, probability in oracle.probabilities.items() if len(terms) == size)
        for size in range(6)
    ]
    assert_allclose(comparison.sizes()["posterior"], sizes, atol=1e-6)
    bayes_factors = [
        p / (1 - p) / (q / (1 - q)) for p, q in zip(oracle.inclusion, oracle.prior_inclusion, strict=True)
    ]
    assert_allclose(comparison.inclusion_bayes_factor, bayes_factors, rtol=1e-4)


@pytest.mark.parametrize("kind", PRIOR_KINDS)
def test_model_averaged_intervals_have_nominal_mass(kind):
    table = oracles.make_random_table(11, 30, 4)
    prior = make_priors(table)[kind]
    comparison = bc.compare(bc.Regression("y ~ .", table), prior)
    oracle = oracles.compare_by_brute_force(table, prior)
    coefficients = comparison.coefficients(0.9)
    assert (coefficients["tail_error"] == 0).all()
    for contrast, bounds in zip(np.eye(5), coefficients[["lower", "upper"]].to_numpy(), strict=True):
        for bound, target in zip(bounds, (0.05, 0.95), strict=True):
            without_atom, with_atom = oracle.compute_cdf_limits(contrast, bound)
            assert without_atom - 1e-6 <= target <= with_atom + 1e-6
    case, predicted = oracles.build_design_matrix(table)[0], comparison.predict(table.head(1), 0.9).iloc[0]
    assert oracle.compute_cdf_limits(case, predicted["lower"])[0] == pytest.approx(0.05, abs=1e-6)
    assert oracle.compute_cdf_limits(case, predicted["new_upper"], True)[0] == pytest.approx(0.95, abs=1e-6)
    assert comparison.exceedance(table.head(1), 2)["new"].item() == pytest.approx(
        1 - oracle.compute_cdf_limits(case, 2, True)[0], abs=1e-6
    )


@pytest.mark.slow
def test_sampled_intervals_are_within_reported_tail_error():
    table = oracles.make_random_table(2, 25, 12)
    coefficients = bc.compare(
        bc.Regression("y ~ .", table), bc.GPrior(2), model_prior="uniform"
    ).coefficients()
    oracle = oracles.compare_by_brute_force(table, bc.GPrior(2), model_prior="uniform")
    assert 0 < coefficients["tail_error"].max() < 0.002
    assert_allclose(coefficients[["estimate", "sd"]], oracle.compute_moments(), rtol=1e-8)
    for contrast, (lower, error) in zip(
        np.eye(13), coefficients[["lower", "tail_error"]].to_numpy(), strict=True
    ):
        without_atom, with_atom = oracle.compute_cdf_limits(contrast, lower)
        assert without_atom - 4 * error - 1e-4 <= 0.025 <= with_atom + 4 * error + 1e-4


def make_structured_problem():
    """Return a problem with a categorical, interactions and a square, and its explicit design matrix."""

    def make_rows(seed, row_count):
        table = oracles.make_random_table(seed, row_count, 2)
        table["g"] = np.resize(list("pqr"), row_count)
        table["y"] += (table["g"] == "q") * table["x0"] * 0.5
        q, r, a, b = table["g"] == "q", table["g"] == "r", table["x0"], table["x1"]
        return table, np.column_stack([np.ones(row_count), q, r, a, b, b**2, q * a, r * a, a * b])

    terms = {"g": [1, 2], "x0": [3], "x1": [4], "x1^2": [5], "g:x0": [6, 7], "x0:x1": [8]}
    prerequisites = {"x1^2": {"x1"}, "g:x0": {"g", "x0"}, "x0:x1": {"x0", "x1"}}
    (table, x), (cases, guess_x) = make_rows(1, 45), make_rows(2, 14)
    data = bc.Regression("y ~ g * x0 + x1 + x1^2 + x0:x1", table)
    return (
        data,
        x,
        table["y"].to_numpy(),
        terms,
        prerequisites,
        bc.PseudoObservations(cases, 3, 1, 1),
        guess_x,
    )


RESTRICTIONS = [
    ("g", {}),
    ("g", {"heredity": False}),
    ("zellner-siow", {"always": ["x1"]}),
    ("hyper-g", {"always": ["x0:x1"], "model_prior": 0.3}),
    ("own", {}),
    ("own", {"free_intercept": True, "heredity": False}),
    ("hoff", {"free_intercept": True, "always": ["g"]}),
]


def make_restricted_problem(kind, options):
    data, x, y, terms, prerequisites, subjective_prior, guess_x = make_structured_problem()
    prior = subjective_prior if kind == "own" else make_priors(oracles.make_random_table(0))[kind]
    has_free_intercept, heredity = options.get("free_intercept", False), options.get("heredity", True)
    always = {
        required_term
        for term in options.get("always", ())
        for required_term in {term, *prerequisites.get(term, ())}
    }
    oracle = oracles.BruteForceComparison(
        x,
        y,
        {"Intercept": [0]} | terms if has_free_intercept else terms,
        prior,
        options.get("model_prior", "beta-binomial"),
        () if has_free_intercept else (0,),
        always,
        (lambda model: all(prerequisites.get(term, set()) <= set(model) for term in model))
        if heredity
        else None,
        guess_x,
    )
    return data, prior, oracle


@pytest.mark.usefixtures("enumeration_path")
@pytest.mark.parametrize(("kind", "options"), RESTRICTIONS)
def test_constrained_enumeration_matches_brute_force(kind, options):
    data, prior, oracle = make_restricted_problem(kind, options)
    assert_matches_oracle(bc.compare(data, prior, **options), oracle)


def assert_sample_matches_oracle(comparison, oracle):
    errors = np.abs(comparison.inclusion - oracle.inclusion)
    assert (errors <= 4.5 * comparison.inclusion_error + 1e-9).all()
    assert comparison.inclusion_error.max() <= 0.01
    for terms, probability in comparison.rank_models(50):
        assert probability == pytest.approx(oracle.probabilities[terms], abs=0.02)
    expected = oracle.compute_moments()
    assert (np.abs(comparison.moments()["estimate"] - expected[:, 0]) <= 0.15 * expected[:, 1] + 1e-12).all()


@pytest.mark.parametrize(("kind", "options"), RESTRICTIONS)
@pytest.mark.slow
def test_sampler_respects_model_constraints(kind, options):
    data, prior, oracle = make_restricted_problem(kind, options)
    assert_sample_matches_oracle(bc.compare(data, prior, method="gibbs", **options), oracle)


@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_explicit_model_list_matches_brute_force(method):
    data, x, y, terms, *_ = make_structured_problem()
    among = [(), ("x0",), ("g", "x0", "g:x0"), ("x0:x1",)]
    oracle = oracles.BruteForceComparison(x, y, terms, bc.GPrior(), is_allowed=among.__contains__)
    assert_matches_oracle(bc.compare(data, among=[*among, ["x1:x0"]], method=method), oracle)


@pytest.mark.usefixtures("enumeration_path")
@pytest.mark.parametrize("prior", [bc.GPrior(), bc.ZellnerSiow()])
def test_comparison_without_intercept_matches_brute_force(prior):
    table = oracles.make_random_table(3, 20, 3)
    terms = {f"x{j}": [j] for j in range(3)}
    oracle = oracles.BruteForceComparison(
        table.to_numpy()[:, :3], table["y"].to_numpy(), terms, prior, fixed_columns=()
    )
    assert_matches_oracle(bc.compare(bc.Regression("y ~ . - 1", table), prior), oracle)


def make_ill_conditioned_tables():
    table, errors = oracles.make_random_table(8, 40, 5), np.random.default_rng(0).normal(size=50_000)
    strong_signal = table.assign(y=table["y"] + 3 * table["x0"])
    large = oracles.make_random_table(9, 50_000, 5)
    large["y"] = 3 * large["x0"] - large["x2"] + 1e-7 * errors + 1e-9 * large["x4"]
    return {
        "duplicate": strong_signal.assign(x3=strong_signal["x0"]),
        "near duplicate": strong_signal.assign(x3=strong_signal["x0"] + 1e-7 * errors[:40]),
        "sum of two": strong_signal.assign(x3=strong_signal["x0"] + strong_signal["x1"]),
        "constant": table.assign(x2=0.3),
        "more columns than rows": oracles.make_random_table(8, 6, 8),
        "R² near 1": large,
    }


@pytest.mark.usefixtures("enumeration_path")
@pytest.mark.parametrize("table_name", make_ill_conditioned_tables())
@pytest.mark.parametrize("prior", [bc.GPrior(), bc.ZellnerSiow(), bc.HyperG()], ids=repr)
@pytest.mark.slow
def test_enumeration_matches_brute_force_on_ill_conditioned_data(table_name, prior):
    table = make_ill_conditioned_tables()[table_name]
    comparison = bc.compare(bc.Regression("y ~ .", table), prior)
    oracle = oracles.compare_by_brute_force(table, prior)
    assert_matches_oracle(comparison, oracle, rtol=1e-4)
    assert np.isfinite(comparison.terms()).all(axis=None)
    assert np.isfinite(comparison.coefficients()).all(axis=None)
    assert (f"{oracle.unidentified_count} models cannot be identified" in "".join(comparison.notes)) == bool(
        oracle.unidentified_count
    )


@pytest.mark.parametrize("table_name", make_ill_conditioned_tables())
@pytest.mark.parametrize("prior", [bc.GPrior(), bc.ZellnerSiow()], ids=repr)
@pytest.mark.slow
def test_sampler_matches_brute_force_on_ill_conditioned_data(table_name, prior):
    table = make_ill_conditioned_tables()[table_name]
    assert_sample_matches_oracle(
        bc.compare(bc.Regression("y ~ .", table), prior, method="gibbs"),
        oracles.compare_by_brute_force(table, prior),
    )


@pytest.mark.parametrize("kind", ["own", "g", "zellner-siow", "hyper-g", "hoff"])
def test_comparison_is_invariant_to_units(kind):
    table = oracles.make_random_table(4, 30, 4)
    scale_factors, prior = np.array([1e-9, 1e12, 3, 1e-4, 1e7]), make_priors(table)[kind]
    rescaled_prior = (
        bc.PseudoObservations(prior.cases * scale_factors, prior.d, prior.a, prior.b * 1e14)
        if kind == "own"
        else prior
    )
    before = bc.compare(bc.Regression("y ~ .", table), prior)
    after = bc.compare(bc.Regression("y ~ .", table * scale_factors), rescaled_prior)
    assert_allclose(after.inclusion, before.inclusion, rtol=1e-8)
    assert_allclose(
        after.coefficients().iloc[:, :4].div(1e7 / np.append(1, scale_factors[:4]), axis=0),
        before.coefficients().iloc[:, :4],
        rtol=1e-6,
    )


@pytest.mark.parametrize("method", ["enumerate", "gibbs"])
def test_perfect_fit_is_finite_or_rejected_depending_on_prior(method):
    table = oracles.make_random_table(1, 20, 3).assign(y=lambda rows: 1 + 2 * rows["x1"])
    data = bc.Regression("y ~ .", table)
    best = bc.compare(data, method=method).top(1).iloc[0]
    assert (best["terms"], best["log_bayes_factor"]) == (("x1",), pytest.approx(9 * np.log(21)))
    assert np.isfinite(bc.compare(data, make_priors(table)["own"], method=method).inclusion).all()
    for prior in (bc.ZellnerSiow(), bc.HyperG(), bc.HoffPrior()):
        with pytest.raises(bc.InputError, match="perfect fit"):
            bc.compare(data, prior, method=method)


@pytest.mark.slow
def test_monte_carlo_errors_have_nominal_coverage():
    data = bc.example("crime").data
    exact = bc.compare(data).inclusion
    runs = [bc.compare(data, method="gibbs", seed=seed) for seed in range(36)]
    z_scores = np.array([(run.inclusion - exact) / run.inclusion_error for run in runs])
    assert 0.9 < (np.abs(z_scores) < 2).mean() < 1
    assert runs[0].inclusion.equals(bc.compare(data, method="gibbs", seed=0).inclusion)
    assert not runs[0].inclusion.equals(runs[1].inclusion)


@pytest.mark.slow
def test_sampler_is_default_at_limit_of_300_terms():
    table = oracles.make_random_table(0, 400, 300).assign(
        y=lambda rows: rows["x7"] - rows["x200"] + np.random.default_rng(5).normal(size=400)
    )
    comparison = bc.compare(bc.Regression("y ~ .", table))
    assert (comparison.method, comparison.median_model) == ("gibbs", ("x7", "x200"))
    with pytest.raises(bc.InputError, match="limit of 300"):
        bc.compare(bc.Regression("y ~ . + x0^2", table))


def test_unconverged_sampler_raises_not_converged_error():
    with pytest.raises(bc.NotConvergedError, match="did not converge"):
        bc.compare(bc.example("diabetes64").data, heredity=False, tolerance=0.001, most_steps=20_000)


def test_estimated_model_counts_approximate_exact_counts(monkeypatch):
    data = bc.Regression("y ~ .*.", oracles.make_random_table(0, 200, 12))
    exact = bc.compare(data, method="gibbs", tolerance=0.05)
    assert exact.model_count == pytest.approx(
        sum(
            2.0 ** (len(main_effects) * (len(main_effects) - 1) // 2)
            for size in range(13)
            for main_effects in itertools.combinations(range(12), size)
        )
    )
    monkeypatch.setattr(model_counts, "_MAX_CONFIGURATIONS", 2048)
    approximate = bc.compare(data, method="gibbs", tolerance=0.05)
    assert_allclose(approximate.sizes()["prior"], exact.sizes()["prior"])
    assert_allclose(approximate.prior_inclusion, exact.prior_inclusion, atol=0.05)
    assert "estimates" in approximate.notes[-1]


def test_progress_callback_can_cancel_enumeration():
    def raise_interrupt(fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bc.compare(
            bc.Regression("y ~ .", oracles.make_random_table(0, 60, 34)),
            method="enumerate",
            progress=raise_interrupt,
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"prior": bc.PseudoObservations(pd.DataFrame({"x0": [1], "x1": [1], "y": [1]}))},
            "fix only 1 of the 3",
        ),
        ({"prior": "g"}, "The prior must be"),
        ({"free_intercept": True}, "keep the intercept"),
        ({"always": ["x9"]}, "no term 'x9'"),
        ({"among": []}, "List from 1"),
        ({"model_prior": 1.5}, "between 0 and 1"),
        ({"method": "mcmc"}, "method must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_invalid_compare_arguments_raise_input_error(arguments, message):
    with pytest.raises(bc.InputError, match=message):
        bc.compare(bc.Regression("y ~ .", oracles.make_random_table(0, 20, 2)), **arguments)
