"""`persistence` times storing an upload in the browser, and restoring it to the server."""

import tempfile
from pathlib import Path

import psutil

from benchmarks.utils import format_duration, format_markdown_table, measure_seconds, simulate_table
from tests.harness import Server, Visitor, launch_chromium

IDLE_SECONDS = 8


def measure_persistence(browser, path, row_count):
    """Upload the file at `path`, and return a table row of its times and the server's memory use."""
    with Server(BAYES_LAB_IDLE_SECONDS=str(IDLE_SECONDS)) as server:
        visitor = Visitor(browser, server.url + "data").select_tab("Upload")
        page = visitor.page
        process = psutil.Process(server.process.pid)
        initial_bytes = process.memory_info().rss
        row_count_label = page.locator("html.ready:not(.restoring)").get_by_text(f"{row_count:,} rows used")

        def restore_after_idle():
            with page.expect_request("**/work/**"):
                page.mouse.move(700, 20)
            row_count_label.wait_for()

        with page.expect_response("**/held") as confirmation:
            read_seconds = measure_seconds(
                lambda: (page.locator("input[type=file]").set_input_files(path), row_count_label.wait_for()),
                1,
            )
            store_seconds = measure_seconds(lambda: confirmation.value, 1)
        loaded_bytes = process.memory_info().rss
        page.wait_for_timeout(1500 * IDLE_SECONDS)
        idle_bytes = process.memory_info().rss
        restore_seconds = measure_seconds(restore_after_idle, 1)
        reload_seconds = measure_seconds(lambda: (page.reload(), row_count_label.wait_for()), 1)
        visitor.context.close()
    times = (
        format_duration(seconds)
        for seconds in (read_seconds, read_seconds + store_seconds, reload_seconds, restore_seconds)
    )
    memory = (f"{(used_bytes - initial_bytes) / 1e6:.0f} MB" for used_bytes in (loaded_bytes, idle_bytes))
    return f"{path.stat().st_size / 1e6:.2g} MB", *times, *memory


def run():
    """Yield the table of persistence costs for three file sizes."""
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        rows = []
        path = Path(directory) / "rows.csv"
        for row_count in (200, 300_000, 550_000):
            simulate_table(row_count, 8).to_csv(path, index=False)
            rows.append(measure_persistence(browser, path, row_count))
    header = (
        "File",
        "Read",
        "Stored",
        "Restored after a reload",
        "Restored after eviction",
        "Memory in use",
        "Memory after eviction",
    )
    yield format_markdown_table("Storing and restoring an upload", header, rows)
