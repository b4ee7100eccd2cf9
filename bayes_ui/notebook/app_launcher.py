"""These functions open a scenario in the app, or save one of its lessons as an HTML file."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from dataclasses import dataclass
from html import escape
from pathlib import Path

import bayes_core as bc
from bayes_ui.notebook.notebook_charts import require_scenario
lazy from bayes_ui.export.lesson_html import build_slides_html

_HOST = "127.0.0.1"
_STARTUP_TIMEOUT_SECONDS = 120


@dataclass(frozen=True, repr=False)
class App:
    """An `App` is a handle to a server that `open_app` started.

    The server runs until `stop` is called or the Python interpreter exits.

    Attributes
    ----------
    url : str
        The address of the app, on the loopback interface.
    """

    url: str
    _process: subprocess.Popen[bytes]

    def stop(self) -> None:
        """Terminate the server, and wait for its process to exit."""
        self._process.terminate()
        self._process.wait()

    def __repr__(self) -> str:
        return f"Bayes Lab is at {self.url}"

    def _repr_html_(self) -> str:
        return f'Bayes Lab is at <a href="{escape(self.url)}" target="_blank">{escape(self.url)}</a>'


def open_app(scenario: bc.Scenario, browser: bool = True) -> App:
    """Start the app on a scenario and its data, in a separate process.

    The server listens on a free loopback port, so only this computer can reach it. Changes made in the app do
    not affect `scenario`. To retrieve them, save a scenario file there and read it with
    `bayes_core.load_scenario`.

    Parameters
    ----------
    scenario : Scenario
        The scenario to open.
    browser : bool, default True
        Whether to open the app in the default web browser.

    Returns
    -------
    App
        The running app, with its `url` and a `stop` method.

    Raises
    ------
    InputError
        If `scenario` is not a `Scenario`.
    RuntimeError
        If the server exits, or is not listening within 120 seconds.
    """
    require_scenario(scenario)
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    flags = [
        f"--server.address={_HOST}",
        f"--server.port={port}",
        "--server.headless=true",
        "--server.baseUrlPath=",
    ]
    # The app reads the file before it starts listening, so the data are on disk only until then.
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as log:
        path = Path(directory) / "scenario.json"
        bc.save_scenario(scenario, path, responses=True)
        command = [sys.executable, "-m", "bayes_ui.server.launcher", str(path), *flags]
        # A notebook's interrupt signals its whole process group, so the app runs in a new session.
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        app = App(f"http://{_HOST}:{port}/", process)
        atexit.register(app.stop)
        if not _wait_until_listening(process, port):
            app.stop()
            log.seek(0)
            raise RuntimeError(f"The app did not start. {log.read().decode(errors='replace')}")
    if browser:
        webbrowser.open(app.url)
    return app


def _wait_until_listening(process: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex((_HOST, port)) == 0:
                return True
        time.sleep(0.05)
    return False


def save_lesson(scenario: bc.Scenario, path: str | os.PathLike[str], position: int = 0) -> None:
    """Write one of a scenario's lessons as a self-contained HTML file.

    If a step shows the fitted lines with the data, the file contains those data points.

    Parameters
    ----------
    scenario : Scenario
        The scenario that holds the lesson.
    path : str or path-like
        The file to write. An existing file is overwritten.
    position : int, default 0
        The zero-based index of the lesson in `scenario.lessons`.

    Raises
    ------
    InputError
        If there is no lesson at `position`, or one of its steps does not apply to `scenario`.
    """
    if position not in range(len(scenario.lessons)):
        raise bc.InputError(
            f"The scenario has no lesson at position={position!r}. "
            f"Pass a zero-based index below its number of lessons, which is {len(scenario.lessons)}."
        )
    Path(path).write_bytes(build_slides_html(scenario, scenario.lessons[position]))
