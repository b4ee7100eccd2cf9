"""`reading` times `read_table` against pandas' fastest engines, and uploads of large files."""

import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_core as bc
from benchmarks.utils import (
    format_duration,
    format_markdown_table,
    measure_interleaved,
    measure_seconds,
    simulate_table,
)
from tests.harness import Server, Visitor, launch_chromium

PEAK_MEMORY_SCRIPT = """
import sys, bayes_core as bc
bc.Source.read(sys.argv[1])
print(open("/proc/self/status").read())
"""


def simulate_survey(row_count, numeric_count=20):
    """Return a table of five-digit numbers, 1% of them missing, and one categorical column."""
    table = simulate_table(row_count, numeric_count - 1, 1)
    values = table.select_dtypes("number")
    values = (values / values.std() * 10).round(3)
    is_missing = np.random.default_rng(1).random(values.shape) < 0.01
    return table.assign(**values.mask(is_missing))[["c0", *values]]


def append_total_row(table):
    """Return `table` with a last row of column sums, labelled Total."""
    return pd.concat([table, table.sum(numeric_only=True).round(3).to_frame().T.assign(c0="Total")])


def build_csv(byte_count):
    """Return CSV content that ends at the first line break after `byte_count` bytes."""
    content = simulate_survey(100_000).to_csv(index=False).encode()
    header, _, body = content.partition(b"\n")
    text = header + b"\n" + body * (byte_count // len(body) + 1)
    return text[: text.index(b"\n", byte_count) + 1]


def measure_against_pandas():
    """Yield a table row for each kind of file, with the times of `read_table` and of its baseline."""
    table = simulate_survey(500_000)
    workbook = io.BytesIO()
    plain_csv = table.to_csv(index=False).encode()
    german_csv = b"Survey\n\n" + append_total_row(table).to_csv(index=False, sep=";", decimal=",").encode()
    simulate_survey(50_000, 9).to_excel(workbook, index=False)

    def make_pyarrow_reader(content):
        return lambda: pd.read_csv(io.BytesIO(content), engine="pyarrow")

    files = {
        f"CSV, 500,000 × 21, {len(plain_csv) / 1e6:.0f} MB": plain_csv,
        "The same, with NA for missing values": table.to_csv(index=False, na_rep="NA").encode(),
        "The same, with accents": plain_csv.replace(b"\nc,", "\né,".encode()),
        "The same, with all text in quotes": table.to_csv(index=False, quoting=2).encode(),
        "CSV, 200 × 21": simulate_survey(200).to_csv(index=False).encode(),
    }
    workloads = {
        name: (content, make_pyarrow_reader(content), "pandas with pyarrow")
        for name, content in files.items()
    }
    workloads["With semicolons, decimal commas, a title and a Total row"] = (
        german_csv,
        lambda: bc.read_table(plain_csv),
        "the first file",
    )
    workloads["xlsx, 50,000 × 10"] = (
        workbook.getvalue(),
        lambda: pd.read_excel(io.BytesIO(workbook.getvalue()), engine="calamine"),
        "pandas with calamine",
    )
    for name, (content, read_baseline, baseline_name) in workloads.items():
        our_seconds, baseline_seconds = measure_interleaved(
            lambda content=content: bc.read_table(content), read_baseline
        )
        yield (
            name,
            format_duration(our_seconds),
            baseline_name,
            format_duration(baseline_seconds),
            f"{our_seconds / baseline_seconds:.2f}×",
        )


def parse_peak_bytes(status):
    """Return a process's peak resident memory, given the text of its /proc/PID/status as `status`."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def measure_peak_bytes(path):
    """Return the peak resident memory of a new Python process that reads the file at `path`."""
    result = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, path], capture_output=True, text=True, check=True
    )
    return parse_peak_bytes(result.stdout)


def start_upload(visitor, path):
    """Start uploading `path`, and return a locator for the text that appears once the file is read."""
    visitor.page.locator("input[type=file]").first.set_input_files(path)
    return visitor.page.get_by_text(f"columns from {path.name}")


IS_ACKNOWLEDGED_SCRIPT = "!document.querySelector('.unsent')"


def measure_max_latency(editor, is_done):
    """Return the longest latency of at least 20 edits, which continue until `is_done()` is true."""
    guess_input = editor.get_control("guess 1")
    latencies = []
    while len(latencies) < 20 or not is_done():
        guess_input.fill(str(3000 + len(latencies)))
        latencies.append(
            measure_seconds(
                lambda: (guess_input.press("Enter"), editor.page.wait_for_function(IS_ACKNOWLEDGED_SCRIPT)), 1
            )
        )
    return max(latencies)


def measure_uploads(large_path, other_paths):
    """Yield table rows for edit latency and memory during a large upload, and for each upload's time."""
    with launch_chromium() as browser, Server() as server:
        editor = Visitor(browser, server.url)
        uploader = Visitor(browser, server.url + "data").select_tab("Upload")
        yield (
            "Maximum latency of an edit, on an idle server",
            format_duration(measure_max_latency(editor, lambda: True)),
        )
        max_latency = measure_max_latency(editor, start_upload(uploader, large_path).is_visible)
        yield "The same, while another visitor uploads the large file", format_duration(max_latency)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        yield "Peak memory of that server", f"{parse_peak_bytes(status) / 1e9:.2f} GB"
        for path in (*other_paths, large_path):
            uploader.open(server.url + "data").select_tab("Upload")
            seconds = measure_seconds(lambda path=path: start_upload(uploader, path).wait_for(), 1)
            yield f"From choosing {path.name} to seeing it read", format_duration(seconds)


def run():
    """Yield the tables for reading against pandas and for large files."""
    yield format_markdown_table(
        "Reading a table",
        ["File", "read_table", "Baseline", "Baseline time", "Ratio"],
        measure_against_pandas(),
    )
    with tempfile.TemporaryDirectory() as directory:
        large_path, small_path, workbook_path = (
            Path(directory) / name for name in ("219 MB.csv", "200 rows.csv", "50,000 rows.xlsx")
        )
        large_path.write_bytes(build_csv(219_000_000))
        simulate_survey(200).to_csv(small_path, index=False)
        simulate_survey(50_000, 9).to_excel(workbook_path, index=False)
        peak_memory_row = (
            "Peak memory of Python reading the large file",
            f"{measure_peak_bytes(large_path) / 1e9:.2f} GB",
        )
        yield format_markdown_table(
            "Large files",
            ["Measure", "Result"],
            [peak_memory_row, *measure_uploads(large_path, [small_path, workbook_path])],
        )
