"""Tests of the tunable parameters that sliders, sensitivity analyses and lessons share."""

from functools import partial

import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.app_api import serialize_outline
from bayes_core.interactive import scenario_parameters
from bayes_core.interactive.scenario_batch import ScenarioBatch

CARS = bc.example("mtcars").replace(threshold=20, experts=[bc.Expert(name=name) for name in "AB"], speaker=0)
PARAMETER_FACTORIES = [
    *(
        partial(make_parameter, index=1)
        for make_parameter in (
            scenario_parameters.get_guess_parameter,
            scenario_parameters.get_d_parameter,
            scenario_parameters.get_expert_weight_parameter,
        )
    ),
    *(
        getattr(scenario_parameters, name)
        for name in (
            "get_effective_sample_size_parameter",
            "get_a_parameter",
            "get_b_parameter",
            "get_robust_parameter",
            "get_target_parameter",
            "get_variance_df_parameter",
            "get_g_parameter",
        )
    ),
    *(
        getattr(scenario_parameters, name)
        for name in ("get_inclusion_parameter", "get_level_parameter", "get_threshold_parameter")
    ),
]


@pytest.mark.parametrize(
    "make_parameter", PARAMETER_FACTORIES, ids=lambda make_parameter: make_parameter(CARS).name
)
def test_sweep_sets_each_parameter_value(make_parameter):
    values, batch = ScenarioBatch.from_sweep(
        CARS,
        make_parameter(CARS).setter,
        (float(f"{v:.4g}") for v in make_parameter(CARS).make_grid(7)[1:-1]),
    )
    swept = list(zip(values, batch.scenarios, strict=True))
    assert len({serialize_outline(scenario) for _, scenario in swept}) == 5
    assert_allclose(
        [make_parameter(scenario).value for _, scenario in swept], [value for value, _ in swept], 1e-6
    )


def test_parameter_bounds_expand_to_include_current_value():
    assert scenario_parameters.get_a_parameter(CARS).bounds == (0.01, 320)
    assert scenario_parameters.get_a_parameter(CARS.replace(a=5000)).bounds == (0.01, 5000)
    assert scenario_parameters.get_a_parameter(CARS.replace(a=0, b=0)).bounds == (0.01, 320)


@pytest.mark.parametrize(
    ("vary", "make_parameter"),
    [
        ("weight", scenario_parameters.get_effective_sample_size_parameter),
        ("a", scenario_parameters.get_a_parameter),
        ("b", scenario_parameters.get_b_parameter),
    ],
)
def test_parameter_setter_matches_sensitivity_path(vary, make_parameter):
    path = bc.sensitivity(CARS.data, CARS.prior, vary, models=False)
    for value in path.lower.index[::6]:
        assert_allclose(
            make_parameter(CARS).setter(CARS, value).fit().coefficients()["lower"],
            path.lower.loc[value],
            1e-6,
        )


def test_bounds_and_overview_are_independent_of_hidden_responses():
    def make_blind_scenario(shift):
        rows = "".join(f"{x},{y + shift}\n" for x, y in [(1, 20), (2, 31), (4, 35), (5, 52)])
        source = bc.Source.read(f"Mean {shift}\n\nx,y\n{rows}6,{shift}?\n7,-99\n".encode())
        return bc.Scenario(source=source, formula="y ~ x", hide_responses=True, guesses=[bc.Guess(value=30)])

    first, second = make_blind_scenario(100), make_blind_scenario(700)
    assert first.overview.read_result is None
    assert first.overview.issues == second.overview.issues != []
    for make_parameter in (
        partial(scenario_parameters.get_guess_parameter, index=0),
        scenario_parameters.get_b_parameter,
        scenario_parameters.get_threshold_parameter,
    ):
        assert make_parameter(first).bounds == make_parameter(second).bounds
