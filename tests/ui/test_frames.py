"""Tests that each frame sent to the browser matches the view built at that parameter value."""

import base64
import json
import math
import random
from functools import partial

import numpy as np
import pytest

import bayes_core as bc
from bayes_core.interactive.partial_residual_plot import PartialResidualPlot
from bayes_core.interactive.scenario_batch import ScenarioBatch
from bayes_ui.charts.figure import LAYER_FIELDS, POSITION_FIELDS, STATIC_LAYERS
from bayes_ui.session.frame_registry import FrameRegistry, FrameValue, Sweep
from bayes_ui.views import effect_views, elicitation_views, model_views, plot_views, posterior_views
from bayes_ui.widgets.slider_scale import Scale
from tests.scenario.test_scenario_batch import BIRTHS, PARAMETER_FACTORIES, SCENARIOS


def decode_frame(part, frame_index, frame_count):
    """Return the caption and visible marks at `frame_index`, decoded independently of the encoder."""
    marks = {}
    for name, layer in part["layers"].items():
        rows = [dict(row) for row in layer["rows"]]
        tracks = np.frombuffer(base64.b64decode(layer["tracks"]), "<i2").reshape(-1, frame_count)
        for (row, field), track in zip(layer["places"], tracks, strict=True):
            rows[row][field] = None if track[frame_index] == -(2**15) else track[frame_index] / part["units"]
        for row, field, texts, text_indices in layer["words"]:
            rows[row][field] = texts[text_indices[frame_index]]
        marks[name] = [row for row in rows if row["x"] is not None]
    return part["texts"][frame_index % len(part["texts"])], marks


def assert_frame_matches(part, frame_index, frame_count, figure):
    caption, layers = decode_frame(part, frame_index, frame_count)
    assert (caption, set(layers)) == (figure.caption, set(figure.layers) - set(STATIC_LAYERS))
    for layer, marks in layers.items():
        expected_marks = [
            dict(zip(LAYER_FIELDS[layer], row, strict=True)) for row in figure.rows.get(layer, [])
        ]
        expected_marks = [row for row in expected_marks if not math.isnan(row["x"])]
        for mark, expected in zip(marks, expected_marks, strict=True):
            for field in set(LAYER_FIELDS[layer]) - {"series"}:
                expected_value = expected[field]
                assert mark[field] == (
                    pytest.approx(expected_value, abs=2e-4) if field in POSITION_FIELDS else expected_value
                )


def make_view_builders(scenario):
    base_batch = ScenarioBatch([scenario])
    distributions = posterior_views.Beliefs.from_batch(base_batch)
    probabilities = scenario.compare().model_probabilities
    grid = bc.path_along(scenario.data, scenario.data.design.predictors[-1], points=9)

    def get_model_probabilities(batch):
        return batch.model_probabilities if len(batch) > 1 else batch.first.compare().model_probabilities

    return {
        "picture": partial(
            plot_views.build_partial_residual_figure, plot_views.PlotLayout(PartialResidualPlot(base_batch))
        ),
        "intervals": lambda batch: posterior_views.build_coefficient_figure(
            posterior_views.Beliefs.from_batch(batch), distributions
        ),
        "densities": lambda batch: posterior_views.build_density_figure(
            posterior_views.Beliefs.from_batch(batch), distributions
        ),
        "models": lambda batch: model_views.build_top_models_figure(
            get_model_probabilities(batch), probabilities, 4
        ),
        "inclusion": lambda batch: model_views.build_inclusion_figure(get_model_probabilities(batch)),
        "sizes": lambda batch: model_views.build_model_size_figure(
            get_model_probabilities(batch), probabilities
        ),
        "prior": partial(effect_views.build_prior_effect_figure, grid, reference=base_batch),
        "stated": partial(elicitation_views.build_prior_coefficient_figure, reference=base_batch),
    }


def compute_frame_payload(scenario, parameter, parts):
    sweep = Sweep(
        Scale.from_rounded_range(*parameter.bounds, parameter.is_log_scale).make_grid, parameter.setter
    )
    return json.loads(FrameRegistry(scenario, sweeps={"it": sweep}, outputs=parts).compute_frames("it"))


@pytest.mark.parametrize("name", SCENARIOS)
def test_decoded_frame_matches_view_built_at_same_value(name):
    scenario, rng = SCENARIOS[name], random.Random(name)
    view_builders = make_view_builders(scenario)
    for parameter_name in rng.sample(list(PARAMETER_FACTORIES)[:6], 3):
        parameter = PARAMETER_FACTORIES[parameter_name](scenario)
        payload = compute_frame_payload(
            scenario,
            parameter,
            {title: FrameValue(None, build_view) for title, build_view in view_builders.items()},
        )
        frame_count = len(payload["values"])
        assert frame_count >= 120
        for frame_index in rng.sample(range(frame_count), 2):
            single_batch = ScenarioBatch([parameter.setter(scenario, payload["values"][frame_index])])
            for title, build_view in view_builders.items():
                assert_frame_matches(
                    payload["parts"][title], frame_index, frame_count, build_view(single_batch)
                )


def test_unbatched_views_are_computed_per_frame_or_skipped_on_timeout(monkeypatch):
    parameter, build_view = PARAMETER_FACTORIES["guess"](BIRTHS), make_view_builders(BIRTHS)["intervals"]
    parts = {
        "singly": FrameValue(None, build_view).as_unbatched(),
        "still": None,
        "unmoved": FrameValue(None, build_view, lambda _: False),
    }
    monkeypatch.setattr("bayes_ui.session.frame_registry._MAX_UNBATCHED_SECONDS", math.inf)
    payload = compute_frame_payload(BIRTHS, parameter, parts)
    for frame_index in (0, 100):
        single_batch = ScenarioBatch([parameter.setter(BIRTHS, payload["values"][frame_index])])
        assert_frame_matches(
            payload["parts"]["singly"], frame_index, len(payload["values"]), build_view(single_batch)
        )
    monkeypatch.setattr("bayes_ui.session.frame_registry._MAX_UNBATCHED_SECONDS", -1)
    assert compute_frame_payload(BIRTHS, parameter, parts)["parts"] == {"singly": None, "still": None}


@pytest.mark.parametrize("log", [False, True])
def test_scale_grid_has_enough_distinct_values_and_covers_range(log):
    rng = random.Random(log)
    for _ in range(200):
        low = 10 ** rng.uniform(-6, 6) * (1 if log else rng.choice([-1, 0, 1]))
        high = low * 10 ** rng.uniform(0.1, 12) if log else low + 10 ** rng.uniform(-3, 7)
        grid = Scale.from_rounded_range(low, high, log).make_grid()
        assert 121 <= len(set(grid)) == len(grid) <= 250
        tolerance = 0 if log else (high - low) / 1e5
        assert grid[0] - tolerance <= low < high <= grid[-1] + tolerance


def test_default_example_distributions_are_distinct_and_within_axes():
    base_batch = ScenarioBatch([BIRTHS])
    layout = plot_views.PlotLayout(PartialResidualPlot(base_batch))
    distributions = posterior_views.Beliefs.from_batch(base_batch)
    intervals = [
        layout.y.normalize(distribution.compute_intervals(layout.plot_data.design_rows, 0.95)[:3])
        for distribution in distributions.by_style.values()
    ]
    assert 0 < np.min(intervals) < np.max(intervals) < 1
    prior_mean, noninformative_mean, posterior_mean = (interval[0].mean() for interval in intervals)
    assert min(prior_mean - posterior_mean, posterior_mean - noninformative_mean) > 0.03
    for j, axis in enumerate(distributions.axes):
        assert all(
            axis.low < series.lower[j] and series.upper[j] < axis.high for series in distributions.series
        )


def test_partial_residual_figure_is_independent_of_hidden_responses():
    def snapshot_figure(factor):
        table = BIRTHS.table.assign(
            weight=BIRTHS.table["weight"][::-1].to_numpy() * factor, age=np.arange(24.0)
        )
        guesses = [guess.replace(case=guess.case | {"age": 3}) for guess in BIRTHS.guesses]
        blinded = BIRTHS.replace(
            source=bc.Source.of(table), formula="weight ~ .", guesses=guesses, hide_responses=True
        )
        batch = ScenarioBatch([blinded])
        return repr(
            plot_views.build_partial_residual_figure(plot_views.PlotLayout(PartialResidualPlot(batch)), batch)
        )

    assert snapshot_figure(1) == snapshot_figure(-7)


def test_prior_effect_caption_states_no_trend_where_the_prior_is_flat():
    cars = bc.example("mtcars").replace(formula="mpg ~ wt")
    grid = bc.path_along(cars.data, "wt")
    guesses = [
        bc.Guess(case={"wt": grid.values[0]}, value=30),
        bc.Guess(case={"wt": grid.values[-1]}, value=10),
    ]
    batches = (ScenarioBatch([cars.replace(guesses=guesses[:count])]) for count in (1, 2))
    partial_caption, full_caption = (
        effect_views.build_prior_effect_figure(grid, batch, batch).caption for batch in batches
    )
    assert "at only some values of wt" in partial_caption
    assert "runs from 30 to 10 along wt" in full_caption
