"""Tests scores in response units, checks on large tables, sensitivity sweeps and row exclusion."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayes_core as bc
from bayes_core.inference import plan_model_search
from bayes_core.scenario.edits import model_changes
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests import oracles
from tests.model_selection.test_model_comparison import make_priors

CARS = bc.example("mtcars")


@pytest.mark.parametrize(("response", "score"), [("mpg", -83.5086875), ("log(mpg)", -78.5945791)])
def test_leave_one_out_scores_match_r(response, score):
    posterior = bc.fit(bc.Regression(f"{response} ~ wt", CARS.table))
    assert bc.leave_one_out(posterior)["log_score"].sum() == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize("response", ["y", "log(y)", "sqrt(y)"])
def test_marginal_likelihood_integrates_to_one_over_raw_response(response):
    prior = bc.PseudoObservations({"y": [400]}, d=1, a=30, b=15)

    def compute_density(y):
        data = bc.Regression(f"{response} ~ 1", pd.DataFrame({"y": [y]}))
        log_marginal = bc.fit(data, prior).log_marginal
        assert bc.compare(data.copy_without_rows(), prior).log_marginal([]) == pytest.approx(log_marginal)
        return np.exp(log_marginal)

    values = 400 * np.exp(np.sinh(np.linspace(-8, 8, 161)) / 200)
    assert integrate.simpson([compute_density(y) * y for y in values], x=np.log(values)) == pytest.approx(
        1, abs=2e-3
    )


def test_zero_under_square_root_keeps_scores_on_model_scale():
    table = CARS.table.assign(count=CARS.table["carb"] - 1)
    posterior = bc.fit(bc.Regression("sqrt(count) ~ wt", table))
    pretransformed_fit = bc.fit(bc.Regression("root ~ wt", table.assign(root=table["count"] ** 0.5)))
    assert_allclose(bc.leave_one_out(posterior), bc.leave_one_out(pretransformed_fit))
    assert "scores are of sqrt(count)" in posterior.notes[0]


def test_predictive_check_detects_single_outlier_in_large_table():
    table = oracles.make_random_table(0, 200_000, 2)
    table.loc[123_457, "y"] += 40
    maximum_check = bc.predictive_check(bc.fit(bc.Regression("y ~ .", table))).loc["largest"]
    assert (maximum_check["observed"], maximum_check["share_above"]) == (pytest.approx(table["y"].max()), 0)


@pytest.mark.parametrize("signal", [0, 3])
@pytest.mark.slow
def test_grouped_replicates_match_row_level_simulation(signal):
    rng = np.random.default_rng(signal)
    table = pd.DataFrame({"x": rng.exponential(size=9000), "g": rng.choice(list("abcdef"), 9000)})
    table["y"] = signal * (table["x"] + (table["g"] == "a")) + rng.normal(size=9000)
    posterior = bc.fit(bc.Regression("y ~ x * g", table))
    draws, x = posterior.sample(2000, 5).to_numpy(), posterior.data.build_matrix(np.arange(9000))[0]
    replicates = draws[:, :-1] @ x.T + np.sqrt(draws[:, -1:]) * rng.normal(size=(2000, 9000))
    statistics = replicates.min(1), replicates.max(1), replicates.std(1), stats.skew(replicates, 1)
    expected = np.quantile(statistics, [0.025, 0.975], axis=1).T
    actual = bc.predictive_check(posterior, 2000)[["lower", "upper"]].to_numpy()
    assert (np.abs(actual - expected) < 0.12 * np.diff(expected)).all()


def test_all_interval_tipping_points_are_located():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("x")
    data = bc.Regression("y ~ .", table.assign(y=table @ np.linspace(0.3, 1, 30) + rng.normal(size=300)))
    tipping_points = [
        tipping_point
        for tipping_point in bc.sensitivity(data, None, "g", models=False).findings
        if tipping_point.columns != ("Intercept",)
    ]
    assert len({tipping_point.columns for tipping_point in tipping_points}) > 20
    for tipping_point in tipping_points:
        coefficient_tables = [
            bc.compare(
                data, bc.GPrior(tipping_point.figures["at"] * factor), among=[data.design.term_names]
            ).coefficients()
            for factor in (0.995, 1.005)
        ]
        assert [table.at[tipping_point.columns[0], "lower"] > 0 for table in coefficient_tables] == [
            False,
            True,
        ]


@pytest.mark.parametrize(("method", "max_bound"), [("auto", 0.04), ("gibbs", 0.08)])
@pytest.mark.parametrize("vary", ["g", "weight"])
@pytest.mark.slow
def test_approximate_sensitivity_is_within_error_bound(monkeypatch, vary, method, max_bound):
    table = oracles.make_random_table(0, 50, 17)
    data, prior = bc.Regression("y ~ .", table), make_priors(table)["own"]
    exact = bc.sensitivity(data, prior, vary)
    monkeypatch.setattr("bayes_core.checks.sensitivity._MAX_EXACT_COST", 0)
    approximate = bc.sensitivity(data, prior, vary, method=method)
    assert (exact.bound, 0 < approximate.bound <= max_bound) == (0, True)
    assert_allclose(approximate.inclusion, exact.inclusion, atol=approximate.bound)
    assert approximate.notes == exact.notes


def test_best_model_changes_at_tipping_point():
    data = bc.Regression("y ~ .", oracles.make_random_table(0, 50, 9))
    tipping_points = [
        tipping_point
        for tipping_point in bc.sensitivity(data, None, "g").findings
        if tipping_point.kind == "best model tips"
    ]
    assert tipping_points
    for tipping_point in tipping_points:
        best_models = [
            bc.compare(data, bc.GPrior(tipping_point.figures["at"] * factor)).best
            for factor in (0.995, 1.005)
        ]
        assert best_models == [tipping_point.figures["before"], tipping_point.figures["after"]]


def test_few_terms_with_many_levels_are_enumerated():
    table = oracles.make_random_table(0, 1200, 2).assign(site=np.arange(1200) % 400)
    assert not plan_model_search(bc.Regression("y ~ x0 + x1 + C(site)", table)).is_sampling_faster(1)


CSV_BYTES = b"Trial\n\nplot,x,y\nA,1,1.2\nB,2,\nC,3,2.9\nD,4,14\nE,5,5.1\nF,6,5.8\n"


def test_row_exclusion_by_line_number_applies_only_to_same_file():
    scenario = bc.Scenario(source=bc.Source.read(CSV_BYTES, "a.csv"), formula="y ~ x", left_out=[7])
    expected = bc.fit(bc.Regression("y ~ x", scenario.table.drop(3))).coefficients()
    assert scenario.get_row_labels(scenario.data.left_out) == {7: "D (line 7)"}
    assert scenario.data.describe_rows().startswith(
        "4 rows used; 1 left out by choice; 1 left out for missing"
    )
    for equivalent in (
        scenario,
        bc.load_scenario(serialize_scenario(scenario)),
        model_changes.with_file(bc.from_link(bc.to_link(scenario)), CSV_BYTES, "copy.csv")[0],
    ):
        assert equivalent.fit().coefficients().equals(expected)
    assert bc.load_scenario(serialize_scenario(scenario, include_responses=False)).data.left_out == (3,)
    assert model_changes.with_options(scenario, bc.ReadingOptions(drop=[4]))[0].data.left_out == (2,)
    edited, notes = model_changes.with_file(scenario, CSV_BYTES.replace(b"Trial\n\n", b""), "a.csv")
    assert (edited.data.n, "all rows count" in str(notes[0])) == (5, True)
