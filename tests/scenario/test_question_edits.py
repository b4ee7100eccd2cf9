"""Tests of questions, slope guesses, row filters and reference fits under edits and serialization."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.interactive.partial_residual_plot import PartialResidualPlot
from bayes_core.interactive.scenario_batch import ScenarioBatch
from bayes_core.scenario.edits import model_changes, prior_archive, prior_edits, row_edits
from bayes_core.scenario.storage.serialization import serialize_scenario

CARS = bc.example("mtcars").table.assign(gearbox=lambda cars: cars["am"].map({0: "auto", 1: "manual"}))
SLOPE = bc.Guess(case={"wt": 4}, baseline={"wt": 3}, value=-3, d=0.25)
QUESTION = bc.Question(case={"gearbox": "manual"}, baseline={"gearbox": "auto"}, threshold=1.5)


def to_csv(table):
    return table.to_csv(index=False).encode()


STUDY = (
    bc.Scenario(
        source=bc.Source.read(to_csv(CARS), "cars.csv"),
        formula="mpg ~ scale(wt) + gearbox",
        weights="cyl",
        filters=[bc.Filter(column="hp", high=300), bc.Filter(column="gearbox", without=["other"])],
        guesses=[bc.Guess(case={"wt": 3, "gearbox": "auto"}, value=22, d=0.5), SLOPE],
        a=5,
        b=45,
        questions=[bc.Question(coefficient="gearbox[manual]"), bc.Question(coefficient="scale(wt)")],
        left_out=[3],
    )
    .with_pin()
    .with_question(QUESTION)
    .replace(
        formula="mpg ~ scale(wt) + gearbox + offset(qsec / 10)", left_out=[], informative=False, weak=True
    )
)


def evaluate_questions(scenario):
    fits = scenario.fit(), scenario.as_pinned().fit()
    return [posterior.answers(scenario.questions)[["estimate", "probability"]] for posterior in fits]


def test_analysis_settings_round_trip_through_file_and_link():
    with_test_rows = STUDY.replace(test_rows=bc.Source.of(CARS[:5], "test"))
    loaded = bc.load_scenario(serialize_scenario(with_test_rows))
    assert (loaded, len(loaded.test_table)) == (with_test_rows, 5)
    assert (
        model_changes.with_file(bc.from_link(bc.to_link(with_test_rows)), to_csv(CARS), "cars.csv")[0]
        == STUDY
    )


def test_reference_fit_keeps_separate_prior_and_rows():
    data = bc.Regression(STUDY.pinned.formula, CARS.drop(1).query("hp <= 300"), weights="cyl")
    cases = {"wt": [3, 4], "gearbox": ["auto", None], "mpg": [22, -3]}
    prior = bc.PseudoObservations(cases, [0.5, 0.25], 5, 45, baselines=[None, {"wt": 3}])
    assert_allclose(STUDY.as_pinned().fit().coefficients(), bc.fit(data, prior).coefficients())
    swapped = model_changes.swap_reference_fit(STUDY)[0]
    assert_allclose(evaluate_questions(swapped), evaluate_questions(STUDY)[::-1])
    assert model_changes.swap_reference_fit(swapped)[0] == STUDY


def test_analysis_settings_follow_renamed_columns_and_levels():
    renamed_table = CARS.assign(gearbox=CARS["gearbox"].str.title()).rename(columns=str.upper)
    before = STUDY.replace(pinned=STUDY.pinned.replace(left_out=()))
    after = model_changes.with_file(before, to_csv(renamed_table), "cars.csv")[0]
    assert (after.weights, after.questions[0].coefficient) == ("CYL", "GEARBOX[Manual]")
    assert_allclose(evaluate_questions(after), evaluate_questions(before))


def test_inapplicable_filter_is_archived_and_formula_is_preserved():
    after, notes = model_changes.with_file(STUDY, to_csv(CARS.drop(columns=["hp", "cyl"])), "cars.csv")
    assert (after.formula, after.weights, after.data.n) == (STUDY.formula, None, 32)
    assert "set aside: hp up to 300. The rows are no longer weighted by 'cyl'" in " ".join(map(str, notes))
    assert [row_filter.column for row_filter in after.set_aside_filters] == ["hp"]
    assert model_changes.with_formula(STUDY, "hp ~ wt")[0].row_columns == ["cyl", "gearbox"]


def test_filtering_out_reference_level_drops_explicit_reference():
    scenario = STUDY.replace(formula='mpg ~ C(gear, ref="5")')
    after, notes = row_edits.with_weights_and_filters(scenario, None, [bc.Filter(column="gear", without=[5])])
    assert (after.data.design.names, [note.kind for note in notes]) == (
        ["Intercept", "gear[4]"],
        ["reference dropped"],
    )


def test_difference_guess_is_not_reinterpreted_as_ratio():
    untransformed = STUDY.as_pinned().with_guess(1, value=1.2)
    log_scenario, notes = model_changes.with_formula(untransformed, "log(mpg) ~ wt + gearbox")
    assert "stated otherwise" in [note.kind for note in notes]
    assert (
        log_scenario.used_indices,
        log_scenario.fit().answers([log_scenario.question])["threshold"].item(),
    ) == ((0,), 1)
    assert untransformed.replace(formula="log(mpg) ~ wt + gearbox").used_indices == (0,)
    restored = model_changes.with_formula(log_scenario, untransformed.formula)[0]
    assert (restored.guesses, restored.questions, restored.used_indices) == (
        untransformed.guesses,
        untransformed.questions,
        (0, 1),
    )

    restated = prior_edits.with_value(log_scenario, 1, 0.8)
    assert_allclose(restated.fit().prior_mean["wt"], np.log(0.8))
    used = {
        response: model_changes.with_formula(restated, f"{response} ~ wt")[0].used_indices
        for response in ("log2(mpg)", "log1p(mpg)", "sqrt(mpg)")
    }
    assert used == {"log2(mpg)": (0, 1), "log1p(mpg)": (0,), "sqrt(mpg)": (0,)}


def test_slope_guess_requires_only_predictors_in_its_contrast():
    scenario = STUDY.as_pinned()
    assert model_changes.with_formula(scenario, "mpg ~ wt + hp")[0].used_indices == (1,)
    assert model_changes.with_formula(scenario, "mpg ~ wt * hp")[0].unfinished == {0: "hp", 1: "hp"}
    assert "differs from its case" in model_changes.with_formula(scenario, "mpg ~ gearbox")[0].unfinished[1]


def test_slope_guess_interval_applies_to_difference():
    scenario = bc.interview.with_answer(STUDY.as_pinned(), 1, low=-5, high=-1)
    implied = bc.prior_alone(scenario.data, scenario.prior)
    assert_allclose(implied.difference({"wt": [4]}, {"wt": [3]}, 0.9)[["lower", "upper"]], [[-5, -1]])
    assert scenario.replace(guesses=[SLOPE]).reference_mean is None


def test_weak_prior_uses_g_prior_for_models_and_needs_visible_responses():
    assert (STUDY.prior, STUDY.coefficient_prior) == (bc.weak_prior(STUDY.data), bc.GPrior())
    assert STUDY.replace(hide_responses=True).prior is None


def test_redacted_file_keeps_filtered_rows_and_omits_filter_columns():
    file = serialize_scenario(STUDY.replace(test_rows=bc.Source.of(CARS)), include_responses=False)
    opened = bc.load_scenario(file)
    assert (set(opened.table), opened.test_rows) == ({"mpg", "wt", "gearbox", "qsec"}, None)
    assert opened.data.row_indices.tolist() == STUDY.data.row_indices.tolist()
    revealed = model_changes.with_file(opened, to_csv(CARS), "cars.csv")[0].replace(hide_responses=False)
    assert_allclose(evaluate_questions(revealed), evaluate_questions(STUDY))


def test_questions_are_archived_and_restored_with_their_response():
    other = model_changes.with_formula(STUDY.replace(guesses=(), a=0, b=0), "drat ~ wt")[0]
    assert other.questions == ()
    assert model_changes.with_formula(other, STUDY.formula)[0].questions == STUDY.questions
    assert prior_archive.has_user_input(
        bc.example("births").with_question(bc.Question(coefficient="weeks")), "births"
    )


@pytest.mark.parametrize(("response", "value"), [("mpg", -3), ("log10(mpg)", 0.8)])
def test_slope_guess_starts_on_least_squares_line_and_is_draggable(response, value):
    guesses = [SLOPE.replace(value=value), bc.Guess(case={"hp": 200}, baseline={"hp": 100}, value=1)]
    scenario = bc.Scenario(source=STUDY.source, formula=f"{response} ~ wt + hp", guesses=guesses)
    plot = PartialResidualPlot(batch := ScenarioBatch([scenario]))
    start = batch.noninformative_posterior.predict([plot.fixed_values | {"wt": 3}], original_units=True)[
        "estimate"
    ].item()
    end = start * value if value > 0 else start + value
    assert plot.guess_indices == [0]
    assert_allclose([plot.baseline_points[1][0], plot.compute_guess_intervals(batch)[0, 0]], [start, end])

    zero_slope = plot.with_guess_at(scenario, 0, start, 0.01)
    assert zero_slope.guesses[0].value == (value > 0)
    wider = ScenarioBatch([plot.with_interval_end(scenario, 0, end + 2)])
    assert_allclose(plot.compute_guess_intervals(wider)[2, 0], end + 2, rtol=1e-3)
