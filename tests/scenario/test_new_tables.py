"""Tests that elicited judgements are preserved when the data source changes."""

import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.scenario.edits import column_renaming, model_changes, prior_archive, table_matching
from bayes_core.scenario.name_matching import find_spelling_corrections
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests.io.sample_files import make_workbook

CARS = bc.example("mtcars")
RANGES = bc.Range(name="Rain fall", low=10, high=50), bc.Range(name="Soil", levels=("Loam", "Clay", "Sand"))
JUDGEMENTS = [("Loam", 15, 4), ("Loam", 45, 6), ("Clay", 30, 5), ("Sand", 30, 3)]
INTERVIEW = bc.Scenario(
    source=bc.Source(ranges=RANGES),
    formula="log(Yield) ~ log(`Rain fall`) + C(Soil)",
    guesses=[
        bc.Guess(case={"Soil": soil, "Rain fall": rain}, value=value) for soil, rain, value in JUDGEMENTS
    ],
    a=1,
    b=0.04,
).with_models(always=["log(Rain fall)"])
PLOTS = pd.DataFrame(
    {
        "yield": [4.1, 5.3, 6, 3.8, 5.9, 6.4, 3.1, 2.7, 4.4],
        "rain_fall": [11, 38, 47, 12, 33, 49, 21, 17, 42],
        "soil": ["loam"] * 3 + ["clay"] * 3 + ["sand"] * 3,
    }
)


def load_table(scenario, table, name="plots.csv"):
    return model_changes.with_file(scenario, table.to_csv(index=False).encode(), name)[0]


def assert_matches_interview_fit(scenario):
    """Assert that the posterior of `scenario` equals that of a table with the interview's spellings."""
    table = PLOTS.set_axis(["Yield", "Rain fall", "Soil"], axis=1).assign(Soil=PLOTS["soil"].str.title())
    data = bc.Regression('log(Yield) ~ log(`Rain fall`) + C(Soil, ref="Loam")', table)
    expected = bc.fit(data, INTERVIEW.prior).coefficients()
    assert scenario.fit().coefficients().to_numpy() == pytest.approx(expected.to_numpy())


def test_columns_and_levels_are_matched_across_spellings():
    scenario = load_table(INTERVIEW, PLOTS)
    assert_matches_interview_fit(scenario)
    assert scenario.models.always == ("log(rain_fall)",)


def test_spelling_correction_accepts_only_unambiguous_matches():
    known = ["A-", "15", "5 10", "clay", "CLAY", "été", "body.mass"]
    names = ["A+", "1.5", "510", "Clay", "ETE", "Body Mass"]
    assert find_spelling_corrections(names, known) == {"ETE": "été", "Body Mass": "body.mass"}


def test_unmatched_names_survive_serialization_and_can_be_resolved():
    table = PLOTS.rename(columns={"yield": "t/ha", "rain_fall": "mm"}).replace("sand", "sandy")
    scenario = bc.load_scenario(serialize_scenario(load_table(INTERVIEW, table)))
    assert scenario.unmatched == ("Yield", "Rain fall")
    with pytest.raises(bc.InputError, match="which column of the data is 'Yield' and 'Rain fall'"):
        scenario.fit()
    for name, column in (("Yield", "t/ha"), ("Rain fall", "mm")):
        scenario = table_matching.with_column_match(scenario, name, column)[0]
    assert column_renaming.find_unknown_levels(scenario) == {("soil", "Sand"): [3]}
    assert_matches_interview_fit(column_renaming.recode_levels(scenario, {"soil": {"Sand": "sandy"}}))


def test_declined_prior_can_be_restored_from_archive():
    unmatched = load_table(INTERVIEW, PLOTS.rename(columns={"yield": "crop"}))
    new_model = table_matching.with_new_model(unmatched)[0]
    assert (new_model.guesses, new_model.prior) == ((), None)
    new_model = model_changes.with_formula(new_model, "crop ~ 1")[0]
    assert_matches_interview_fit(table_matching.with_archived_prior(new_model, new_model.set_aside[0])[0])


def test_declared_level_order_determines_reference_level():
    assert INTERVIEW.data.design.names[2:] == ["Soil[Clay]", "Soil[Sand]"]
    assert load_table(INTERVIEW, PLOTS).data.design.names[2:] == ["soil[clay]", "soil[sand]"]


def test_new_ranges_preserve_formula_and_prior():
    wider = RANGES[0].replace(name="rain", high=80), RANGES[1], bc.Range(name="sun", low=0, high=9)
    scenario = model_changes.with_ranges(INTERVIEW, "crop", wider, {"Rain fall": "rain", "Yield": "crop"})[0]
    assert (scenario.formula, scenario.b) == ("log(crop) ~ log(rain) + C(Soil) + sun", 0.04)
    assert [(guess.case["Soil"], guess.case["rain"], guess.value) for guess in scenario.guesses] == JUDGEMENTS


def test_example_prior_is_not_transferred_to_user_data():
    for cars in (CARS, CARS.with_guess(0, value=30)):
        planned = model_changes.with_ranges(cars, "mpg", [bc.Range(name="wt", low=1, high=5)])[0]
        for scenario in (load_table(cars, CARS.table.head(20)), planned):
            assert (scenario.guesses, scenario.a, scenario.b, scenario.noise_at) == ((), 0, 0, None)


def test_archived_prior_is_restored_with_its_example_data_or_response():
    scenario, edited_example = load_table(INTERVIEW, PLOTS), CARS.with_guess(0, value=30)
    assert (
        prior_archive.with_example(prior_archive.with_example(edited_example, "oxygen"), "mtcars")
        == edited_example
    )
    assert load_table(prior_archive.with_example(scenario, "penguins"), PLOTS) == scenario
    other = model_changes.with_formula(scenario, "rain_fall ~ soil")[0]
    assert (other.guesses, model_changes.with_formula(other, scenario.formula)[0].prior) == (
        (),
        scenario.prior,
    )


def test_workbook_model_survives_file_renaming_and_sheet_switch():
    rows = [list(PLOTS), *PLOTS.to_numpy().tolist()]
    first = [["a", "b"], *([i % 7, i * i] for i in range(20))]
    source = bc.Source.read(
        make_workbook(first=first, plots=rows), "book.xlsx", bc.ReadingOptions(sheet="plots")
    )
    scenario = model_changes.with_source(INTERVIEW, source)[0]
    copy = model_changes.with_file(scenario, make_workbook(first=first, plots=rows[:-1]), "book (1).xlsx")[0]
    assert (copy.formula, copy.guesses, copy.data.n) == (scenario.formula, scenario.guesses, 8)
    other_sheet = model_changes.with_options(scenario, bc.ReadingOptions(sheet="first"))[0]
    assert (other_sheet.formula, model_changes.with_options(other_sheet, source.options)[0]) == (
        "b ~ a",
        scenario,
    )


def test_corrected_file_keeps_prior_enabled_and_other_file_disables_it():
    scenario = load_table(INTERVIEW, PLOTS)
    assert load_table(scenario, PLOTS[1:]).prior == scenario.prior
    other = load_table(scenario, PLOTS[1:], "other.csv")
    assert (other.guesses, other.prior) == (scenario.guesses, None)


def test_uploaded_cases_are_serialized_and_dropped_when_data_change():
    cases = bc.Source.read(b"field,rain_fall,soil\nNorth,20,clay\nSouth,30,loam\n", "next year.csv")
    scenario = load_table(INTERVIEW, PLOTS).replace(uploaded_cases=cases)
    assert bc.load_scenario(serialize_scenario(scenario)).cases["field"].to_dict() == {
        1: "North",
        2: "South",
    }
    assert load_table(scenario, PLOTS).uploaded_cases == cases
    assert (
        load_table(scenario, PLOTS[1:]).uploaded_cases
        is prior_archive.with_example(scenario, "oxygen").uploaded_cases
        is None
    )
