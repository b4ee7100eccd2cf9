"""Provides one small table in many file formats, and helpers that write and read test files."""

import gzip
import io
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat

import bayes_core as bc

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "tables"
CLEAN_TABLE = pd.DataFrame(
    {
        "größe °C": [1.5, -2.25, np.nan, 4.0, 1200.5],
        "kind": pd.Series(["Café au lait", "None", "tea", None, "tea"], dtype="str"),
        "count": [10.0, 20.0, 30.0, 40.0, 50.0],
    }
)
CSV = CLEAN_TABLE.to_csv(index=False, lineterminator="\n")
GERMAN_CSV = CLEAN_TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
R_TABLE = """"größe °C" "kind" "count"
"1" 1.5 "Café au lait" 10
"2" -2.25 "None" 20
"3" NA "tea" 30
"4" 4 NA 40
"5" 1200.5 "tea" 50
"""


def make_workbook(**sheets):
    """Return the bytes of an xlsx file, given the rows of each sheet by name."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def write_statistical_file(extension, columns, **options):
    """Return the bytes of a sav, por, dta or xpt file."""
    writer = getattr(pyreadstat, f"write_{extension.replace('xpt', 'xport')}")
    with tempfile.TemporaryDirectory() as directory:
        writer(pd.DataFrame(columns), path := Path(directory) / "table", **options)
        return path.read_bytes()


ROWS = [list(CLEAN_TABLE), *CLEAN_TABLE.astype(object).where(CLEAN_TABLE.notna(), None).to_numpy().tolist()]
SAMPLE_FILES = {
    "plain": CSV.encode(),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": b"\xfe\xff" + CSV.encode("utf-16-be"),
    "Windows-1252": GERMAN_CSV.encode("cp1252"),
    "CRLF": CSV.replace("\n", "\r\n").encode(),
    "CR": CSV.replace("\n", "\r").encode(),
    "decimal commas": GERMAN_CSV.encode(),
    "tabs and decimal commas": GERMAN_CSV.replace(";", "\t").encode(),
    "quoted decimal commas": CLEAN_TABLE.to_csv(index=False, decimal=",").encode(),
    "thousands": GERMAN_CSV.replace("1200,5", "1.200,5").encode(),
    "quoted thousands": CSV.replace("1200.5", '"1,200.5"').encode(),
    "title": f"My survey of 2024\n\n{CSV}".encode(),
    "padded title": f"My survey;;\nExported:;2024;\n;;\n{GERMAN_CSV}".encode(),
    "title with commas": f"Tea, coffee, and more\n\n{CSV}".encode(),
    "sep line": f"sep=;\n{GERMAN_CSV}".encode(),
    "comments": f"# made by hand, in May\n{CSV}# the end\n".encode(),
    "footnote": f"{CSV},,\nSource: our lab,,\n".encode(),
    "total": f"{CSV}Total,,150\n".encode(),
    "empty rows and columns": "".join(f",{line},,\n,,,,,\n\n" for line in CSV.splitlines()).encode(),
    "trailing separator": (
        CSV.splitlines()[0] + "\n" + "".join(f"{line},\n" for line in CSV.splitlines()[1:])
    ).encode(),
    "stray spaces": CSV.replace(",", " ,\xa0 ").replace("\n", "  \n").encode(),
    "accountants' minus": CSV.replace("-2.25", "(2.25)").encode(),
    "typographic minus": CSV.replace("-", "−").encode(),
    "units in cells": CSV.replace("0.0\n", "0 kg\n").encode(),
    **{
        f"missing as {missing_code}": CLEAN_TABLE.to_csv(index=False, na_rep=missing_code).encode()
        for missing_code in ("NA", "?", ".")
    },
    "write.table": R_TABLE.encode(),
    "write.csv": CLEAN_TABLE.set_axis(list("abcde")).to_csv(quoting=2, na_rep="NA").encode(),
    "aligned": R_TABLE.replace('" ', '"   \t').replace("\n", " \n  ").encode(),
    "xlsx": make_workbook(data=ROWS),
    "xlsx with a cover": make_workbook(
        cover=[["Our survey"]], empty=[], data=[["Title"], [], *([None, *row] for row in ROWS)]
    ),
    "gzip": gzip.compress(CSV.encode()),
    "Parquet": CLEAN_TABLE.to_parquet(),
}


def read_text(content, **options):
    """Read a table from the string `content`."""
    return bc.read_table(content.encode(), **options)


def get_cells(table):
    """Return the values of `table` as lists by column name, with None for missing values."""
    return table.astype(object).where(table.notna(), None).to_dict("list")


def read_column(*cells, separator="\t", **options):
    """Read a table whose column x contains `cells` and whose column y contains integers."""
    rows = (f'"{cell}"{separator}{7 * i % 11}' for i, cell in enumerate(cells))
    return read_text("\n".join([f"x{separator}y", *rows]), **options)
