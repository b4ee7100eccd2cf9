"""These tests cover the installed wheel, replicas behind nginx, and Host header validation."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import psutil

import bayes_core as bc
from tests.browser.conftest import require_dependency
from tests.browser.page_assertions import assert_shows_results, assert_shows_scenario, wait_for_reconnect
from tests.harness import ROOT, Server, find_free_port, wait_for_url


def test_installed_wheel_runs_app_outside_repository(open_app, tmp_path):
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "--wheel-dir",
            tmp_path,
            ROOT,
        ],
        check=True,
    )
    venv.create(venv_directory := tmp_path / "environment")
    scripts_directory = Path(sysconfig.get_path("scripts", "venv", {"base": venv_directory}))
    install_arguments = [
        "--python",
        scripts_directory / "python",
        "install",
        "--quiet",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run([sys.executable, "-m", "pip", *install_arguments], check=True)
    # The .pth file exposes this environment's dependencies, but not its editable install of the repository.
    Path(sysconfig.get_path("purelib", "venv", {"base": venv_directory}), "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )

    import_script = (
        "import sys, bayes_core; print(bayes_core.__file__, {'streamlit', 'altair'} & set(sys.modules))"
    )
    output = subprocess.check_output([scripts_directory / "python", "-I", "-c", import_script], text=True)
    assert (output.startswith(str(venv_directory)), output.split()[-1]) == (True, "set()")
    failed_run = subprocess.run(
        [scripts_directory / "bayes-lab", "absent.csv"], capture_output=True, text=True, cwd=tmp_path
    )
    assert (failed_run.returncode, "Cannot open" in failed_run.stderr) == (1, True)

    table = bc.example("oxygen").table[["aerobic", "age", "uptake"]]
    table.to_csv(tmp_path / "men.csv", index=False)
    with Server(
        "--server.baseUrlPath",
        "lab",
        "men.csv",
        command=[scripts_directory / "bayes-lab"],
        cwd=tmp_path,
        path="lab/",
    ) as server:
        visitor = open_app(server=server)
        assert_shows_results(visitor, bc.fit(bc.Regression("uptake ~ .", table)))
        assert visitor.page.evaluate("getComputedStyle(document.documentElement).fontSize") == "15px"
        visitor.go_to_page("Data").select_tab("Example").select_option("example", "diabetes64")
        visitor.go_to_page("Models")
        visitor.page.get_by_text("Sampled from").wait_for()
        listening_addresses = {
            connection.laddr.ip
            for connection in psutil.Process(server.process.pid).net_connections()
            if connection.status == "LISTEN"
        }
        assert listening_addresses == {"127.0.0.1"}


def test_session_survives_replica_failover_and_restart_behind_nginx(open_app, tmp_path):
    require_dependency(
        nginx := shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin"), "nginx"
    )
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server("--server.baseUrlPath", "lab", path="lab/")) for _ in range(2)]
        site_config, port = (ROOT / "deploy" / "nginx.conf").read_text(), find_free_port()
        for old, new in (
            ("listen 8080", f"listen 127.0.0.1:{port}"),
            (":8501", f":{replicas[0].port}"),
            (":8502", f":{replicas[1].port}"),
        ):
            site_config = site_config.replace(old, new)
        temp_path_directives = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http "
            f"{{ access_log off; {temp_path_directives} {site_config} }}"
        )
        proxy = stack.enter_context(
            subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"])
        )
        stack.callback(proxy.terminate)
        wait_for_url((url := f"http://127.0.0.1:{port}/lab/") + "_stcore/health")

        visitor = open_app("models", server=SimpleNamespace(url=url))
        visitor.go_to_page("Explore").type("guess 0", 31)
        active_replica = max(
            replicas, key=lambda replica: len(psutil.Process(replica.process.pid).net_connections())
        )
        expected = bc.example("mtcars").with_guess(0, value=31).with_guess(1, value=12)
        assert_shows_scenario(wait_for_reconnect(visitor, active_replica.stop).type("guess 1", 12), expected)
        # After the restart, uploads and downloads must still reach the replica that holds the WebSocket.
        stack.enter_context(Server("--server.baseUrlPath", "lab", path="lab/", port=active_replica.port))
        assert bc.load_scenario(visitor.click("Save and share").download("Scenario file, with")) == expected
        visitor.page.keyboard.press("Escape")
        assert (
            "Read 3 rows"
            in visitor.go_to_page("Data").select_tab("Upload").upload("a.csv", b"x,y\n2,2\n3,5\n7,6\n").text
        )
        assert "3 rows used" in visitor.reload().text


def test_loopback_server_accepts_only_loopback_host_headers(server):
    def get_status(host, path="/", **headers):
        with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("GET", path, headers={"Host": f"{host}:{server.port}", **headers})
            return connection.getresponse().status

    websocket_headers = {"Upgrade": "websocket", "Connection": "upgrade", "Sec-WebSocket-Version": "13"}
    websocket_headers["Sec-WebSocket-Key"] = "A" * 22 + "=="
    assert [get_status(host) for host in ("localhost", "[::1]", "lab.invalid")] == [200, 200, 403]
    assert [
        get_status(host, "/_stcore/stream", **websocket_headers) for host in ("localhost", "lab.invalid")
    ] == [101, 403]
