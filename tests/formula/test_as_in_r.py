"""Tests formulas against R's `model.matrix` and `predict`, as recorded by tests/fixtures/r/make.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.formula.formula_parser import parse_formula

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "r"
TRAINING_TABLE, NEW_CASES = (pd.read_csv(FIXTURE_DIRECTORY / name) for name in ("fitted.csv", "new.csv"))
FORMULAS = (FIXTURE_DIRECTORY / "formulas.txt").read_text().splitlines()
R_RESULTS = dict(zip(FORMULAS, json.loads((FIXTURE_DIRECTORY / "results.json").read_text()), strict=True))


@pytest.mark.parametrize("formula", FORMULAS)
def test_design_matrix_and_predictions_match_r(formula):
    table = TRAINING_TABLE if "gappy" in formula else TRAINING_TABLE.drop(columns="gappy")
    data, expected = bc.Regression(formula, table), R_RESULTS[formula]
    columns = data.build_matrix(np.arange(3))[0][:, : len(data.design.names)].T
    # Within an interaction, R varies the first factor fastest.
    actual_columns, expected_columns = (
        sorted(np.round(values, 8).tolist()) for values in (columns, expected["columns"])
    )
    assert_allclose(actual_columns, expected_columns, atol=2e-8, rtol=1e-9)
    predicted = bc.fit(data).predict(NEW_CASES)[["estimate", "new_lower", "new_upper"]]
    assert_allclose(predicted.to_numpy().ravel(), expected["predicted"], rtol=1e-7)


@pytest.mark.parametrize("formula", FORMULAS)
def test_formatted_formula_round_trips(formula):
    formatted = str(parse_formula(formula, list(TRAINING_TABLE)))
    assert str(parse_formula(formatted, list(TRAINING_TABLE))) == formatted
    assert (
        bc.Regression(formatted, TRAINING_TABLE).design.names
        == bc.Regression(formula, TRAINING_TABLE).design.names
    )


def test_stateful_transforms_use_training_statistics_for_new_cases():
    posterior = bc.fit(bc.Regression("y ~ I(a - mean(a)) + I(b / max(b))", TRAINING_TABLE))
    assert_allclose(
        posterior.predict(NEW_CASES[:1]),
        bc.fit(bc.Regression("y ~ a + b", TRAINING_TABLE)).predict(NEW_CASES[:1]),
    )
    assert f"a - {TRAINING_TABLE['a'].mean():.7g}" in posterior.data.design.describe_transforms()[0]


def test_excluded_rows_do_not_affect_stateful_transforms():
    contaminated = pd.concat([TRAINING_TABLE, TRAINING_TABLE[:1].assign(a=9999)], ignore_index=True)
    expected = bc.fit(bc.Regression("y ~ scale(a)", TRAINING_TABLE)).coefficients()
    for options in ({"left_out": [60]}, {"filters": [bc.Filter(column="a", high=100)]}):
        assert_allclose(
            bc.fit(bc.Regression("y ~ scale(a)", contaminated, **options)).coefficients(), expected
        )
