"""Tests the encodings, separators, quoting and size limits of delimited text files."""

import gzip
import io

import pandas as pd
import pytest

import bayes_core as bc
from bayes_core import limits
from tests.io.sample_files import (
    CLEAN_TABLE,
    CSV,
    SAMPLE_FILES,
    get_cells,
    make_workbook,
    read_text,
    write_statistical_file,
)


@pytest.mark.parametrize("name", SAMPLE_FILES)
def test_every_sample_file_reads_as_clean_table(name):
    pd.testing.assert_frame_equal(bc.read_table(SAMPLE_FILES[name]).reset_index(drop=True), CLEAN_TABLE)


def test_read_table_accepts_paths_and_file_objects(tmp_path):
    (path := tmp_path / "ü.csv").write_bytes(SAMPLE_FILES["plain"])
    for source in (path, str(path), io.BytesIO(SAMPLE_FILES["plain"]), io.StringIO(CSV)):
        assert bc.read_table(source).equals(CLEAN_TABLE)
    with pytest.raises(bc.InputError, match="Cannot open"):
        bc.read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n3,5\n", {"x": [1.5, 2.25, 3.5]}),
        ("body mass\n1\n2\n", {"body mass": [1, 2]}),
        ("x y\n1,5 2,5\n3,5 4,25\n", {"x": [1.5, 3.5], "y": [2.5, 4.25]}),
        ("mass, kg;tall, m\n61,5;1,7\n72,5;1,82\n", {"mass, kg": [61.5, 72.5], "tall, m": [1.7, 1.82]}),
        ("plot no\ty\nPlot 1\t3\nPlot 2\t5\n", {"plot no": ["Plot 1", "Plot 2"], "y": [3, 5]}),
        ("plot no,y\nPlot 1,3\nPlot 2,5\n", {"plot no": ["Plot 1", "Plot 2"], "y": [3, 5]}),
        (
            "a\tb\tc\n1\t2\n3\t4\t5\n6\n7\t8\n",
            {"a": [1, 3, 6, 7], "b": [2, 4, None, 8], "c": [None, 5, None, None]},
        ),
        ('x, n\n1, "a, b"\n2, "c"\n', {"x": [1, 2], "n": ["a, b", "c"]}),
        ('x,n\n1,"a\nb"\n2,5\'11"\n', {"x": [1, 2], "n": ["a\nb", "5'11\""]}),
        ('"n" "y"\n"a \\"b\\"" 1\n"c  d" 2\n', {"n": ['a "b"', "c  d"], "y": [1, 2]}),
        ("g|y\na,b|1\nc|2\n", {"g": ["a,b", "c"], "y": [1, 2]}),
    ],
)
def test_separators_and_quoting_are_detected(text, expected):
    assert get_cells(read_text(text)) == expected


def test_separator_option_overrides_detection():
    assert get_cells(read_text("a:b\n1:2\n3:4\n", separator=":")) == {"a": [1, 3], "b": [2, 4]}
    assert get_cells(read_text("1,25\n3,1\n", separator="")) == {"V1": [1.25, 3.1]}


def test_encoding_option_is_applied_and_validated():
    table = bc.read_table("miasto;y\nŁódź;1\nGdańsk;2\n".encode("cp1250"), encoding="windows-1250")
    assert list(table["miasto"]) == ["Łódź", "Gdańsk"]
    for encoding in ("klingon", "zip", "rot13"):
        with pytest.raises(bc.InputError, match="no such encoding"):
            read_text(CSV, encoding=encoding)


def test_invalid_byte_affects_only_its_cell():
    table = bc.read_table("town,y\nMalmö,1\n".encode() + b"K\xf6ln,2\n", encoding="utf-8")
    assert get_cells(table) == {"town": ["Malmö", "K\ufffdln"], "y": [1, 2]}
    assert "on line 3" in table.attrs["notes"][0]


def test_large_file_is_read_completely():
    rows = "".join(f"{i};{i % 7},25;a\n" for i in range(300_000))
    table = bc.read_table(f"Survey\n\ni;x;g\n{rows}300000;1.200,5;é\n".encode("cp1252"))
    assert get_cells(table.iloc[[1, -1]]) == {"i": [1, 300_000], "x": [1.25, 1200.5], "g": ["a", "é"]}


def test_irregular_cells_in_middle_of_large_file_are_preserved():
    rows = [f"{i % 900:05}\t{i % 800}\t{i / 8}\t{i / 4}" for i in range(60_000)]
    rows[30_000] = "K1A 0B1\t1.250\tNA\t2.5"
    rows[40_000] = "NA\tNA\tNA\tNA"
    table = read_text("\n".join(["zip\trent\tx\ty", *rows]))
    assert get_cells(table.iloc[[20_000, 30_000, 40_000]]) == {
        "zip": ["00200", "K1A 0B1", None],
        "rent": ["0", "1.250", None],
        "x": [2500, None, None],
        "y": [5000, 2.5, None],
    }
    with pytest.raises(bc.AmbiguousNumberError, match="line 30,002"):
        bc.Regression("y ~ rent", table)


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"x,y\n", "only one row"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "binary"),
        (b"<!DOCTYPE html><p>a,b</p>", "web page"),
        (b"\xd0\xcf\x11\xe0 torn", "not a readable workbook"),
        (b"PK\x03\x04 torn", "not a readable workbook"),
        (b"PAR1 torn", "not a readable Parquet"),
        (b"$FL2@(#) torn", "not a readable SPSS"),
        (b"RDX3\nX\n torn", "not a readable R file"),
        (gzip.compress(CSV.encode())[:40], "not a readable compressed file"),
        (b"x,n,y\n1,a,2\n3,Smith, J,4\n5,b,6\n", "Line 3 has 4 cells"),
        (b"x,y\n1,5,2,5\n3,5,4,5\n", "Line 2 has 4 cells"),
        (b"x,y,z\n1,2\n3,4\n", "Line 2 has 2 cells"),
        (b"x y z\n1 2 3\n4 5\n6 7 8\n", "Line 3 has 2 cells"),
        (b'x,n\n1,a\n2,"b\n3,c\n', "Line 3 opens a quote"),
        (b'n,x\na,1\n"b,2\nc,3\n', "Line 3 opens a quote"),
    ],
    ids=range(17),
)
def test_malformed_files_raise_input_error(raw, message):
    with pytest.raises(bc.InputError, match=message):
        bc.read_table(raw)


@pytest.mark.parametrize(
    "raw",
    [
        b"x\n" * 2_600_000,
        b"1,1\n" * 60_000,
        b"1,1\n" * 30_000 + b"," * 100,
        b",".join([b"x"] * 6000) + b"\n" + b",".join([b"1"] * 6000),
        b"x" * 4_500_000,
        gzip.compress(b"1\n" * 3_000_000),
    ],
    ids=["bytes", "cells", "one wide row", "columns", "line", "expanded"],
)
def test_files_exceeding_limits_are_rejected(monkeypatch, raw):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 5_000_000)
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 100_000)
    with pytest.raises(bc.InputError, match="past the limit"):
        bc.read_table(raw)


@pytest.mark.parametrize(
    ("encoding", "options", "is_noted"),
    [
        ("cp1252", {}, True),
        ("cp1252", {"encoding": "cp1252"}, False),
        ("utf-8", {}, False),
        ("utf-16", {}, False),
    ],
)
def test_assumed_encoding_is_reported(encoding, options, is_noted):
    notes = bc.read_table("site,y\nKöln,1\nGraz,3\n".encode(encoding), **options).attrs["notes"]
    assert any("read as Windows-1252" in note for note in notes) == is_noted


@pytest.mark.parametrize("kind", ["CSV", "xlsx", "Parquet", "categories", "SPSS"])
def test_unicode_equivalent_labels_form_one_level(kind):
    columns = {"Ho\u0308he": [1.0, 2, 4, 8], "site": ["K\u00f6ln", "Ko\u0308ln", "Graz", "Ko\u0308ln"]}
    original = pd.DataFrame(columns)
    file = {
        "CSV": lambda: original.to_csv(index=False).encode(),
        "xlsx": lambda: make_workbook(data=[list(original), *original.to_numpy().tolist()]),
        "Parquet": original.to_parquet,
        "categories": original.astype({"site": "category"}).to_parquet,
        "SPSS": lambda: write_statistical_file("sav", columns),
    }[kind]()
    table = bc.read_table(file)
    assert get_cells(table) == {
        "H\u00f6he": [1, 2, 4, 8],
        "site": ["K\u00f6ln", "K\u00f6ln", "Graz", "K\u00f6ln"],
    }
    assert "another Unicode form" in table.attrs["notes"][0]
    assert bc.read_table(file, missing=["Ko\u0308ln"])["site"].isna().sum() == 3


@pytest.mark.parametrize("filler", ["7", "7.5"])
@pytest.mark.parametrize("cell", ["0x1F", "0X1f", "+5", " 5", "1e3", "NAN", "-inf"])
def test_cell_parses_identically_in_small_and_large_files(cell, filler):
    def read_middle(row_count):
        rows = [f"{filler},{index * 7 % 11}\n" for index in range(row_count)]
        rows[row_count // 2] = f"{cell},3\n"
        return get_cells(bc.read_table(("x,y\n" + "".join(rows)).encode())[row_count // 2 :][:2])["x"]

    assert read_middle(70_000) == read_middle(20)
