"""The image test runs the image that build-image.sh built. `make image-test` runs both."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil

from tests.harness import Visitor, find_free_port, launch_chromium, wait_for_url

ENVIRONMENT = os.environ | {"BUILDAH_ISOLATION": "chroot", "STORAGE_DRIVER": "vfs"}


def run_buildah(*arguments):
    """Run buildah with `arguments`, and return its output."""
    return subprocess.check_output(["buildah", *arguments], env=ENVIRONMENT, text=True).strip()


def find_files_changed_since(root, timestamp):
    """Return the relative paths of the regular files under `root` modified after `timestamp`."""
    changed = (
        path
        for path in root.rglob("*")
        if not path.is_symlink() and path.is_file() and path.stat().st_mtime > timestamp
    )
    return {str(path.relative_to(root)) for path in changed}


def test_the_image_serves_the_app_writes_only_to_tmp_and_stops_on_sigterm():
    """Check that the server runs unprivileged, stays on loopback, writes only to /tmp and stops."""
    config = json.loads(run_buildah("inspect", "--type", "image", "localhost/bayes-lab"))["Docker"]["config"]
    container = run_buildah("from", "--pull-never", "localhost/bayes-lab")
    port = find_free_port()
    root = Path(run_buildah("mount", container))
    run_command = [
        "buildah",
        "run",
        "--env",
        f"PORT={port}",
        "--env",
        "STREAMLIT_SERVER_ADDRESS=127.0.0.1",
        container,
        "--",
    ]
    health_command = [*run_command, *config["Healthcheck"]["Test"][1:]]
    assert subprocess.run(health_command, env=ENVIRONMENT, capture_output=True).returncode != 0
    assert list((root / "app/bayes_core/__pycache__").glob("inference.*.pyc"))

    start_time = time.time()
    url = f"http://127.0.0.1:{port}/"
    buildah_process = subprocess.Popen([*run_command, *config["Entrypoint"]], env=ENVIRONMENT)
    try:
        wait_for_url(url + "_stcore/health")
        server = next(
            process
            for process in psutil.Process(buildah_process.pid).children(recursive=True)
            if process.name().startswith("python")
        )
        assert server.uids().real == 10001
        assert subprocess.run(health_command, env=ENVIRONMENT).returncode == 0
        with launch_chromium() as browser:
            visitor = Visitor(browser, url)
            texts_before = visitor.get_chart_texts("Coefficients")
            visitor.drag_slider(visitor.get_control("guess 1 slider"), 0.9).release_mouse()
            assert visitor.get_chart_texts("Coefficients") != texts_before
            assert b"<svg" in visitor.click("Save and share").download("Report")
            visitor.page.keyboard.press("Escape")
            visitor.go_to_page("Lectures").click("Save as one file")
            assert b"vegaEmbed" in visitor.download("Save the lesson")
            visitor.page.keyboard.press("Escape")
            visitor.go_to_page("Data").select_option("example", "diabetes64").go_to_page("Models")
            visitor.page.get_by_text("Sampled from").wait_for()
            assert all(request.startswith((url, "blob:", "data:")) for request in visitor.request_urls)
            remote_ips = {connection.raddr.ip for connection in server.net_connections() if connection.raddr}
            assert remote_ips <= {"127.0.0.1"}
            server.send_signal(signal.SIGTERM)
            assert buildah_process.wait(10) == 0
        changed_paths = find_files_changed_since(root, start_time)
        assert {path for path in changed_paths if not path.startswith("tmp/")} == set()
    finally:
        buildah_process.terminate()
        run_buildah("rm", container)
