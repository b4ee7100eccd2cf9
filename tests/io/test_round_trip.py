"""Tests that random tables in random dialects round-trip or raise an error that names the column."""

import csv
import io
import os
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import bayes_core as bc
from bayes_core.io.formats import delimited_text
from tests.io.sample_files import make_workbook

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
COLUMN_NAMES = ["age", "body mass", "dose (mg)", "größe", "x1", "x2", "Score", "rate, %", "week no", "Y", "n"]
LABELS = [
    ["a", "b", "c"],
    ["Group 1", "Group 2"],
    ["Côte, nord", "sud"],
    ["1A", "2A", "2B"],
    ["None", "some"],
]
TITLES = ["Results", "Field notes", "Survey of 2026", "Exported from the lab's computer", "# comment"]


def make_random_column(rng, row_count):
    kind = rng.choice(["whole", "decimal", "decimal", "label", "date"])
    magnitude, digits = 10 ** rng.randint(0, 5), rng.randint(1, 4)
    labels = rng.choice(LABELS)
    draw = {
        "whole": lambda: float(rng.randint(0, 9 * magnitude)),
        "decimal": lambda: round(rng.gauss(magnitude, magnitude), digits),
        "label": lambda: rng.choice(labels),
        "date": lambda: pd.Timestamp("2026-01-01") + pd.Timedelta(days=rng.randint(0, 400)),
    }[kind]
    return [draw() for _ in range(row_count)]


def make_random_table(rng):
    row_count, names = rng.choice([5, 8, 30, 300]), rng.sample(COLUMN_NAMES, rng.randint(2, 6))
    table = {name: make_random_column(rng, row_count) for name in names}
    table[names[-1]] = [round(rng.gauss(500, 100), 2) for _ in range(row_count)]
    for name in names[:-1]:
        if rng.random() < 0.3:
            table[name][rng.randrange(row_count)] = None
    return table


def add_non_data_rows(rng, table, format_value):
    """Return the file rows for `table`, with random titles, repeated headers, summaries and footnotes.

    `format_value` converts one value to a cell.
    """
    header, columns = list(table), list(table.values())
    body = [[format_value(value) for value in row] for row in zip(*columns, strict=True)]
    is_numeric = [any(isinstance(value, float) for value in column) for column in columns]
    if rng.random() < 0.2:
        index = rng.randrange(1, len(body))
        body[index:index] = [[], header] if rng.randint(0, 1) else [header]
    is_contiguous = len(body) == len(columns[0])
    for label, statistic in (("Total", sum), ("Mean", np.mean)):
        if not is_numeric[0] and is_contiguous and rng.random() < 0.4:
            summary_cells = [
                format_value(
                    round(float(statistic([v for v in column if v is not None])), 4) if has_summary else None
                )
                for column, has_summary in zip(columns, is_numeric, strict=True)
            ]
            body.append([label, *summary_cells[1:]])
    titles = [[title] for title in rng.sample(TITLES, rng.choice([0, 0, 1, 2]))]
    blank_rows = [[]] if titles and rng.random() < 0.5 else []
    footnote = [[], ["Made up for a test"]] if rng.random() < 0.2 else []
    return [*titles, *blank_rows, header, *body, *footnote]


def write_delimited_file(rng, table):
    separator, decimal_mark = rng.choice([",.", ",.", ";,", ";.", "\t.", "\t,", "|.", " .", ",,"])
    missing_codes = ["NA", "?", "#N/A"]
    if separator != " ":
        missing_codes.append("")
    missing_code = rng.choice(missing_codes)
    date_format = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"])
    grouping_option = "," if rng.random() < 0.2 else ""

    def format_value(value):
        if isinstance(value, float):
            formatted = f"{value:{grouping_option}.4f}".rstrip("0").rstrip(".")
            return formatted if decimal_mark == "." else formatted.translate(str.maketrans(".,", ",."))
        if value is None:
            return missing_code
        return value if isinstance(value, str) else value.strftime(date_format)

    rows = add_non_data_rows(rng, table, format_value)
    if separator != " " and rng.random() < 0.3:
        rows = [row + [""] * (len(table) - len(row)) for row in rows]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    line_terminator = rng.choice(["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_terminator).writerows(rows)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))


@pytest.mark.parametrize("seed", range(4 * FUZZ_ROUNDS))
@pytest.mark.slow
def test_random_table_round_trips_or_raises_ambiguity_error(seed, monkeypatch):
    if seed % 2:
        # Small chunks force the code path for large files.
        monkeypatch.setattr(delimited_text, "_EDGE_CHUNK_BYTES", 300)
        monkeypatch.setattr(delimited_text, "_CHUNK_BYTES", 900)
    rng, outcomes = random.Random(seed), Counter()
    for _ in range(60):
        table = make_random_table(rng)
        is_workbook = rng.random() < 0.15
        raw = (
            make_workbook(data=add_non_data_rows(rng, table, lambda v: v))
            if is_workbook
            else write_delimited_file(rng, table)
        )
        actual = bc.read_table(raw)
        assert list(actual) == list(table), raw[:600]
        for name, expected in table.items():
            if actual[name].astype(object).where(actual[name].notna(), None).tolist() == expected:
                outcomes["equal"] += 1
                continue
            assert actual[name].dtype == "str", (name, raw[:600])
            with pytest.raises((bc.AmbiguousNumberError, bc.AmbiguousDateError)) as exc_info:
                bc.Regression(f"`{name}` ~ 1", actual)
            assert exc_info.value.column == name
            outcomes["asked"] += 1
    assert outcomes["equal"] > 15 * outcomes["asked"]
