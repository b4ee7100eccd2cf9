"""Tests reading R data files. R saved the fixtures, and their make.sh lists the values."""

import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.scenario import secondary_tables
from bayes_core.scenario.edits import model_changes
from tests.io.sample_files import FIXTURE_DIRECTORY, get_cells


def test_every_column_type_is_read_or_reported():
    table = bc.read_table(FIXTURE_DIRECTORY / "kinds.rds")
    assert get_cells(table) == {
        "y": [1.5, 2.5, 4],
        "same": [1, 2, 3],
        "same (3)": [3, 2, 1],
        "scaled": [-1, 0, 1],
        "ranged": [5, None, 7],
        "shared": ["other (1)", "north", "other (3)"],
        "count": [1000, None, -3],
        "id": ["9007199254740993", None, "2"],
        "local": list(pd.date_range("2026-01-05 23:00", periods=3, freq="s")),
        "clock": [1.5, 30, None],
        "followed": [30, 31, 32],
        "day": [pd.Timestamp("2026-01-01"), pd.Timestamp("2026-01-02"), None],
        "written": ["0.3", None, "1e+05"],
        "parsed": [pd.Timestamp("2026-03-02 09:30"), None, pd.Timestamp("1969-12-31")],
        # The local times are 01:00, 01:00 and 02:00, because daylight saving time ends.
        "night": list(pd.date_range("2024-11-03 00:00", periods=3, freq="h")),
        "midnight": [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-07-01"), None],
    }
    notes = " ".join(table.attrs["notes"])
    for expected in (
        "'listed' was left out, since it holds lists",
        "'pair' was left out, since it holds a matrix",
        "'period' was left out, since it holds R's Period objects",
        "In 'ranged', the file declares '-8' missing, on line 2",
        "'local' is read in UTC",
        "'night' spans a change of the clocks in America/New_York",
        "'followed' holds durations, in days",
        "In 'day', row 3 has 1000020454",
    ):
        assert expected in notes


def test_timestamp_with_time_zone_has_no_utc_note():
    assert "UTC" not in " ".join(bc.read_table(FIXTURE_DIRECTORY / "trial.rda", sheet="extra").attrs["notes"])


def test_workspace_tables_are_read_and_other_objects_are_skipped():
    path = FIXTURE_DIRECTORY / "workspace.rda"
    assert bc.sheet_names(path) == ["points", "grid"]
    table = bc.read_table(path)
    assert get_cells(table) == {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}
    assert table.attrs["notes"][0].startswith("Objects that are not tables were left out ('counts', 'double'")
    assert get_cells(bc.read_table(path, sheet="grid")) == {"a": [1, 2, 3], "b": [4, None, 6]}
    with pytest.raises(bc.InputError, match="no data frame 'counts'"):
        bc.read_table(path, sheet="counts")


def test_undeclared_encoding_defaults_to_windows_1252():
    table = bc.read_table(FIXTURE_DIRECTORY / "windows.rds")
    assert (get_cells(table)["site"], "Windows-1252" in table.attrs["notes"][0]) == (["Köln", "Graz"], True)
    assert get_cells(bc.read_table(FIXTURE_DIRECTORY / "windows.rds", encoding="cp1251"))["site"][0] == "Kцln"


def test_test_set_durations_are_converted_to_training_units():
    file = (FIXTURE_DIRECTORY / "waits.rda").read_bytes()
    scenario = bc.Scenario(source=bc.Source.read(file), formula="y ~ waited")
    in_hours = secondary_tables.read_secondary_file(
        scenario, file, "test", bc.ReadingOptions(sheet="in_hours")
    )
    assert in_hours.load().table["waited"].tolist() == [24, 48, 96, 120]
    assert scenario.replace(test_rows=in_hours).test_table["waited"].tolist() == [1, 2, 4, 5]


def test_legacy_scenario_maps_duplicate_name_to_last_column():
    file = (FIXTURE_DIRECTORY / "kinds.rds").read_bytes()
    source = bc.Source.read(file, "kinds.rds")
    # In format 2, the duplicate name "same" refers to the last of the two columns.
    legacy_source = bc.Source(
        name=source.name, digest="0", fingerprint=source.fingerprint, from_format_2=True
    )
    scenario = bc.Scenario(
        source=legacy_source, formula="y ~ same", guesses=[bc.Guess(case={"same": 3}, value=1)]
    )
    opened = model_changes.with_file(scenario, file, "kinds.rds")[0]
    assert (opened.formula, dict(opened.guesses[0].case)) == ("y ~ `same (3)`", {"same (3)": 3})
