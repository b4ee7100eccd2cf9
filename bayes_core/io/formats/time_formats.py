"""Converts numbers to dates or durations according to the display format that a file declares."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from bayes_core.array_utils import Array
from bayes_core.io.read_issues import IssueKind, ReadIssue

type TimeUnit = Literal["ns", "us", "ms", "s", "day", "week", "month", "quarter", "half-year"]

_MICROSECONDS_PER_UNIT = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6, "day": 86_400e6}
_PERIODS_PER_YEAR = {"week": 52, "month": 12, "quarter": 4, "half-year": 2}
_MIN_TIMESTAMP, _MAX_TIMESTAMP = np.datetime64("0001-01-01", "us"), np.datetime64("9999-12-31T23:59:59", "us")
# This bound is far outside the years 1 to 9999, but fits in a 64-bit integer.
_MAX_MICROSECONDS = 1e18
# Each of these months began immediately after a leap second.
_LEAP_SECOND_MONTHS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 1983-07 1985-07 "
    "1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01 2012-07 2015-07 "
    "2017-01"
)


@dataclass(frozen=True)
class TimeFormat:
    """A time encoding, in which values count `unit`s since the date `origin`.

    If `origin` is None, the values are durations or times of day. `name` is the format's name in the file.
    `clock_origin` is the origin of a format that displays only the time of day, even for values that
    include a date. `has_leap_seconds` says that the counts include leap seconds.
    """

    unit: TimeUnit
    origin: str | None = None
    name: str = ""
    has_leap_seconds: bool = False
    clock_origin: str | None = None


UNIX_ORIGIN, _SPSS_ORIGIN, _ORIGIN_1960 = "1970-01-01", "1582-10-14", "1960-01-01"
_WIDTH_PATTERN = r"\d*\.?\d*"
_STATA_TIME_PATTERN = r"(?:[Hh][Hh]|[Mm][Mm]|[Ss][Ss]|\.s+|[Aa]\.?[Mm]\.?|[-:_., ]|!.)+"
_FORMATS: dict[str, dict[str, TimeFormat]] = {
    "SPSS": {
        rf"(?:[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR){_WIDTH_PATTERN}": TimeFormat("s", _SPSS_ORIGIN),
        rf"[DM]?TIME{_WIDTH_PATTERN}": TimeFormat("s"),
    },
    "Stata": {
        rf"%-?t[cC]{_STATA_TIME_PATTERN}": TimeFormat("ms", clock_origin=_ORIGIN_1960),
        r"%-?tc.*": TimeFormat("ms", _ORIGIN_1960),
        r"%-?tC.*": TimeFormat("ms", _ORIGIN_1960, has_leap_seconds=True),
        r"%-?t?d.*": TimeFormat("day", _ORIGIN_1960),
        r"%-?tw.*": TimeFormat("week", _ORIGIN_1960),
        r"%-?tm.*": TimeFormat("month", _ORIGIN_1960),
        r"%-?tq.*": TimeFormat("quarter", _ORIGIN_1960),
        r"%-?th.*": TimeFormat("half-year", _ORIGIN_1960),
    },
    "SAS": {
        r"(?:DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YYQC)|NLDATM|(?:[BE]|IS)8601D[TNZX])"
        + _WIDTH_PATTERN: TimeFormat("s", _ORIGIN_1960),
        r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|W(?:EEK|ORD)DAT[EX]"
        rf"|NLDATE|EURDFD[DE]|(?:[BE]|IS)8601DA){_WIDTH_PATTERN}": TimeFormat("day", _ORIGIN_1960),
        rf"(?:TOD|TIMEAMPM){_WIDTH_PATTERN}": TimeFormat("s", clock_origin=_ORIGIN_1960),
        rf"(?:TIME|HHMM|HOUR|MMSS|(?:[BE]|IS)8601TM){_WIDTH_PATTERN}": TimeFormat("s"),
    },
}


def find_time_format(package: str, name: str) -> TimeFormat | None:
    """Return the time format for the display format `name` of `package`, or None for plain numbers."""
    normalized_name = name if package == "Stata" else name.upper()
    matches = (
        candidate
        for pattern, candidate in _FORMATS[package].items()
        if re.fullmatch(pattern, normalized_name)
    )
    time_format = next(matches, None)
    return None if time_format is None else replace(time_format, name=name[:100])


def convert_times(
    ticks: pd.Series, time_format: TimeFormat, lines: Array, keep_ticks: bool = False
) -> tuple[pd.Series, list[ReadIssue]]:
    """Convert `ticks` to dates, or to durations in hours, and return them with their issues.

    Dates stay numeric if `keep_ticks` is true, or if most of them fall outside the years 1 to 9999.
    """
    numbers = ticks.to_numpy(float, na_value=np.nan)
    origin = time_format.origin
    if time_format.clock_origin and np.any(
        np.abs(numbers) > 366 * _MICROSECONDS_PER_UNIT["day"] / _MICROSECONDS_PER_UNIT[time_format.unit]
    ):
        origin = time_format.clock_origin
    if origin is None:
        hours = numbers / (3600e6 / _MICROSECONDS_PER_UNIT[time_format.unit])
        return pd.Series(hours), [ReadIssue(kind="duration")]
    if keep_ticks:
        return ticks, []

    timestamps = _compute_timestamps(numbers, time_format, origin)
    is_filled = ~np.isnan(numbers)
    is_out_of_range = is_filled & ~((timestamps >= _MIN_TIMESTAMP) & (timestamps <= _MAX_TIMESTAMP))
    if 2 * is_out_of_range.sum() > is_filled.sum():
        return ticks, [ReadIssue(kind="not dates", cells=(time_format.name,))]
    kind: IssueKind = "periods" if time_format.unit in _PERIODS_PER_YEAR else "declared dates"
    issues = [ReadIssue(kind=kind, cells=(time_format.name,))]
    if is_out_of_range.any():
        cells = (f"{number:.15g}" for number in numbers[is_out_of_range][:100])
        issues.append(ReadIssue.from_lines("impossible date", lines[is_out_of_range], cells))
    return pd.Series(np.where(is_filled & ~is_out_of_range, timestamps, np.datetime64("NaT", "us"))), issues


def _compute_timestamps(numbers: Array, time_format: TimeFormat, origin: str) -> Array:
    """Return the timestamp of each of `numbers`. A period, such as a month, maps to its first day."""
    if periods_per_year := _PERIODS_PER_YEAR.get(time_format.unit):
        periods = np.floor(np.nan_to_num(numbers).clip(-1e6, 1e6)).astype(int)
        years, period_index = np.divmod(periods, periods_per_year)
        january = (np.datetime64(origin, "Y") + years.clip(-1e5, 1e5).astype("m8[Y]")).astype("M8[M]")
        step = (
            np.timedelta64(7, "D")
            if time_format.unit == "week"
            else np.timedelta64(12 // periods_per_year, "M")
        )
        return np.asarray(january + period_index * step, "M8[us]")
    scale = _MICROSECONDS_PER_UNIT[time_format.unit]
    bounded = np.nan_to_num(numbers).clip(-_MAX_MICROSECONDS / scale, _MAX_MICROSECONDS / scale)
    # Whole units are converted as integers, because a float cannot hold microseconds since 1582 exactly.
    whole_units = np.floor(bounded) if scale >= 1 else np.zeros_like(bounded)
    remainder_microseconds = np.round((bounded - whole_units) * scale).astype(np.int64)
    elapsed = whole_units.astype(np.int64) * int(scale) + remainder_microseconds
    timestamps = np.datetime64(origin, "us") + elapsed.astype("m8[us]")
    if time_format.has_leap_seconds:
        second = np.timedelta64(1, "s")
        month_starts = np.array(_LEAP_SECOND_MONTHS.split(), "M8[us]")
        # In the stored counts, the k-th of these months starts k seconds late.
        stored_starts = month_starts + np.arange(1, len(month_starts) + 1) * second
        timestamps -= np.searchsorted(stored_starts, timestamps, "right") * second
    return np.asarray(timestamps)
