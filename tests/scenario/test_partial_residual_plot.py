"""Tests of the partial residual plot's data and of the scenario edits made through it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.interactive import scenario_parameters
from bayes_core.interactive.partial_residual_plot import PartialResidualPlot
from bayes_core.interactive.scenario_batch import ScenarioBatch
from bayes_core.scenario.edits import model_changes
from bayes_core.scenario.storage.serialization import serialize_scenario

CARS, BIRTHS = bc.example("mtcars"), bc.example("births")


def build_plot(scenario):
    return PartialResidualPlot(ScenarioBatch([scenario]))


@pytest.mark.parametrize(
    ("name", "along", "by", "fixed_predictors"),
    [
        ("births", "weeks", "sex", []),
        ("oxygen", "age", "aerobic", []),
        ("penguins", "flipper_length_mm", "species", ["sex"]),
        ("mtcars", "disp", "", ["hp", "wt"]),
    ],
)
def test_default_plot_uses_numeric_x_and_categorical_group(name, along, by, fixed_predictors):
    plot = build_plot(bc.example(name))
    assert (plot.x_predictor, plot.group_predictor, list(plot.fixed_values)) == (along, by, fixed_predictors)


@pytest.mark.parametrize(("response", "transform"), [("mpg", lambda y: y), ("log(mpg)", np.log)])
def test_points_are_partial_residuals_at_fixed_values(response, transform):
    scenario = model_changes.with_formula(CARS, f"{response} ~ disp + hp + wt")[0]
    points, partial_residuals = build_plot(
        scenario.with_picture(along="wt", held={"disp": 200, "hp": 100})
    ).row_points
    table = CARS.table
    x = np.column_stack([np.ones(32), table[["disp", "hp", "wt"]]])
    slopes = np.linalg.lstsq(x, transform(table["mpg"]))[0]
    expected = transform(table["mpg"]) - x @ slopes + slopes @ [1, 200, 100, 0] + slopes[3] * table["wt"]
    assert_allclose([points.x, transform(partial_residuals)], [table["wt"], expected])


@pytest.mark.parametrize("formula", ["mpg ~ wt", "mpg ~ disp + hp + wt", "log(mpg) ~ disp + hp + wt"])
@pytest.mark.parametrize("has_variance_prior", [True, False])
def test_dragged_guess_and_interval_end_match_target_coordinates(formula, has_variance_prior):
    scenario = model_changes.with_formula(CARS, formula)[0]
    scenario = scenario if has_variance_prior else scenario.replace(a=0, b=0)
    moved = build_plot(scenario).with_guess_at(scenario, 2, 23, 0.001)
    widened = build_plot(moved).with_interval_end(moved, 2, 26)
    centre, _, high = build_plot(widened).compute_guess_intervals(ScenarioBatch([widened]))[:, 2]
    assert (centre, high) == (pytest.approx(23, abs=0.002), pytest.approx(26, abs=0.02))
    assert widened.guesses[:2] == scenario.guesses[:2]


def test_whisker_matches_prior_interval():
    _, low, high = build_plot(BIRTHS).compute_guess_intervals(ScenarioBatch([BIRTHS]))[:, 1]
    intervals = bc.prior_alone(BIRTHS.data, BIRTHS.prior).predict([BIRTHS.guesses[1].case], 0.9)
    assert_allclose([[low, high]], intervals[["lower", "upper"]])


def test_new_guess_is_rounded_and_uses_fixed_values():
    added = build_plot(BIRTHS).with_new_guess(BIRTHS, 1, 36.8, 2816.3, 10).guesses[-1]
    assert added == bc.Guess(case={"sex": "girl", "weeks": 37}, value=2820, d=0.25)
    penguins = bc.example("penguins").with_picture(along="sex", by="", held={"species": "Gentoo"})
    added = build_plot(penguins).with_new_guess(penguins, 0, "male", 5000, 10)
    assert (added.informative, added.used_indices, added.guesses[0].case["species"]) == (True, (0,), "Gentoo")


def test_plot_settings_are_serialized_renamed_and_dropped_with_columns():
    scenario = CARS.with_picture(along="wt", held={"hp": 123})
    assert bc.from_link(bc.to_link(scenario)) == bc.load_scenario(serialize_scenario(scenario)) == scenario
    scenario = scenario.replace(source=bc.Source.of(CARS.table))
    uppercase_source = bc.Source.of(CARS.table.rename(columns=str.upper))
    assert model_changes.with_source(scenario, uppercase_source)[0].picture == bc.PictureSettings(
        along="WT", held={"HP": 123}
    )
    assert model_changes.with_formula(scenario, "mpg ~ disp")[0].picture == bc.PictureSettings()
    assert model_changes.with_source(scenario, bc.Source.of(BIRTHS.table))[0].picture == bc.PictureSettings()


def test_sweep_of_unset_guess_leaves_other_guesses_unchanged():
    scenario = BIRTHS.with_guess(1, value=None)
    _, batch = ScenarioBatch.from_sweep(
        scenario, scenario_parameters.get_guess_parameter(scenario, 1).setter, [3000, 3100]
    )
    assert_allclose(build_plot(scenario).compute_guess_intervals(batch)[0], [[2900, 3200]] * 2)
