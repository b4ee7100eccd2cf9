"""Tests reading files with typed columns. R and its haven package saved the fixtures."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import bayes_core as bc
from bayes_core import limits
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests.io.sample_files import FIXTURE_DIRECTORY, get_cells

pytestmark = pytest.mark.slow

TRIAL = {
    "seen": [
        None if day is None else pd.Timestamp("2025-12-30") + pd.Timedelta(days=day)
        for day in (0, 1, 3, None, 40, 41)
    ],
    "age": [31, 45, None, 52, 28, 60],
    "gain": [0.5, 2.25, 1.125, -0.75, 3, None],
}
ARMS = ["control", "high", "low", "control", None, "low"]
LABELLED_FILES = ["trial.sav", "trial.dta", "trial.rds", "trial.rda", "labelled.rds"]


@pytest.mark.parametrize("name", [*LABELLED_FILES, "trial.xpt", "trial.sas7bdat"])
def test_numbers_dates_and_declared_missing_values_are_read(name):
    assert get_cells(bc.read_table(FIXTURE_DIRECTORY / name)[list(TRIAL)]) == TRIAL


@pytest.mark.parametrize("name", [*LABELLED_FILES, "Parquet"])
def test_level_order_survives_serialization(name):
    ordered = pd.DataFrame({"arm": pd.Categorical(ARMS, ["control", "low", "high"]), "gain": TRIAL["gain"]})
    source = bc.Source.read(ordered.to_parquet() if name == "Parquet" else FIXTURE_DIRECTORY / name)
    scenario = bc.Scenario(source=source, formula="gain ~ arm")
    for opened in (scenario, bc.load_scenario(serialize_scenario(scenario))):
        assert get_cells(opened.table)["arm"] == ARMS
        assert opened.data.design.names == ["Intercept", "arm[low]", "arm[high]"]


def test_reading_options_apply_to_typed_columns():
    path = FIXTURE_DIRECTORY / "trial.sav"
    assert bc.read_table(path).attrs["descriptions"] == {"arm": "Treatment arm"}
    assert get_cells(bc.read_table(path, columns={"arm": {"type": "number"}}))["arm"] == [1, 3, 2, 1, None, 2]
    table = bc.read_table(path, missing=[3, 60], drop=[1])
    assert (get_cells(table)["age"], get_cells(table)["arm"]) == ([45, None, 52, 28, None], [None, *ARMS[2:]])
    merged = bc.read_table(path, columns={"arm": {"recode": {"low": "active", "high": "active"}}})
    assert list(merged["arm"].cat.categories) == ["control", "active"]


def test_scale_with_labelled_endpoints_remains_numeric(tmp_path):
    table = pd.DataFrame({"mood": [1.0, 2, 3, 4, 5], "note": ["NA", "", "b", "c", "d"]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels={"mood": {1: "low", 5: "high"}})
    assert get_cells(bc.read_table(tmp_path / "a.sav")) == {
        "mood": [1, 2, 3, 4, 5],
        "note": ["NA", None, "b", "c", "d"],
    }


def test_r_row_names_text_logicals_and_timestamps_are_read():
    trial = bc.read_table(FIXTURE_DIRECTORY / "trial.rds")
    assert (trial.index[0], get_cells(trial)["site"]) == (
        "p1",
        ["Århus", "NA", "Århus", None, "Köln", "Köln"],
    )
    assert bc.sheet_names(FIXTURE_DIRECTORY / "trial.rda") == ["trial", "extra"]
    extra = get_cells(bc.read_table(FIXTURE_DIRECTORY / "trial.rda", sheet="extra"))
    assert (extra["n"], extra["on"], str(extra["at"][0])) == (
        [1, 2, 3],
        ["TRUE", None, "FALSE"],
        "2026-01-05 09:30:00",
    )


def test_files_exceeding_limits_are_rejected(monkeypatch, tmp_path):
    with pytest.raises(bc.InputError, match="past the limit"):
        bc.read_table(FIXTURE_DIRECTORY / "long.rds")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 100_000)
    zeros, repeated = io.BytesIO(), io.BytesIO()
    pq.write_table(pa.table({"x": np.zeros(200_000)}), zeros)
    pq.write_table(pa.table({"x": ["long " * 2000] * 500}), repeated)
    pyreadstat.write_sav(pd.DataFrame({"x": np.zeros(200_000)}), tmp_path / "a.zsav", compress=True)
    pyreadstat.write_xport(pd.DataFrame({"x": np.ones(110_000)}), tmp_path / "a.xpt")
    for file in (zeros.getvalue(), repeated.getvalue(), tmp_path / "a.zsav", tmp_path / "a.xpt"):
        with pytest.raises(bc.InputError, match="past the limit"):
            bc.read_table(file)


def test_reader_crash_raises_input_error():
    raw = bytearray((FIXTURE_DIRECTORY / "trial.sav").read_bytes())
    raw[180] = 255
    with pytest.raises(bc.InputError, match="not a readable SPSS file"):
        bc.read_table(bytes(raw))
