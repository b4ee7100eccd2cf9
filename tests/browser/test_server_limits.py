"""These tests cover the server's limits on expensive computations and on upload memory."""

import psutil

import bayes_core as bc
from tests import oracles
from tests.harness import Server
from tests.ui.test_jobs import wait_until


def count_workers(server):
    return sum(child.nice() == 19 for child in psutil.Process(server.process.pid).children(recursive=True))


def test_expensive_lesson_shows_progress_and_stops_on_cancel_or_tab_close(open_app, server):
    lesson = bc.Lesson(steps=[bc.Step(control="rows")])
    scenario = bc.example("diabetes").replace(formula="progression ~ .^3", informative=False, weak=True)
    visitor = open_app()
    wait_until(lambda: not count_workers(server))
    visitor.page.goto(f"{server.url}lectures?lesson=my-1&s={bc.to_link(scenario.replace(lessons=[lesson]))}")
    visitor.page.get_by_text("Computing the frames").wait_for()
    assert "was cancelled" in visitor.click("Cancel").text
    wait_until(lambda: not count_workers(server))
    visitor.page.get_by_role("button", name="Try again").click()
    visitor.page.get_by_text("Computing the frames").wait_for()
    visitor.page.close()
    wait_until(lambda: not count_workers(server))


def test_uploads_over_shared_memory_limit_are_rejected_without_disk_writes(open_app, tmp_path):
    def build_file(row_count):
        return oracles.make_random_table(1, row_count, 2).to_csv(index=False).encode()

    with Server(BAYES_LAB_UPLOAD_MEMORY_MB="4", TMPDIR=str(tmp_path)) as server:
        first_visitor, second_visitor = (
            open_app("data", server=server).select_tab("Upload") for _ in range(2)
        )
        initial_mtime = tmp_path.stat().st_mtime_ns
        assert "Read 30,000 rows" in first_visitor.upload("first.csv", build_file(30_000)).text
        # The first file is rejected during the upload, and the second after parsing.
        for content in (build_file(30_000), b"x,y\n" + b"1,2\n3,5\n" * 60_000):
            text = second_visitor.upload("second.csv", content).text
            assert ("does not fit in the 4 MB" in text, "Motor Trend cars" in text) == (True, True)
        assert "Read 100 rows" in second_visitor.upload("small.csv", build_file(100)).text
        assert "30,000 rows" in first_visitor.reload().text
        assert (tmp_path.stat().st_mtime_ns, "Traceback" in server.read_log()) == (initial_mtime, False)
