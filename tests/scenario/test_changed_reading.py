"""Tests that format 2 links and persisted sessions load when their data file parses differently."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.scenario.edits import column_renaming, model_changes, row_edits
from bayes_core.scenario.storage.serialization import serialize_scenario
from bayes_ui.session.session_state import Session
from bayes_ui.session.table_store import TableStore

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "version-2"
SAVED_STATES = json.loads((FIXTURE_DIRECTORY / "readings.json").read_text())
STATA_BYTES = (FIXTURE_DIRECTORY / "declared.dta").read_bytes()


def open_link(name):
    scenario, notes = model_changes.with_file(
        bc.from_link(SAVED_STATES[name]["link"]), STATA_BYTES, "declared.dta"
    )
    return scenario, " ".join(map(str, notes))


def open_persisted_session(name):
    outline = bc.load_scenario(SAVED_STATES[name]["outline"].encode())
    session = Session(bc.example("mtcars"))
    session.restore_history([outline], 0, TableStore({outline.source.fingerprint: STATA_BYTES}), None)
    return session.scenario, " ".join(text for _, text in session.notices)


def get_means(scenario):
    return scenario.fit().coefficients().iloc[:, 0]


@pytest.fixture(params=[open_link, open_persisted_session])
def opener(request):
    return request.param


@pytest.mark.parametrize("name", SAVED_STATES)
def test_scenario_file_keeps_embedded_table(name):
    assert_allclose(
        get_means(bc.load_scenario(SAVED_STATES[name]["file"].encode())), SAVED_STATES[name]["means"]
    )


def test_single_precision_column_keeps_guesses_and_filters(opener):
    scenario, notes = opener("dose")
    assert_allclose(get_means(scenario), SAVED_STATES["dose"]["means"])
    assert (scenario.used_indices, str(scenario.filters[0])) == ((0, 1), "dose from 0.2")
    assert notes.startswith("'declared.dta' now reads differently")
    assert ("'seen' has a date format" in notes, "'born'" in notes, "single precision" in notes) == (
        True,
        False,
        True,
    )


def test_split_level_excludes_guess_and_archives_filter(opener):
    scenario, notes = opener("site")
    assert (scenario.used_indices, column_renaming.find_unknown_levels(scenario)) == (
        (1,),
        {("site", "Mid"): [0]},
    )
    assert (scenario.filters, scenario.data.n) == ((), 24)
    assert list(map(str, scenario.set_aside_filters)) == ["site only Mid or North"]
    assert "1 filter no longer fits, and is set aside: site only Mid or North" in notes
    assert "'site' has no category 'Mid' now, so guess 1 waits for another" in notes
    assert bc.load_scenario(serialize_scenario(scenario)).set_aside_filters == scenario.set_aside_filters
    assert bc.from_link(bc.to_link(scenario)).set_aside_filters == ()


def test_guesses_in_obsolete_unit_are_kept_but_unused(opener):
    scenario, notes = opener("seen")
    assert (scenario.used_indices, [guess.case["seen"] for guess in scenario.guesses]) == (
        (),
        ["23440", "23500"],
    )
    assert [row_filter.column for row_filter in (*scenario.filters, *scenario.set_aside_filters)] == [
        "born",
        "waited",
    ]
    assert "2 guesses need a value for seen" in notes
    reloaded = model_changes.with_file(
        scenario.with_guess(0, case={"seen": 19_800.0}), STATA_BYTES, "declared.dta"
    )
    assert (reloaded[0].used_indices, reloaded[1]) == ((0,), [])


def test_response_unit_change_archives_prior(opener):
    scenario, notes = opener("waited")
    assert (scenario.guesses, len(scenario.set_aside[0].guesses), scenario.formula) == (
        (),
        1,
        "waited ~ y",
    )
    assert "The prior about 'waited' is set aside" in notes


def test_stale_filter_of_reference_fit_is_archived():
    previous = bc.from_link(SAVED_STATES["seen"]["link"]).with_pin().replace(filters=())
    scenario = model_changes.with_file(previous, STATA_BYTES, "declared.dta")[0]
    assert [row_filter.column for row_filter in (*scenario.pinned.filters, *scenario.set_aside_filters)] == [
        "born",
        "waited",
    ]
    assert scenario.as_pinned().used_indices == ()


def test_modified_file_also_excludes_values_in_obsolete_units():
    edited = STATA_BYTES.replace(b"North", b"South")
    scenario = model_changes.with_file(
        bc.load_scenario(SAVED_STATES["seen"]["file"].encode()), edited, "declared.dta"
    )[0]
    assert (scenario.used_indices, len(scenario.guesses), len(scenario.set_aside_filters)) == ((), 2, 1)


def test_filter_on_new_response_is_archived_and_restorable():
    row_filter = bc.Filter(column="hp", high=150)
    cars = bc.example("mtcars").replace(filters=[row_filter])
    changed = model_changes.with_formula(cars, "hp ~ wt")[0]
    assert (changed.data.n, changed.set_aside_filters) == (32, (row_filter,))
    with pytest.raises(bc.InputError, match="response"):
        row_edits.restore_filter(changed, row_filter)
    restored = row_edits.restore_filter(model_changes.with_formula(changed, "mpg ~ wt")[0], row_filter)[0]
    assert (restored.data.n, restored.set_aside_filters) == (cars.data.n, ())
