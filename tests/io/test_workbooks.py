"""Tests reading workbooks. LibreOffice saved the fixtures."""

import io
import struct
import zipfile

import openpyxl
import pandas as pd
import pytest

import bayes_core as bc
from bayes_core import limits
from tests.io.sample_files import FIXTURE_DIRECTORY, get_cells, make_workbook


def patch_workbook(raw, member_name, old, new):
    """Return the zipped workbook `raw` with `old` replaced by `new` in the member `member_name`."""
    source, file = zipfile.ZipFile(io.BytesIO(raw)), io.BytesIO()
    assert old in source.read(member_name)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(
                name, source.read(name).replace(old, new) if name == member_name else source.read(name)
            )
    return file.getvalue()


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_irregular_libreoffice_workbook_is_read(suffix):
    table = bc.read_table(FIXTURE_DIRECTORY / f"plots.{suffix}")
    assert get_cells(table) == {
        "block": ["upper"] * 3 + ["lower"] * 3,
        "sown": list(pd.date_range("2026-04-01", periods=6)),
        "mass": [1.234, 2.5, 3.125, 4.75, 5.5, 7.25],
        "plants": [2, 4, 0, 5, 2, 10],
        "each": [0.617, 0.625, None, 0.95, 2.75, 0.725],
    }
    assert table.attrs["descriptions"] == {"mass": "kg", "each": "kg"}
    assert "Lines 11 and 12 were left out as a summary" in " ".join(table.attrs["notes"])
    assert bc.sheet_names(FIXTURE_DIRECTORY / f"plots.{suffix}") == ["Plots", "Codes"]
    assert list(bc.read_table(FIXTURE_DIRECTORY / f"plots.{suffix}", sheet="Codes")) == ["code", "rate"]


def test_xlsb_workbook_is_read():
    def encode_record(kind, content=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(content)]) + content
        )

    def encode_wide_string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def encode_cell(column_index, value):
        cell_header = struct.pack("<II", column_index, 0)
        return (
            encode_record(6, cell_header + encode_wide_string(value))
            if isinstance(value, str)
            else encode_record(5, cell_header + struct.pack("<d", value))
        )

    rows = [["x", "y"], [1.234, 2], [3, 5]]
    body = b"".join(
        encode_record(0, struct.pack("<I", i) + bytes(21))
        + b"".join(encode_cell(j, value) for j, value in enumerate(row))
        for i, row in enumerate(rows)
    )
    sheet = (
        encode_record(129)
        + encode_record(148, struct.pack("<4I", 0, 2, 0, 1))
        + encode_record(145)
        + body
        + encode_record(146)
        + encode_record(130)
    )
    book = (
        encode_record(131)
        + encode_record(143)
        + encode_record(156, bytes(8) + encode_wide_string("rId1") + encode_wide_string("data"))
        + encode_record(144)
        + encode_record(132)
    )
    relationships = '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", relationships)
        archive.writestr("xl/worksheets/sheet1.bin", sheet)
    assert get_cells(bc.read_table(file.getvalue())) == {"x": [1.234, 3], "y": [2, 5]}


def test_sheet_option_selects_sheet():
    raw = make_workbook(first=[["x"], [1.234]], empty=[], second=[["z"], ["1.5"]])
    assert bc.sheet_names(raw) == ["first", "second"]
    assert bc.read_table(raw, sheet="second")["z"][0] == 1.5
    with pytest.raises(bc.InputError, match="no sheet 'third'"):
        bc.read_table(raw, sheet="third")


def test_numeric_cells_ignore_decimal_mark():
    raw = make_workbook(data=[["x", "typed_x000D_\nin"], [1.25, 1.234], [950, "2,5"], [2.125, "0,75"]])
    expected = {"x": [1.25, 950, 2.125], "typed in": [1.234, 2.5, 0.75]}
    assert get_cells(bc.read_table(raw)) == get_cells(bc.read_table(raw, decimal=",")) == expected


@pytest.mark.parametrize("placeholder", [b"<v />", b"<v>0</v>"])
def test_formula_without_cached_result_raises_when_column_is_used(placeholder):
    rows = [["x", "y", "twice"], *([i, i * i, f"=2*A{i + 1}"] for i in range(1, 5)), ["Total", "=SUM(B2:B5)"]]
    table = bc.read_table(
        patch_workbook(make_workbook(data=rows), "xl/worksheets/sheet1.xml", b"<v />", placeholder)
    )
    assert bc.Regression("y ~ x", table).n == 4
    with pytest.raises(bc.InputError, match=r"'twice' has a formula with no stored result in row 1 \(line 2"):
        bc.Regression("y ~ twice", table)


def test_workbooks_exceeding_limits_are_rejected(monkeypatch):
    book, sparse_file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["x", "y"])
    book.active["CA1000000"] = "far"
    book.save(sparse_file)
    ods = (FIXTURE_DIRECTORY / "plots.ods").read_bytes()
    repeated = patch_workbook(
        ods, "content.xml", b'table:visibility="collapse"', b'table:number-rows-repeated="20000000"'
    )
    for raw in (sparse_file.getvalue(), repeated):
        with pytest.raises(bc.InputError, match="past the limit"):
            bc.read_table(raw)

    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    xlsx = (FIXTURE_DIRECTORY / "plots.xlsx").read_bytes()
    padded = patch_workbook(
        xlsx, "xl/worksheets/sheet2.xml", b"<sheetData>", b"<sheetData>" + b" " * 2_000_000
    )
    long_strings = patch_workbook(xlsx, "xl/sharedStrings.xml", b"kg", b"k" * 600_000)
    for raw in (padded, long_strings):
        with pytest.raises(bc.InputError, match="past the limit"):
            bc.read_table(raw)


def test_reader_panic_raises_input_error():
    raw = bytearray((FIXTURE_DIRECTORY / "plots.xls").read_bytes())
    raw[5456] = 0
    with pytest.raises(bc.InputError, match="not a readable workbook"):
        bc.read_table(bytes(raw))
