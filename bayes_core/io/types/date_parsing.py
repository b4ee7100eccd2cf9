"""Detection and parsing of date columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_core.array_utils import Array
from bayes_core.io.cell_grid import as_numpy, factorize_text, match_regex
from bayes_core.io.read_issues import ReadIssue
from bayes_core.io.reading_options import ColumnOptions
from bayes_core.io.types.factorized_column import FactorizedColumn, are_likely_typos
from bayes_core.io.types.number_notation import DATETIME_PATTERN
from bayes_core.io.types.number_parsing import ParsedColumn

_UNAMBIGUOUS_FORMATS = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%d-%b-%y", "%b-%d-%Y", "%B-%d-%Y")
_FORMATS_BY_DAY_FIRST = {True: ("%d-%m-%Y", "%d-%m-%y"), False: ("%m-%d-%Y", "%m-%d-%y")}


def parse_dates(
    column: FactorizedColumn, is_missing: Array, options: ColumnOptions
) -> ParsedColumn | ReadIssue | None:
    """Parse `column` as dates.

    Return the parsed column, an issue that the user must resolve first, or None if it does not hold dates.
    """
    is_forced = options.type == "date"
    if not is_forced and not (match_regex(column.cells, DATETIME_PATTERN) & ~is_missing).any():
        return None
    parts = pc.extract_regex(column.cells, DATETIME_PATTERN)
    fields = {field.name: part.fill_null("") for field, part in zip(parts.type, parts.flatten(), strict=True)}
    orders = [True, False] if options.day_first is None else [options.day_first]
    candidates = sorted(
        (_parse_days(fields["day"], day_first) for day_first in orders),
        key=lambda days: column.counts[np.isnat(days) & ~is_missing].sum(),
    )
    days, alternative_days = candidates[0], candidates[-1]
    if (is_invalid := np.isnat(days) & ~is_missing).any():
        are_typos = are_likely_typos(is_invalid[~is_missing], column.counts[~is_missing])
        return column.build_issue("stray date?", is_invalid) if is_forced or are_typos else None
    if (
        not np.isnat(alternative_days[~is_missing]).any()
        and (is_ambiguous := (days != alternative_days) & ~is_missing).any()
    ):
        return column.build_issue("day first?", is_ambiguous)
    timestamps = np.where(is_missing, np.datetime64("NaT", "us"), days + _parse_time_of_day(fields))
    return ParsedColumn(timestamps[column.codes], [ReadIssue(kind="dates", column=column.name)])


def _parse_days(date_text: pa.Array, day_first: bool) -> Array:
    cells, codes = factorize_text(pa.chunked_array([date_text]))
    cells = pc.replace_substring_regex(cells, r"([A-Za-z]+)", r"-\1-")
    cells = pc.utf8_trim(pc.replace_substring_regex(cells, r"[-/., ]+", "-"), "-")
    text = pd.Series(cells.to_pandas())
    days = np.full(len(text), np.datetime64("NaT", "us"))
    for date_format in (*_UNAMBIGUOUS_FORMATS, *_FORMATS_BY_DAY_FIRST[day_first]):
        if (is_unparsed := np.isnat(days)).any():
            days[is_unparsed] = pd.to_datetime(
                text[is_unparsed], format=date_format, errors="coerce"
            ).to_numpy("datetime64[us]")
    return days[codes]


def _parse_time_of_day(fields: dict[str, pa.Array]) -> Array:
    """Return each cell's time since midnight, converted to UTC if the cell has a UTC offset."""

    def parse_field(name: str) -> Array:
        return as_numpy(pc.if_else(pc.equal(fields[name], ""), "0", fields[name]).cast(pa.float64()))

    meridiem = as_numpy(pc.utf8_lower(fields["half"]))
    clock_hour = parse_field("hour")
    hour = np.where(meridiem == "", clock_hour, clock_hour % 12 + np.where(meridiem == "pm", 12, 0))
    utc_offset_minutes = np.where(match_regex(fields["zone_sign"], "-"), -1, 1) * (
        60 * parse_field("zone_hour") + parse_field("zone_minute")
    )
    seconds = 60 * (60 * hour + parse_field("minute") - utc_offset_minutes) + parse_field("second")
    return np.asarray(np.round(1e6 * seconds).astype("timedelta64[us]"))
