"""Tests column type inference and the errors raised for ambiguous columns."""

import numpy as np
import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.io.types.number_notation import parse_number_input
from tests.io.sample_files import get_cells, read_column, read_text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "7.5 %", "-3%"], [12, 7.5, -3]),
        (["$200,500", "$1,250", "-$90", "($5)"], [200_500, 1250, -90, -5]),
        (["1.200,50 €", "3,10 €"], [1200.5, 3.1]),
        (["1 200", "13\xa0000", "1'500"], [1200, 13_000, 1500]),
        (["1,20,000", "35,500.5"], [120_000, 35_500.5]),
        (["1 year", "2 years", "0", "5 years"], [1, 2, 0, 5]),
        (["2 A", "3.5 A"], [2, 3.5]),
        (["4 m²", "5 m²"], [4, 5]),
        (["1e3", "+2", ".5", "2,5E-1".replace(",", ".")], [1000, 2, 0.5, 0.25]),
        (["1,5", "2", "2,5"], [1.5, 2, 2.5]),
        (["3", ":", "-", "..", "n.a.", "4.5"], [3, None, None, None, None, 4.5]),
        (["#DIV/0!", "#NULL!", "#WERT!", "#NV", "Err:502", "#NAME?", "2"], [None] * 6 + [2]),
        (["1.5", "None", "2.25", "7"], [1.5, None, 2.25, 7]),
        (["0", "None", "1", "1", "0"], [0, None, 1, 1, 0]),
    ],
)
def test_formatted_numbers_are_parsed(cells, expected):
    assert get_cells(read_column(*cells, header=1))["x"] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["1h30", "2h15", "1h45"],
        ["5ft11", "6ft2", "5ft4"],
        ["5m", "3mm", "2m", "7mm"],
        ["1A", "2A", "3A"],
        ["1st", "2nd", "3rd"],
        ["$5", "€6", "$7", "€8"],
        ["1,2,4", "2", "1,3"],
        ["10-19", "20-29", "10-19"],
        ["1.2.10", "1.3.11"],
        ["12:30", "13:45"],
        ["None", "10 mg", "20 mg", "None", "10 mg", "20 mg"],
        ["placebo", "placebo", *["5 mg", "10 mg"] * 4],
    ],
)
def test_non_numeric_text_is_preserved(cells):
    table = read_column(*cells * 3)
    assert list(table["x"]) == cells * 3
    assert bc.Regression("y ~ x", table).design.levels["x"] == tuple(sorted(set(cells)))


@pytest.mark.parametrize(
    ("cells", "separator", "expected_with_point", "expected_with_comma"),
    [
        (["1,234", "2,500"], ",", 1234, 1.234),
        (["1.234", "2.500"], ";", 1.234, 1234),
        (["1.250", "950", "2.100"], "\t", 1.25, 1250),
        (["1.250", "950", "2.100"], ",", 1.25, 1250),
        (["€1,250", "€2,100"], "\t", 1250, 1.25),
        (["$1.250", "$2.100"], "\t", 1.25, 1250),
    ],
)
def test_ambiguous_number_raises_only_when_column_is_used(
    cells, separator, expected_with_point, expected_with_comma
):
    table = read_column(*cells, separator=separator)
    assert bc.Regression("y ~ 1", table).n == len(cells)
    for formula in ("y ~ x", "x ~ y", "y ~ log(x)", "y ~ ."):
        with pytest.raises(bc.AmbiguousNumberError, match=r"'x' has numbers such as .*line 2") as exc_info:
            bc.Regression(formula, table)
        assert exc_info.value.column == "x"
    assert read_column(*cells, separator=separator, decimal=".")["x"][0] == expected_with_point
    assert read_column(*cells, separator=separator, decimal={"x": ","})["x"][0] == expected_with_comma


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,1\n2.345,2\n", [1.234, 2.345]),
        ("x;y\n1,234;0,5\n2,345;1,25\n", [1.234, 2.345]),
        ("x;y\n1.234;0,5\n950;1,25\n", [1234, 950]),
        ("x\ty\n1.234\t0.5\n2.345\t1\n", [1.234, 2.345]),
        ("x;y\n1,3;0,5\n2;1,25\n", [1.3, 2]),
    ],
)
def test_decimal_mark_is_inferred_from_rest_of_file(text, expected):
    assert list(read_text(text)["x"]) == expected


@pytest.mark.parametrize("separator", ",\t;")
def test_multiple_choice_list_is_not_assumed_decimal(separator):
    cells = ["1,3", "2", "2,4", "1"] * 2
    with pytest.raises(bc.AmbiguousNumberError, match="list of choices"):
        bc.Regression("y ~ x", read_column(*cells, separator=separator))
    as_text = read_column(*cells, separator=separator, text="x")
    assert bc.Regression("y ~ x", as_text).design.levels["x"] == ("1", "1,3", "2", "2,4")
    assert read_column(*cells, separator=separator, decimal=",")["x"][0] == 1.3


def test_non_numeric_cell_raises_only_when_column_is_used():
    cells = ["broken" if i == 200 else f"{i / 7:.2f}".replace(".", ",") for i in range(300)]
    table = read_column(*cells)
    assert bc.Regression("y ~ 1", table).n == 300
    message = r"holds numbers, but row 201 \(line 202 of the file\) has 'broken'"
    for formula, variant in (("y ~ x", table), ("y ~ z", table.rename(columns={"x": "z"}))):
        with pytest.raises(bc.StrayWordError, match=message) as exc_info:
            bc.Regression(formula, variant)
        assert exc_info.value.words == ("broken",)
    with pytest.raises(bc.StrayWordError, match="row 201 has 'broken'"):
        bc.Regression("y ~ x", pd.DataFrame(table.to_dict()))
    assert read_column(*cells, missing=["broken"])["x"].count() == 299
    assert read_column(*cells, text=["x"])["x"][200] == "broken"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2,25", "3.5"], "row 2 .* has '2,25', with the other decimal mark"),
        (["4 kg", "5 kg", "6 kg", "700 g"], "row 4 .* has '700 g'"),
        (["3", "<0.5", "7", "8"], "has '<0.5'"),
        (["None", "10", "20", "10", "20"], "Does that mean zero"),
        (["None", "10 mg", "15 mg", "20 mg"], "Does that mean zero"),
        (["2026-01-30", "2026-02-30", "2026-03-01"], "holds dates, but row 2"),
        (["EU", "NA", "AS", "EU"], "Is that a category"),
    ],
)
def test_inconsistent_cells_raise_stray_word_error(cells, message):
    with pytest.raises(bc.StrayWordError, match=message):
        bc.Regression("y ~ x", read_column(*cells))


def test_recode_option_replaces_cell_values():
    assert list(read_column("None", "10 mg", "15 mg", columns={"x": {"recode": {"None": "0"}}})["x"]) == [
        0,
        10,
        15,
    ]
    with pytest.raises(bc.InputError, match="no column 'z'"):
        read_column("1", "2", columns={"z": {"type": "text"}})


@pytest.mark.parametrize("missing", [["-99"], [-99], -99.0, "-99,0", np.array([-99])])
def test_missing_code_matches_by_numeric_value(missing):
    assert get_cells(read_column("2.5", "-99.0", "-99", "4", missing=missing))["x"] == [2.5, None, None, 4]
    assert get_cells(read_column("a", "-99.0", "b", "c", missing=missing))["x"] == ["a", None, "b", "c"]


def test_likely_missing_codes_are_reported():
    assert "-99 may be a code" in read_column("31", "-99", "45", "52").attrs["notes"][0]
    assert "999 may be a code" in read_column("31", "999", "45", "52").attrs["notes"][0]
    assert read_column("81", "99", "95", "60").attrs["notes"] == []


def test_na_can_be_read_as_level():
    cells = ["North", "NA", "", "South"]
    assert get_cells(read_column(*cells))["x"] == ["North", None, None, "South"]
    for options in ({"text": ["x"]}, {"columns": {"x": {"labels": ["NA"]}}}):
        assert get_cells(read_column(*cells, **options))["x"] == ["North", "NA", None, "South"]
    assert get_cells(read_column("01", "NA", "02", text=["x"]))["x"] == ["01", None, "02"]
    assert get_cells(read_column("EU", "NA", "AS", missing="NA"))["x"] == ["EU", None, "AS"]


def test_levels_differing_only_in_case_are_reported():
    assert "'Male' and 'male'" in read_column("Male", "male", "female").attrs["notes"][0]


def test_read_issues_survive_parquet_round_trip():
    table = read_column("1", "2", "3", "lost")
    with pytest.raises(bc.StrayWordError):
        bc.Regression("y ~ x", bc.read_table(table.to_parquet()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("22,5", [22.5]),
        (" −0,250", [-0.25]),
        ("1.250", [1.25]),
        ("1,250", [1250, 1.25]),
        ("1,250.5", [1250.5]),
        ("1.250,5", [1250.5]),
        ("1 250 000", [1250000]),
        ("1,5e-3", [0.0015]),
        ("2,2,5", []),
        ("inf", []),
    ],
)
def test_number_input_parses_to_all_candidate_values(text, expected):
    assert parse_number_input(text) == expected
