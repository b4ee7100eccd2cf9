"""These tests check that sessions do not disrupt each other, and that idle sessions release memory."""

import psutil

import bayes_core as bc
from tests import oracles
from tests.browser.page_assertions import assert_shows_results, assert_shows_scenario
from tests.harness import Server


def test_download_survives_reruns_of_other_sessions(open_app):
    visitor, other_visitor = open_app().click("Save and share"), open_app()

    def continue_after_reruns(route):
        for value in (20, 21, 22):
            other_visitor.type("guess 0", value)
        route.continue_()

    visitor.page.route("**/download/**", continue_after_reruns)
    assert bc.load_scenario(visitor.download("Scenario file, with")) == bc.example("mtcars")


def test_control_character_does_not_crash_report_or_server(open_app):
    visitor = open_app("data")
    visitor.select_tab("Upload").upload("a.csv", b"g\x0bx,y\na,1\nb\x0bc,2\na,3\nb\x0bc,5\n")
    assert b"<svg" in visitor.click("Save and share").download("Report")
    assert_shows_scenario(open_app(), bc.example("mtcars"))


def test_large_table_is_evicted_when_idle_or_disconnected_and_restored(open_app, tmp_path):
    table = oracles.make_random_table(0, 450_000, 5)
    (tmp_path / "large.csv").write_bytes(table.to_csv(index=False).encode())
    posterior, file_bytes = bc.fit(bc.Regression("y ~ .", table)), (tmp_path / "large.csv").stat().st_size
    assert file_bytes > 50e6
    with Server(BAYES_LAB_IDLE_SECONDS="4") as server:

        def get_rss_bytes():
            return psutil.Process(server.process.pid).memory_info().rss

        def wait_until_freed(loaded_bytes):
            visitor.wait_until(lambda: get_rss_bytes() <= loaded_bytes - file_bytes)

        visitor = open_app("data", server=server).select_tab("Upload")
        visitor.page.locator("input[type=file]").set_input_files(tmp_path / "large.csv")
        visitor.page.get_by_text("450,000 rows used").wait_for()
        assert_shows_results(visitor.wait_until_idle().go_to_page("Explore"), posterior)
        wait_until_freed(get_rss_bytes())
        assert_shows_results(visitor, posterior)
        with visitor.page.expect_request("**/work/**"):
            visitor.page.mouse.move(600, 400)
        assert_shows_results(visitor.wait_until_idle().type("level", 80), posterior, level=0.8)

        # Closing the WebSocket and blocking reconnection simulates a suspended client.
        loaded_bytes = get_rss_bytes()
        visitor.page.evaluate("window.asleep = true, window.socket.close()")
        wait_until_freed(loaded_bytes)
        with visitor.page.expect_request("**/work/**"):
            visitor.page.evaluate("window.asleep = false")
        assert_shows_results(visitor.wait_until_idle().click("Undo"), posterior)
        assert_shows_results(visitor.reload().click("Redo"), posterior, level=0.8)
        assert "Traceback" not in server.read_log()
