"""Tests the separation of data rows from titles, headers, footnotes and summary rows."""

import numpy as np
import pytest

import bayes_core as bc
from tests.io.sample_files import get_cells, read_text

RAIN, CROP = [12, 30, 21, 44, 17, 38, 26], [310, 452, 377, 561, 349, 503, 410]
LABELLED_ROWS = [f"F{i},{rain},{crop}\n" for i, (rain, crop) in enumerate(zip(RAIN, CROP, strict=True), 1)]
NUMERIC_ROWS = [row.partition(",")[2] for row in LABELLED_ROWS]
LABELLED_CSV = "field,rain,crop\n" + "".join(LABELLED_ROWS)
NUMERIC_CSV = "rain,crop\n" + "".join(NUMERIC_ROWS)


def assert_matches_sample(table):
    assert get_cells(table[["rain", "crop"]]) == {"rain": RAIN, "crop": CROP}


@pytest.mark.parametrize(
    "text",
    [
        f"Harvest\nSecond year\n{NUMERIC_CSV}",
        f"Harvest, second year\n{NUMERIC_CSV}",
        f"Harvest report\nSecond year\n{NUMERIC_CSV.replace(',', ' ')}",
        f"The harvest of 2026\n{NUMERIC_CSV.replace(',', ' ')}",
        f"Farm,Hill\nYear,2026\n\n{NUMERIC_CSV}",
        f"Year:,2026\n{NUMERIC_CSV}",
        f"Farm,Hill,\nYear,2026,\n{LABELLED_CSV}",
        "".join(f"# setting {i}, on\n" for i in range(30)) + NUMERIC_CSV,
        NUMERIC_CSV.replace("\n", "\n\n"),
        NUMERIC_CSV.replace("crop\n", "crop\n\n"),
        f"{NUMERIC_CSV}\nSource:,our farm\n",
        f"{NUMERIC_CSV.replace(',', ' ')}Measured in May 2026\n",
        "rain,crop\n" + "".join(NUMERIC_ROWS[:2]) + "\nrain,crop\n" + "".join(NUMERIC_ROWS[2:]),
        "rain,crop\n" + "".join(NUMERIC_ROWS[:1]) + "\nRain,Crop\n" + "".join(NUMERIC_ROWS[1:]),
        "rain,crop\nmm,kg\n" + "".join(NUMERIC_ROWS[:4]) + "rain,crop\nmm,kg\n" + "".join(NUMERIC_ROWS[4:]),
        "East\nfield,rain,crop\n"
        + "".join(LABELLED_ROWS[:3])
        + "\nWest\nfield,rain,crop\n"
        + "".join(LABELLED_ROWS[3:]),
    ],
    ids=range(16),
)
def test_non_data_rows_are_skipped(text):
    assert_matches_sample(read_text(text))


@pytest.mark.parametrize(
    ("header", "descriptions"),
    [
        ("field,rain,crop\n,mm,kg/plot\n", {"rain": "mm", "crop": "kg/plot"}),
        ("field,rain,crop\n-,-,-\n", {}),
        ("field,rain,crop\n,,(kg)\n", {"crop": "(kg)"}),
        (",Weather,Harvest\nfield,rain,crop\n", {"rain": "Weather", "crop": "Harvest"}),
        (
            'field,rain,crop\nWhich?,How wet?,How much?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n',
            {"field": "Which?", "rain": "How wet?", "crop": "How much?"},
        ),
    ],
)
def test_extra_header_rows_become_column_descriptions(header, descriptions):
    table = read_text(header + "".join(LABELLED_ROWS))
    assert_matches_sample(table)
    assert table.attrs["descriptions"] == descriptions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5,2\n3,4\n5,7\n", {"V1": [1.5, 3, 5], "V2": [2, 4, 7]}),
        ("a,1\nb,2\nc,NA\nd,5\n", {"V1": list("abcd"), "V2": [1, 2, None, 5]}),
        ("A short title\nNA 2\n3 4\n5 7\n", {"V1": [None, 3, 5], "V2": [2, 4, 7]}),
        ("place,2019,2020\nhere,1,2\n", {"place": ["here"], "2019": [1], "2020": [2]}),
        ("id,1,2\n7,5,3\n8,6,1\n", {"id": [7, 8], "1": [5, 6], "2": [3, 1]}),
        ("x,x,y\n1,2,3\n", {"x": [1], "x (2)": [2], "y": [3]}),
        ("#,y\n1,2\n2,3\n", {"#": [1, 2], "y": [2, 3]}),
        (
            "id,Pre,,Post,\n,a,b,a,b\n7,1,2,3,5\n",
            {"id": [7], "Pre a": [1], "Pre b": [2], "Post a": [3], "Post b": [5]},
        ),
        ("g,y\na,1\n\nb,NA\nc,3\n", {"g": ["a", "b", "c"], "y": [1, None, 3]}),
        ("g,y\na,\nb,2\nc,3\n", {"g": ["a", "b", "c"], "y": [None, 2, 3]}),
        ("g,y\nP1,away\nP2,2\nP3,3\n", {"g": ["P1", "P2", "P3"], "y": ["away", "2", "3"]}),
        ("g,h,y\na,u,1\nb,v,2\nb,,\n", {"g": ["a", "b", "b"], "h": ["u", "v", None], "y": [1, 2, None]}),
        ("g,h\na,u\nb,v\n", {"g": ["a", "b"], "h": ["u", "v"]}),
    ],
)
def test_header_is_distinguished_from_first_data_row(text, expected):
    assert get_cells(read_text(text)) == expected


def test_header_drop_and_keep_options_override_detection():
    assert list(read_text("Field,Result\n" + NUMERIC_CSV, header=[2, 1])) == ["rain", "crop"]
    assert get_cells(read_text("1,2\n3,4\n", header=1)) == {"1": [3], "2": [4]}
    assert get_cells(read_text("x,y\n3,4\n", header=[])) == {"V1": ["x", "3"], "V2": ["y", "4"]}
    table = read_text(NUMERIC_CSV + "1,2,3\n99,1\n", drop=[9, 10])
    assert_matches_sample(table)
    assert table.attrs["notes"] == ["Lines 9 and 10 were left out, as you chose."]
    assert len(read_text(NUMERIC_CSV + "188,2962\n", keep=[9])) == 8
    with pytest.raises(bc.InputError, match="no line 50"):
        read_text(NUMERIC_CSV, drop=[50])


def test_second_table_raises_instead_of_merging():
    with pytest.raises(bc.DoubtfulRowError, match=r"Line 10 .* may be the header of another table"):
        read_text(f"{NUMERIC_CSV}\nwind,hail\n1,2\n3,5\n")
    with pytest.raises(bc.InputError, match="Line 10 repeats the header with its columns in another order"):
        read_text(f"{NUMERIC_CSV}\ncrop,rain\n400,20\n")


def format_summary_row(label, statistic, digits=2):
    return f"{label},{statistic(RAIN):.{digits}f},{statistic(CROP):.{digits}f}\n"


def compute_sd(values):
    return np.std(values, ddof=1)


TOTAL_ROW, MEAN_ROW = format_summary_row("Total", sum, 0), format_summary_row("Mean", np.mean)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            LABELLED_CSV
            + TOTAL_ROW
            + MEAN_ROW
            + format_summary_row("Std. dev.", compute_sd)
            + format_summary_row("Max", max, 0),
            "Lines 9, 10, 11 and 12",
        ),
        (
            LABELLED_CSV + "\n" + MEAN_ROW + "N,7,7\n" + format_summary_row("Median", np.median, 0),
            "Lines 10, 11 and 12",
        ),
        (LABELLED_CSV + format_summary_row("Moyenne", np.mean, 0), "Line 9"),
        (
            LABELLED_CSV + format_summary_row("Jumla", sum, 0) + format_summary_row("Wastani", np.mean),
            "Lines 9 and 10",
        ),
        (LABELLED_CSV + format_summary_row("Wastani", np.mean), "Line 9"),
        (LABELLED_CSV + format_summary_row("", sum, 0), "Line 9"),
        (LABELLED_CSV.replace("F", "") + "8,188,2962\n", "Line 9"),
        (LABELLED_CSV + "Total:,26.9,2962\n", "Line 9"),
        (NUMERIC_CSV + "188,2962\n", "Line 9"),
        (NUMERIC_CSV + ",2962\n", "Line 9"),
        (NUMERIC_CSV + "188,2962\n26.86,423.14\n", "Lines 9 and 10"),
        (NUMERIC_CSV + "Total,2962\n", "Line 9"),
        (LABELLED_CSV.replace("crop\n", "crop\n" + TOTAL_ROW + MEAN_ROW), "Lines 2 and 3"),
        (
            LABELLED_CSV.replace("F4", "East total,63,1139\nF4") + "West total,125,1823\n" + TOTAL_ROW,
            "Lines 5, 10 and 11",
        ),
        (LABELLED_CSV.replace("F4", "Sum,63,1139\n\nF4") + "Sum,125,1823\n", "Lines 5 and 11"),
        (NUMERIC_CSV.replace("44,561", "63,1139\n\n44,561") + "125,1823\n", "Lines 5 and 11"),
    ],
    ids=range(16),
)
def test_summary_rows_are_dropped_and_reported(text, lines):
    table = read_text(text)
    assert_matches_sample(table)
    assert table.attrs["notes"][0].startswith(f"{lines} w")


def test_total_row_is_detected_with_decimal_commas_and_units():
    table = read_text("who;cost\nA;1.200,50 €\nB;80,25 €\nC;19,00 €\nD;5,10 €\n;1.304,85 €\n")
    assert list(table["cost"]) == [1200.5, 80.25, 19, 5.1]


@pytest.mark.parametrize(
    "text",
    [
        "x\n1\n2\n3\n",
        "x,y\n1,2\n2,4\n3,6\n",
        "x,y\n10,1\n20,1\n30,2\n60,4\n",
        "x,y\n-1,-2\n1,2\n-3,-1\n3,1\n0,0\n",
        NUMERIC_CSV + "26.86,423.14\n",
        LABELLED_CSV + "F8,44,561\n",
        "who,a,b\nAda,2,3\nBo,3,3\nCy,4,4\nDi,3,2\nEd,3,3\n",
        "who,a,b\nAda,2,3\nMax,9,3\nCy,4,4\nDi,3,2\n",
        "grade,x\nGood,2\nAverage,7\nPoor,3\nAverage,9\nGood,4\nAverage,5\n",
        "film,x\nUp,2\nTotal Recall,7\nHer,3\nJaws,9\n",
        "x,y\n1,1e308\n2,1.5e308\n4,1e-300\n9,7\n",
        "sex,x\nF,2\nF,7\nF,3\nM,9\n",
    ],
    ids=range(12),
)
def test_data_rows_resembling_summaries_are_kept(text):
    assert len(read_text(text)) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (LABELLED_CSV + "Total,150,2500\n", 9),
        (LABELLED_CSV + "Average,31,399\n", 9),
        (LABELLED_CSV + "Class average,31,399\n", 9),
        (LABELLED_CSV.replace("F6", "Total,90,1500\nF6"), 7),
        (LABELLED_CSV + TOTAL_ROW + "Spread,32,251\n", 10),
        (NUMERIC_CSV.replace("26,410", "162,2552\n26,410"), 8),
    ],
    ids=range(6),
)
def test_ambiguous_summary_row_requires_keep_or_drop(text, line):
    with pytest.raises(bc.DoubtfulRowError, match=rf"Line {line} .*keep=\[{line}\]") as exc_info:
        read_text(text)
    assert_matches_sample(read_text(text, drop=exc_info.value.lines))
    assert len(read_text(text, keep=exc_info.value.lines)) == 8
    with pytest.raises(bc.DoubtfulRowError):
        bc.Scenario(source=bc.Source.read(text.encode()), formula="crop ~ rain").fit()
