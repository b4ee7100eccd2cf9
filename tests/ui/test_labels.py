"""Tests of the abbreviation and placement of chart labels."""

import random

import numpy as np
import pytest

import bayes_core as bc
from bayes_ui.charts import label_fitting
from bayes_ui.views import model_views

LONG_NAMES_TABLE = (
    bc.example("diabetes").table.add_prefix("baseline_measurement_of_").add_suffix("_at_first_visit")
)


def test_abbreviation_removes_common_prefix_and_suffix():
    assert label_fitting.abbreviate_names(LONG_NAMES_TABLE.columns[:3], 15) == ["…age…", "…sex…", "…bmi…"]
    assert label_fitting.abbreviate_names(["dose", "dose:arm[new]"], 15) == ["dose", "dose:arm[new]"]


@pytest.mark.parametrize("seed", range(20))
def test_abbreviated_names_are_unique_and_within_max_length(seed):
    rng = random.Random(seed)
    fragments = ["treatment", "Group", "_", "1", "2", "x" * 30, "é", ":", " "]
    names = list({"".join(rng.choices(fragments, k=rng.randint(1, 9))) for _ in range(12)})
    short_names = label_fitting.abbreviate_names(names, max_length := rng.randint(8, 30))
    assert (len(set(short_names)), max(map(len, short_names)) <= max_length) == (len(names), True)


def test_long_model_labels_are_unique_and_within_max_line_length():
    comparison = bc.compare(bc.Regression(f"{LONG_NAMES_TABLE.columns[-1]} ~ .", LONG_NAMES_TABLE))
    lines_by_bar = {}
    for _, height, _, text, anchor in model_views.build_top_models_figure(
        comparison.model_probabilities, comparison.model_probabilities
    ).rows["text"]:
        lines_by_bar.setdefault(height, []).extend([text] if "label" in anchor else [])
    assert len({tuple(lines) for lines in lines_by_bar.values()}) == 8
    assert (
        max(len(line) for lines in lines_by_bar.values() for line in lines) <= label_fitting.MAX_LINE_LENGTH
    )


def test_leader_lines_connect_traces_to_their_labels():
    comparison = bc.compare(bc.example("crime").data, method="gibbs")
    rows = model_views.build_trace_figures(comparison)[0].rows
    assert len(rows["rule"]) == 8
    for (_, start, _, end, style), (_, height, label_style, name, _) in zip(
        rows["rule"], rows["text"], strict=True
    ):
        assert (1.04 * start - 0.02, end, style) == (
            pytest.approx(comparison.inclusion[name]),
            height,
            label_style,
        )
    assert np.diff([row[1] for row in rows["text"]]).min() > 0.044
