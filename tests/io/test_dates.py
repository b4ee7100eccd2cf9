"""Tests date parsing and the use of dates as predictors."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_core as bc
from bayes_core.scenario.storage.serialization import serialize_scenario
from tests import oracles
from tests.io.sample_files import read_column

DATES = pd.to_datetime(["2025-12-29", "2026-01-02", "2026-01-13", "2026-02-01", "2026-03-07"])
EPOCH_DAYS = np.array([(day.date() - datetime.date(1970, 1, 1)).days for day in DATES], dtype=float)
TABLE = pd.DataFrame({"day": DATES, "y": [3.0, 4.5, 4.0, 7.5, 11.0]})


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%d/%m/%y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d%b%Y",
    ],
)
def test_common_date_formats_are_parsed(date_format):
    assert read_column(*DATES.strftime(date_format), "")["x"].tolist() == [*DATES, pd.NaT]


def test_times_and_utc_offsets_are_parsed():
    cells = ["2026-01-13", "2026-01-13T14:30:15.5Z", "1/13/2026 12:05 AM", "2026-01-13 01:00:00+02:00"]
    expected = ["2026-01-13", "2026-01-13 14:30:15.5", "2026-01-13 00:05", "2026-01-12 23:00"]
    assert read_column(*cells)["x"].tolist() == list(map(pd.Timestamp, expected))


def test_ambiguous_dates_require_day_first_option():
    cells = ["01/02/2026", "03/04/2026", "05/05/2026"]
    with pytest.raises(bc.AmbiguousDateError, match=r"01/02/2026.*day_first=True"):
        bc.Regression("y ~ x", read_column(*cells))
    assert read_column(*cells, day_first=True)["x"][0] == pd.Timestamp("2026-02-01")
    assert read_column(*cells, day_first=False)["x"][0] == pd.Timestamp("2026-01-02")


@pytest.mark.parametrize(
    "dates", [DATES, DATES.as_unit("ns"), DATES.date, DATES.tz_localize("UTC")], ids=range(4)
)
def test_date_predictor_is_encoded_as_epoch_days(dates):
    posterior = bc.fit(bc.Regression("y ~ day", TABLE.assign(day=dates)))
    slope, intercept = np.polyfit(EPOCH_DAYS, TABLE["y"], 1)
    assert_allclose(posterior.beta.location, [intercept, slope])
    for cases in (
        TABLE.assign(day=dates),
        {"day": np.asarray(dates)},
        {"day": DATES.strftime("%F")},
        {"day": EPOCH_DAYS},
    ):
        assert_allclose(posterior.predict(cases)["estimate"], intercept + slope * EPOCH_DAYS)
    with pytest.raises(bc.InputError, match="'day' needs dates"):
        posterior.predict({"day": ["soon"]})


def test_date_predictor_can_be_categorical():
    data = bc.Regression('y ~ C(day, ref="2026-01-02")', TABLE.iloc[[0, 0, 1, 1]].assign(y=[1, 2, 4, 6]))
    assert data.design.names == ["Intercept", "day[2025-12-29]"]
    assert_allclose(bc.fit(data).predict(TABLE.head(2))["estimate"], [1.5, 5])


def test_guesses_with_dates_survive_serialization():
    guesses = [bc.Guess(case={"day": DATES[0]}, value=2), bc.Guess(case={"day": "2026-03-07"}, value=9)]
    scenario = bc.Scenario(source=bc.Source.of(TABLE), formula="y ~ day", guesses=guesses, a=1, b=1)
    loaded = bc.load_scenario(serialize_scenario(scenario))
    x = np.column_stack([np.ones(5), EPOCH_DAYS - EPOCH_DAYS[0]])
    expected = oracles.compute_posterior(
        x, TABLE["y"].to_numpy(), x[[0, 4]], np.array([2, 9]), np.ones(2), 1, 1
    )[0]
    assert loaded == scenario
    assert loaded.fit().beta.location[1] == pytest.approx(expected[1])
    assert bc.check(loaded.data, loaded.prior).guesses.shape[0] == 2
    assert bc.suggest_cases(loaded.data)["day"].between(DATES[0], DATES[-1]).all()
    assert bc.extrapolation(loaded.data, {"day": ["2026-01-20", "2027-01-01"]}).tolist() == [
        "",
        "day outside the data",
    ]
