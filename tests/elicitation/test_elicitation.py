"""Tests hyperparameter conversions, suggested cases and the review of a prior."""

import math

import numpy as np
import pandas as pd
import pytest

import bayes_core as bc

CARS = bc.example("mtcars")


def test_course_judgements_convert_to_and_from_hyperparameters():
    sigma = bc.sigma_from_largest(CARS.data, 25, 35)
    assert sigma == pytest.approx(10 / 1.645, rel=1e-4)
    assert 1 / bc.d_from_range(CARS.data, 20, 30, sigma) == pytest.approx(4)
    assert bc.largest_from_sigma(CARS.data, 25, sigma) == pytest.approx(35)
    assert bc.range_from_d(CARS.data, 25, 0.25, sigma) == pytest.approx((20, 30))


@pytest.mark.parametrize(
    ("example", "formula"),
    [
        ("mtcars", "mpg ~ disp + hp + wt"),
        ("mtcars", "mpg ~ C(cyl) * wt + log(hp) + am"),
        ("oxygen", "uptake ~ aerobic * age"),
        ("penguins", "body_mass_g ~ species * sex + flipper_length_mm + flipper_length_mm^2"),
        ("crime", bc.example("crime").formula),
    ],
)
def test_suggested_cases_have_full_rank_and_ignore_response(example, formula):
    table = bc.example(example).table
    data = bc.Predictors(formula, table)
    cases = bc.suggest_cases(data)
    review = bc.review(data, bc.PseudoObservations(cases.assign(**{data.response.column: 1.0})))
    assert len(cases) == len(data.design.names)
    assert (review.flat, review.nearly_collinear) == ([], False)
    assert not bc.extrapolation(data, cases).str.contains("outside").any()
    assert all(float(f"{value:.4g}") == value for value in cases.select_dtypes("number").to_numpy().ravel())
    assert cases.equals(bc.suggest_cases(bc.Predictors(formula, table.drop(columns=data.response.column))))


def test_suggested_cases_contain_no_duplicates():
    data = bc.example("penguins").data
    first_cases = bc.suggest_cases(data)
    assert not pd.concat([first_cases, bc.suggest_cases(data, 10, first_cases)]).duplicated().any()


def test_suggested_cases_include_rare_level():
    table = (
        bc.example("diabetes")
        .table.sample(20_000, replace=True, random_state=0)
        .assign(g=["rare", *["usual"] * 19_999])
    )
    assert "rare" in bc.suggest_cases(bc.Regression("progression ~ bmi + g", table))["g"].tolist()


def test_review_detects_reversed_slope_in_course_prior():
    review = bc.review(CARS.data, CARS.prior)
    assert review.reversed["wt"] == pytest.approx(25)
    assert "mpg rises with disp (0.325 a unit) and wt" in review.notes[0]
    suggested_case = bc.suggest_cases(CARS.data, 1, CARS.prior.cases).to_dict("records")[0]
    revised = CARS.replace(guesses=[*CARS.guesses, bc.Guess(case=suggested_case, value=15)])
    assert bc.review(CARS.data, revised.prior).amplification < review.amplification / 4


def test_review_reports_contradictions_and_unidentified_coefficients():
    data = bc.Predictors("mpg ~ wt + hp", CARS.table)
    cases = {"wt": [2, 3, 4, 5, 3.5], "hp": [100] * 5, "mpg": [30, 25, 20, 15, 40]}
    review = bc.review(data, bc.PseudoObservations(cases, d=1, a=1, b=4))
    assert (review.flat, review.contradicted) == (["Intercept", "hp"], [4])
    assert review.disagreement == pytest.approx(np.polyfit(cases["wt"], cases["mpg"], 1, full=True)[1].item())


def test_elicitation_requires_only_predictor_ranges():
    ranges = bc.Range(name="dose", low=1, high=50), bc.Range(name="arm", levels=("drug", "placebo"))
    scenario = bc.Scenario(source=bc.Source(ranges=ranges), formula="pain ~ log(dose) * arm")
    cases = bc.suggest_cases(scenario.data)
    assert sorted(cases["arm"]) == ["drug", "drug", "placebo", "placebo"]
    prior = bc.PseudoObservations(cases.assign(pain=np.log(cases["dose"])))
    assert bc.prior_alone(scenario.data, prior).predict({"dose": [math.e], "arm": ["drug"]})[
        "estimate"
    ].item() == pytest.approx(1)
    with pytest.raises(bc.InputError, match="no responses yet"):
        scenario.fit()
