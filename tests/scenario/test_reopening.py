"""Tests that reading options are reapplied on reload and that format 1 estimates are reproduced."""

import json

import pytest

import bayes_core as bc
from bayes_core.scenario.edits import model_changes
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests.io.sample_files import get_cells, make_workbook
from tests.scenario.test_scenario import FIXTURE_DIRECTORY

# For each data file, saved.json holds the link, scenario file and estimates from release 0.1.0.
VERSION_1_DIRECTORY = FIXTURE_DIRECTORY / "version-1"
SAVED_STATES = json.loads((VERSION_1_DIRECTORY / "saved.json").read_text())
UNCHANGED_FILES = ["visits.csv", "answered.csv", "ordered.parquet", "sheets.xlsx"]


def get_estimates(scenario):
    return scenario.fit().coefficients()["estimate"].to_dict()


def upload_file(scenario, name):
    return model_changes.with_file(scenario, (VERSION_1_DIRECTORY / name).read_bytes(), name)


@pytest.mark.parametrize("name", SAVED_STATES)
def test_format_1_file_reproduces_estimates(name):
    opened = bc.load_scenario(json.dumps(SAVED_STATES[name]["file"]).encode())
    for scenario in (opened, bc.load_scenario(serialize_scenario(opened))):
        assert get_estimates(scenario) == pytest.approx(SAVED_STATES[name]["estimates"])


@pytest.mark.parametrize("name", UNCHANGED_FILES)
def test_format_1_link_recovers_reading_options(name):
    linked = bc.from_link(SAVED_STATES[name]["link"])
    loaded = bc.load_scenario(json.dumps(SAVED_STATES[name]["file"]).encode())
    # The app rewrites its URL in the current format before the file is uploaded.
    for scenario in (linked, bc.from_link(bc.to_link(linked)), loaded):
        restored, notes = upload_file(scenario, name)
        assert (get_estimates(restored), notes) == (pytest.approx(SAVED_STATES[name]["estimates"]), [])
        assert get_estimates(upload_file(bc.from_link(bc.to_link(restored)), name)[0]) == get_estimates(
            restored
        )


def test_format_1_dates_stay_categorical_only_if_used_in_formula():
    restored, _ = upload_file(bc.from_link(SAVED_STATES["visits.csv"]["link"]), "visits.csv")
    assert [dtype.kind for dtype in restored.table.dtypes[:2]] == ["O", "M"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("summed.csv", "Line 11 was left out as a summary"), ("coded.csv", "'class' is text")],
)
def test_changed_parsing_of_format_1_data_is_reported(name, message):
    linked = bc.from_link(SAVED_STATES[name]["link"])
    restored, notes = upload_file(linked, name)
    assert f"it now reads differently: {message}" in str(notes[0])
    assert (restored.formula, restored.guesses, restored.informative) == (
        linked.formula,
        linked.guesses,
        True,
    )


CSV_BYTES = b"""soil;dose;gain
clay;1;4,5
Clay;-99;5
loam;3;6,25
loam;lost;7
clay;4;5,5
loam;6;8
clay;7;7
Total;9;9
"""
READING_OPTIONS = (
    bc.ReadingOptions(drop=[9])
    .with_column("dose", missing=["lost", -99])
    .with_column("soil", recode={"Clay": "clay"})
)
UNRESOLVED = bc.Scenario(
    source=bc.Source.read(CSV_BYTES, "a.csv"), formula="gain ~ dose + soil", informative=False
)
RESOLVED = model_changes.with_options(UNRESOLVED, READING_OPTIONS)[0]


def test_link_reapplies_reading_options():
    assert get_cells(RESOLVED.table)["dose"] == [1, None, 3, None, 4, 6, 7]
    assert model_changes.with_file(bc.from_link(bc.to_link(RESOLVED)), CSV_BYTES, "a.csv") == (RESOLVED, [])


def test_modified_file_keeps_column_options_and_discards_dropped_lines():
    edited, _ = model_changes.with_file(RESOLVED, CSV_BYTES.replace(b"Total;9;9", b"Clay;-99;3"), "a.csv")
    assert get_cells(edited.table.tail(1)) == {"soil": ["clay"], "dose": [None], "gain": [3]}


def test_read_issues_are_serialized_and_resolvable_without_file():
    loaded = bc.load_scenario(serialize_scenario(UNRESOLVED))
    assert (loaded.unresolved_issue.issue.kind, loaded.unresolved_issue.issue.lines) == ("summary?", (9,))
    with pytest.raises(bc.DoubtfulRowError):
        bc.Regression("gain ~ 1", loaded.table)
    loaded = model_changes.with_options(loaded, bc.ReadingOptions(drop=[9]))[0]
    assert (loaded.unresolved_issue.issue.cells, loaded.unresolved_issue.issue.lines) == (("lost",), (5,))
    assert model_changes.with_options(loaded, READING_OPTIONS)[0].table.equals(RESOLVED.table)


def test_reupload_reads_selected_sheet():
    raw = make_workbook(
        first=[["a", "b"], [1, 2], [2, 5], [4, 4]], second=[["x", "y"], [1, 3], [2, 5], [4, 4]]
    )
    source = bc.Source.read(raw, "book.xlsx", bc.ReadingOptions(sheet="second"))
    scenario = bc.Scenario(source=source, formula="y ~ x", guesses=[bc.Guess(case={"x": 1}, value=2)])
    assert model_changes.with_file(scenario, raw, "book.xlsx") == (scenario, [])


def test_formula_and_guesses_follow_reencoded_names_and_merged_levels():
    raw = "třída,výška\nlow,3\nLow,4\nhigh,7\nhigh,8\nlow,2\n".encode("cp1250")
    guess = bc.Guess(case={"tøída": "Low"}, value=3)
    scenario = bc.Scenario(source=bc.Source.read(raw), formula='výška ~ C(tøída, ref="Low")', guesses=[guess])
    options = bc.ReadingOptions(encoding="cp1250")
    scenario = model_changes.with_options(scenario, options)[0]
    scenario = model_changes.with_options(scenario, options.with_column("třída", recode={"Low": "low"}))[0]
    assert (scenario.formula, scenario.guesses[0].case) == ('výška ~ C(třída, ref="low")', {"třída": "low"})


def test_reading_option_incompatible_with_formula_is_rejected():
    with pytest.raises(bc.InputError, match="'gain' must be numeric"):
        model_changes.with_options(RESOLVED, READING_OPTIONS.with_column("gain", type="text"))
