"""Tests that column types declared by SPSS, Stata, SAS, Parquet and workbook files are preserved."""

import io
import uuid
import zipfile
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayes_core as bc
from bayes_core import limits
from bayes_core.io.types.column_values import widen_column
from bayes_core.scenario import secondary_tables
from tests.io.sample_files import FIXTURE_DIRECTORY, get_cells, make_workbook, write_statistical_file

pytestmark = pytest.mark.slow

LEAP_DAY = pd.Timestamp("2024-02-29")
DAYS_FROM_1960 = (LEAP_DAY - pd.Timestamp("1960-01-01")).days
SECONDS_FROM_1582 = 86_400 * (LEAP_DAY.toordinal() - date(1582, 10, 14).toordinal())


def read_formatted_column(extension, display_format, values, **options):
    file = write_statistical_file(extension, {"x": values}, variable_format={"x": display_format})
    return bc.read_table(file, **options)


def read_arrow_columns(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return bc.read_table(file.getvalue())


def read_formatted_columns(extension, values_by_format, **options):
    """Read a table with one column per display format, named after that format.

    All columns share one file, which is faster than one file per format.
    """
    names = {f"x{index}": name for index, name in enumerate(values_by_format)}
    columns = {column: values_by_format[name] for column, name in names.items()}
    options = {"columns": dict.fromkeys(names, options)}
    file = write_statistical_file(extension, columns, variable_format=names)
    return bc.read_table(file, **options).rename(columns=names)


@pytest.mark.parametrize(
    ("extension", "display_formats", "units_per_hour"),
    [
        ("sav", ("TIME8", "TIME11.2", "DTIME14", "MTIME5"), 3600),
        ("dta", ("%tcHH:MM", "%tcHH:MM:SS.sss", "%tchh:MM_am"), 3.6e6),
        ("xpt", ("TIME8.", "HHMM5.", "TOD8."), 3600),
    ],
)
def test_durations_are_read_as_hours_without_wrapping(extension, display_formats, units_per_hour):
    counts = np.array([1.5, 30.25, np.nan, -2]) * units_per_hour
    table = read_formatted_columns(extension, dict.fromkeys(display_formats, counts))
    assert get_cells(table) == {name: [1.5, 30.25, None, -2] for name in display_formats}
    assert sum("a number of hours" in note for note in table.attrs["notes"]) == len(display_formats)


DATE_FORMAT_CASES = {
    "dta": {
        **dict.fromkeys(("%td", "%tdnn/dd/CCYY", "%-td", "%dD_m_Y"), (DAYS_FROM_1960, LEAP_DAY)),
        "%tcCCYY-NN-DD_HH:MM": (DAYS_FROM_1960 * 864e5 + 1500, "2024-02-29 00:00:01.5"),
        "%tcHH:MM": (DAYS_FROM_1960 * 864e5 + 36e5, "2024-02-29 01:00"),
        # There were 27 leap seconds before LEAP_DAY, and none before 1972.
        "%tC": (DAYS_FROM_1960 * 864e5 + 27_000, LEAP_DAY),
        "%-tC": (864e5, "1960-01-02"),
        "%tw": (52 * 64 + 2, "2024-01-15"),
        "%tmMon_CCYY": (12 * 64 + 1, "2024-02-01"),
        "%tq": (-1, "1959-10-01"),
        "%th": (129, "2024-07-01"),
    },
    "sav": {
        **dict.fromkeys(("MOYR8", "QYR8", "WKYR10", "ADATE10"), (SECONDS_FROM_1582, LEAP_DAY)),
        "DATETIME23.2": (SECONDS_FROM_1582 + 61.25, "2024-02-29 00:01:01.25"),
    },
    "xpt": {
        **dict.fromkeys(("MONYY7.", "WORDDATE18.", "YYMMDD10."), (DAYS_FROM_1960, LEAP_DAY)),
        "DTDATE9.": (DAYS_FROM_1960 * 86_400, LEAP_DAY),
    },
}


@pytest.mark.parametrize("extension", DATE_FORMAT_CASES)
def test_dates_are_read_under_any_display_format(extension):
    counts = {name: [float(count), np.nan] for name, (count, _) in DATE_FORMAT_CASES[extension].items()}
    expected = {
        name: [pd.Timestamp(timestamp), None] for name, (_, timestamp) in DATE_FORMAT_CASES[extension].items()
    }
    assert get_cells(read_formatted_columns(extension, counts)) == expected
    as_stored = read_formatted_columns(extension, counts, type="number")
    assert get_cells(as_stored) == {name: [count, None] for name, (count, _) in counts.items()}


def test_year_and_numeric_formats_remain_numeric():
    columns = {"%ty": [2003.0, 2007], "%9.2f": [3.0, 7]}
    assert get_cells(read_formatted_columns("dta", columns)) == columns


@pytest.mark.parametrize("invalid_value", [5e11, -1e300])
def test_out_of_range_date_is_missing_and_reported(invalid_value):
    table = read_formatted_column("sav", "DATE11", [SECONDS_FROM_1582, invalid_value, SECONDS_FROM_1582])
    assert get_cells(table)["x"] == [LEAP_DAY, None, LEAP_DAY]
    assert f"In 'x', row 2 has {invalid_value:.15g}," in table.attrs["notes"][0]


def test_date_format_on_non_date_column_preserves_values():
    table = read_formatted_column("dta", "%td", [1.7e12, 1.8e12, 5.0])
    assert (get_cells(table)["x"], "stays numbers" in table.attrs["notes"][0]) == ([1.7e12, 1.8e12, 5], True)


@pytest.mark.parametrize("kind", ["Stata", "Parquet", "DataFrame", "Source.of"])
def test_float32_filters_and_level_names_use_shortest_decimal(kind):
    table = pd.DataFrame({"dose": np.float32([0.1, 0.2, 0.3] * 4), "y": np.arange(12.0) ** 2})
    table.to_stata(file := io.BytesIO(), write_index=False)
    table = {
        "Stata": lambda: bc.read_table(file.getvalue()),
        "Parquet": lambda: bc.read_table(table.to_parquet()),
        "DataFrame": lambda: table,
        "Source.of": lambda: bc.Source.of(table).load().table,
    }[kind]()
    data = bc.Regression("y ~ C(dose)", table, filters=[bc.Filter(column="dose", high=0.2)])
    assert (data.n, data.design.names[1]) == (8, "dose[0.2]")
    assert bc.Regression("y ~ dose", table, filters=[bc.Filter(column="dose", without=[0.2])]).n == 8
    assert np.isfinite(bc.fit(data).predict({"dose": np.float32([0.2])}).to_numpy(float)).all()


def test_float32_widening_matches_numpy_and_is_lossless():
    rng = np.random.default_rng(5)
    stored = np.float32(rng.normal(size=5000) * 10.0 ** rng.integers(-12, 7, 5000))
    stored[:2500] = [float(f"{value:.3g}") for value in stored[:2500]]
    assert widen_column(pd.Series(stored)).tolist() == [float(str(value)) for value in stored]
    extremes = np.float32([123456792, 3e38, 1e-45, 0, np.inf, np.nan])
    widened = widen_column(pd.Series(extremes)).to_numpy()
    assert (widened[0], np.array_equal(np.float32(widened), extremes, equal_nan=True)) == (123456792, True)


def test_codes_with_same_label_remain_distinct_until_merged():
    labels = {"x": {1: "other", 2: "north", 3: "other", 4: "other (1)"}}
    file = write_statistical_file("sav", {"x": [3.0, 1, 2, 4]}, variable_value_labels=labels)
    source = bc.Source.read(file)
    assert get_cells(source.load().table)["x"] == ["other (3)", "other (1) (1)", "north", "other (1)"]
    (issue,) = source.account.findings
    merged = source.reread(source.describe_issue(issue).resolutions["merge"]())
    assert get_cells(merged.load().table)["x"] == ["other", "other", "north", "other (1)"]
    assert [issue.kind for issue in merged.account.findings] == ["recoded"]


def test_duplicate_label_is_disambiguated_when_other_code_is_absent():
    labels = {"x": {1: "other", 2: "north", 3: "other"}}
    file = write_statistical_file("dta", {"x": [3, 2]}, variable_value_labels=labels)
    assert get_cells(bc.read_table(file))["x"] == ["other (3)", "north"]


def test_missing_codes_match_stored_value_or_displayed_time():
    table = read_formatted_column("sav", "TIME8", [3600.0, -99, 25_920, 7200, 0], missing=[-99, "7:12", 2])
    assert get_cells(table)["x"] == [1, None, None, None, 0]
    file = make_workbook(runs=[["x", "y"], [time(7, 12), 1], [time(1, 30), 4], [time(2), 2]])
    assert get_cells(bc.read_table(file, missing=["7:12"]))["x"] == [None, 1.5, 2]


def test_spss_declared_missing_values_are_reported():
    ranges = {"x": [{"lo": -9, "hi": -1}, 99], "note": ["X"]}
    file = write_statistical_file("sav", {"x": [-8.0, 5, 99], "note": ["a", "X", ""]}, missing_ranges=ranges)
    table = bc.read_table(file)
    assert get_cells(table) == {"x": [None, 5, None], "note": ["a", None, None]}
    assert table.attrs["notes"][0] == "In 'x', the file declares '-8' and '99' missing, on lines 1 and 3."


def test_uploaded_cases_with_labelled_endpoints_remain_numeric():
    labels = {"x": {1: "low", 7: "high"}}
    data, cases = (
        write_statistical_file("sav", {"x": values, "y": np.sqrt(values)}, variable_value_labels=labels)
        for values in (np.arange(1.0, 8), np.array([1.0, 7, 4]))
    )
    scenario = bc.Scenario(source=bc.Source.read(data), formula="y ~ x")
    uploaded = secondary_tables.read_secondary_file(scenario, cases, "cases.sav")
    assert scenario.replace(uploaded_cases=uploaded).cases["x"].tolist() == [1, 7, 4]


def test_parquet_int128_is_dropped_and_float16_is_widened():
    columns = {"wide": pl.Series([1, 2], dtype=pl.Int128), "y": [1.5, 2]}
    pl.DataFrame(columns, strict=False).write_parquet(file := io.BytesIO())
    table = bc.read_table(file.getvalue())
    assert (get_cells(table), "'wide' was left out" in table.attrs["notes"][0]) == ({"y": [1.5, 2]}, True)
    assert get_cells(read_arrow_columns(x=np.float16([0.2, 1.001, 2048])))["x"] == [0.2, 1.001, 2048]


def test_spss_portable_file_is_read():
    values = [0.2, 0.1, 1234.5678, -1e-7, np.nan, 0.7, 1 / 3]
    file = write_statistical_file("por", {"X": values, "S": list("abcdefg")})
    assert get_cells(bc.read_table(file))["S"] == list("abcdefg")
    assert get_cells(bc.read_table(file))["X"] == [*values[:4], None, 0.7, pytest.approx(1 / 3, rel=1e-14)]


@pytest.mark.parametrize("unused_byte", [0, 0x45])
def test_legacy_stata_file_is_read_regardless_of_unused_header_byte(unused_byte):
    pd.DataFrame({"site": ["Köln", "Graz"]}).to_stata(file := io.BytesIO(), write_index=False, version=114)
    table = bc.read_table(file.getvalue()[:3] + bytes([unused_byte]) + file.getvalue()[4:])
    assert (get_cells(table), "Windows-1252" in table.attrs["notes"][0]) == ({"site": ["Köln", "Graz"]}, True)


def test_size_limit_counts_text_content_not_field_width(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    nearly_empty = write_statistical_file("sav", {"note": ["a" * 2000, *["b"] * 999]}, compress=True)
    assert get_cells(bc.read_table(nearly_empty))["note"][1:] == ["b"] * 999
    for row_count in (1000, 50_000):
        with pytest.raises(bc.InputError, match="past the limit"):
            bc.read_table(write_statistical_file("sav", {"note": ["a" * 2000] * row_count}, compress=True))


@pytest.mark.parametrize(
    ("member_name", "manifest", "program"),
    [
        ("META-INF/MANIFEST.MF", "Created-By: jamovi 2.6\nJASP-Archive-Version: 1", "jamovi"),
        ("META-INF/MANIFEST.MF", "Created-By: JASP 0.16", "JASP"),
        ("manifest.json", '{"jaspArchiveVersion": "5.0.0"}', "JASP"),
    ],
)
def test_jamovi_and_jasp_files_raise_error_naming_program(member_name, manifest, program):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(member_name, manifest)
    with pytest.raises(bc.InputError, match=f"This is a {program} file. In {program}, .* Export"):
        bc.read_table(file.getvalue())


def test_parquet_preserves_pandas_types():
    original = pd.DataFrame(
        {
            "cylinders": pd.Categorical([8, 4, None, 10]),
            "month": pd.PeriodIndex(["2020-01", "2020-02", None, "1969-12"], freq="M"),
            "quarter": pd.period_range("2020Q1", periods=4, freq="Q-MAR"),
            "waited": pd.to_timedelta([1.5, 30, None, 0], unit="h"),
            "y": [1.0, 2, 4, 8],
        }
    )
    table = bc.read_table(original.to_parquet())
    assert list(table["cylinders"].cat.categories) == [4, 8, 10]
    assert get_cells(bc.Source.read(original.to_parquet()).load().table)["cylinders"] == [
        "8",
        "4",
        None,
        "10",
    ]
    assert get_cells(table)["month"] == [
        *map(pd.Timestamp, ("2020-01", "2020-02")),
        None,
        pd.Timestamp("1969-12"),
    ]
    assert table["quarter"].tolist() == original["quarter"].dt.start_time.tolist()
    assert get_cells(table)["waited"] == [1.5, 30, None, 0]


def test_parquet_drops_only_unsupported_columns():
    table = read_arrow_columns(
        key=pa.array([uuid.UUID(int=2**127 + index).bytes for index in range(3)], pa.uuid()),
        tags=[[1], [], [2, 3]],
        point=[{"x": 1, "name": "a"}] * 3,
        name=["a", None, "b"],
        long=[2**53 + 1, None, 3],
        count=[1, None, 3],
        price=[Decimal("0.30"), Decimal("19.99"), None],
        clock=[time(9, 30), None, time(0)],
        day=pa.array([19_782, 2**30, 0], pa.date32()),
        moment=pa.array([0, 0, 2**62], pa.timestamp("ms")),
        nothing=pa.nulls(3),
    )
    assert get_cells(table) == {
        "name": ["a", None, "b"],
        "long": ["9007199254740993", None, "3"],
        "count": [1, None, 3],
        "price": [0.3, 19.99, None],
        "clock": [9.5, None, 0],
        "day": [LEAP_DAY, None, pd.Timestamp(0)],
        "moment": [pd.Timestamp(0), pd.Timestamp(0), None],
        "nothing": [None] * 3,
    }
    assert table.attrs["notes"][:2] == [
        "The column 'key' was left out, since it holds UUIDs.",
        "The column 'tags' was left out, since it holds lists or records.",
    ]
    with pytest.raises(bc.InputError, match=r"No column .* holds lists"):
        read_arrow_columns(tags=[[1]])


def test_duplicate_parquet_column_names_are_disambiguated():
    pq.write_table(pa.Table.from_arrays([["a", "b"], [1.0, 2.0]], ["x", "x"]), file := io.BytesIO())
    assert get_cells(bc.read_table(file.getvalue())) == {"x": ["a", "b"], "x (2)": [1, 2]}


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_workbook_durations_are_read_as_hours(extension):
    table = bc.read_table(FIXTURE_DIRECTORY / f"durations.{extension}")
    assert get_cells(table)["elapsed"] == get_cells(table)["clock"] == [1.5, 30.25, 0.5, 49, None]
    assert "a number of hours" in table.attrs["notes"][0]
    assert (
        get_cells(bc.read_table(FIXTURE_DIRECTORY / f"durations.{extension}", text=["elapsed"]))["elapsed"][0]
        == "01:30:00"
    )


@pytest.mark.parametrize("invalid_cell", [90, "lost", "1:10"])
def test_unitless_cell_in_duration_column_raises_stray_word_error(invalid_cell):
    times = [timedelta(hours=30), time(1, 30), invalid_cell, "NA", 0, time(2)]
    file = make_workbook(runs=[["x", "y"], *([value, 7 * index % 5] for index, value in enumerate(times))])
    with pytest.raises(bc.StrayWordError, match=f"'x' holds durations, but row 3 .* has '{invalid_cell}'"):
        bc.Regression("y ~ x", bc.read_table(file))
    assert get_cells(bc.read_table(file, missing=[invalid_cell]))["x"] == [30, 1.5, None, None, 0, 2]


def test_csv_times_remain_text():
    assert get_cells(bc.read_table(b"x,y\n1:10,1\n2:20,4\n"))["x"] == ["1:10", "2:20"]
