"""The harness runs the app and a browser on loopback, for the browser tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
TIMEOUT_SECONDS = 60
_ACTIVITY_MONITOR_SCRIPT = Path(__file__).with_name("activity_monitor.js").read_text()
_NO_PROXY_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find_free_port():
    """Return an unused TCP port on loopback."""
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        return probe_socket.getsockname()[1]


def wait_for_url(url, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `url` until it responds, and return the response body."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            return _NO_PROXY_OPENER.open(url, timeout=2).read()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


class Server:
    """A server context runs `streamlit run app.py`, or `command`, on `port` or a free port."""

    def __init__(self, *flags, command=None, cwd=ROOT, port=None, path="", **environment):
        self.port = port or find_free_port()
        self.url = f"http://127.0.0.1:{self.port}/{path}"
        self._command = [*(command or [sys.executable, "-m", "streamlit", "run", "app.py"]), *flags]
        self._cwd, self._environment = cwd, environment

    def __enter__(self):
        self._log_file = tempfile.TemporaryFile()
        flags = ["--server.headless", "true", "--server.port", str(self.port)]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= self._environment
        self.process = subprocess.Popen(
            [*self._command, *flags],
            cwd=self._cwd,
            env=environment,
            stdout=self._log_file,
            stderr=self._log_file,
            # Linux schedules each session as a group. In pytest's session, the server's workers (nice 19)
            # would be starved by the other xdist worker's tests.
            start_new_session=True,
        )
        try:
            wait_for_url(self.url + "_stcore/health")
        except OSError:
            self.stop()
            raise RuntimeError(self.read_log()) from None
        return self

    def read_log(self):
        self._log_file.seek(0)
        return self._log_file.read().decode(errors="replace")

    def stop(self):
        """Terminate the server process, and kill it if it has not exited after 15 seconds."""
        self.process.terminate()
        try:
            self.process.wait(15)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def __exit__(self, exception_type, *_):
        self.stop()
        if exception_type:
            print(self.read_log(), file=sys.stderr)


@contextmanager
def launch_chromium(executable=CHROMIUM, flags=()):
    """Yield a headless Chromium browser that uses no proxy."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--no-proxy-server", *flags])
        yield browser
        browser.close()


class Visitor:
    """A visitor drives the app in one browser tab, and accepts every dialog.

    `page_errors`, `request_urls` and `dialog_types` record its script errors, requests and dialogs. The tab
    opens in `context` if that is given, and otherwise in a new context that is created with `options`.
    """

    def __init__(self, browser, url, viewport_size=(1366, 768), context=None, init_script="", **options):
        viewport = {"width": viewport_size[0], "height": viewport_size[1]}
        self.context = context or browser.new_context(viewport=viewport, **options)
        self.context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        self.page = self.context.new_page()
        if context:
            self.page.set_viewport_size(viewport)
        self.page.add_init_script(_ACTIVITY_MONITOR_SCRIPT + init_script)
        self.page_errors, self.request_urls, self.dialog_types = [], [], []
        self.page.on("dialog", lambda dialog: (self.dialog_types.append(dialog.type), dialog.accept()))
        self.page.on("pageerror", lambda error: self.page_errors.append(str(error)))
        self.page.on("request", lambda request: self.request_urls.append(request.url))
        if url:
            self.open(url)

    def open(self, url):
        self.page.goto(url)
        self.page.wait_for_selector(".st-key-toolbar")
        return self.wait_until_idle()

    def reload(self):
        self.page.reload()
        self.page.wait_for_selector(".st-key-toolbar")
        return self.wait_until_idle()

    def wait_until_idle(self, held_request_count=0):
        """Wait until no work is pending, other than `held_request_count` requests that the test holds."""
        try:
            self.page.wait_for_function(
                "(count) => activityMonitor.waitUntilIdle(count)", arg=held_request_count
            )
        except PlaywrightTimeoutError as error:
            reason = self.page.evaluate("(count) => activityMonitor.getBusyReason(count)", held_request_count)
            error.add_note(f"The page is not idle: {reason}.")
            raise
        assert self.page.locator("[data-testid=stException]").count() == 0
        return self

    def wait_until(self, predicate):
        """Poll `predicate` while Playwright dispatches events, which it does not do during time.sleep."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not predicate():
            assert time.monotonic() < deadline, f"The predicate is still false after {TIMEOUT_SECONDS} s."
            self.page.wait_for_timeout(50)
        return self

    def go_to_page(self, name):
        self.page.locator(".st-key-navigation a").filter(has_text=name).first.click()
        return self.wait_until_idle()

    def select_tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()
        return self.wait_until_idle()

    def click(self, name):
        """Click the first button whose accessible name contains `name`."""
        self.page.get_by_role("button", name=name).first.click()
        return self.wait_until_idle()

    def get_control(self, name):
        return self.page.locator(f'[name="{name}"]')

    def press(self, name):
        """Click the control whose `name` attribute is `name`."""
        self.get_control(name).click()
        return self.wait_until_idle()

    def type(self, name, value):
        """Fill the control `name` with `value`, and press Enter."""
        self.get_control(name).fill(str(value))
        self.get_control(name).press("Enter")
        return self.wait_until_idle()

    def enter_guess(self, index, value):
        """Enter `value` for guess `index` on the Elicit page, after the limits that it requires."""
        return self.type(f"least {index}", 0).type(f"most {index}", 10 * value).type(f"best {index}", value)

    def select_option(self, name, value):
        self.get_control(name).select_option(value)
        return self.wait_until_idle()

    def upload(self, name, content, input_index=0):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.locator("input[type=file]").nth(input_index).set_input_files(file)
        return self.wait_until_idle()

    def download(self, name):
        """Click the button labelled `name`, and return the downloaded bytes."""
        with self.page.expect_download(timeout=90_000) as download_info:
            self.page.get_by_role("button", name=name).first.click()
        return Path(download_info.value.path()).read_bytes()

    def drag_slider(self, slider, *fractions):
        """Drag the thumb of `slider` to each of `fractions` of its track, without releasing the mouse."""
        box = slider.bounding_box()
        start_fraction = slider.evaluate("(input) => (input.value - input.min) / (input.max - input.min)")
        for step, fraction in enumerate((start_fraction, *fractions)):
            self.page.mouse.move(
                box["x"] + 8 + (box["width"] - 16) * fraction, box["y"] + box["height"] / 2, steps=4
            )
            if step == 0:
                self.page.mouse.down()
        return self

    def release_mouse(self):
        self.page.mouse.up()
        return self.wait_until_idle()

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    def get_chart_texts(self, index_or_title=0):
        """Return the text labels of the chart that `index_or_title` identifies."""
        charts = self.page.get_by_test_id("stVegaLiteChart")
        chart = (
            charts.nth(index_or_title)
            if isinstance(index_or_title, int)
            else charts.and_(self.page.get_by_label(index_or_title))
        )
        return chart.locator("text").all_text_contents()

    def get_overflow(self):
        """Return the page's vertical and horizontal overflow in pixels."""
        return self.page.get_by_test_id("stMain").evaluate(
            "(main) => [main.scrollHeight - main.clientHeight, main.scrollWidth - main.clientWidth]"
        )
