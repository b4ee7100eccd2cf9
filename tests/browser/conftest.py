"""These fixtures provide the server, the browser and the visitors of the browser tests."""

import os
import shutil
from contextlib import ExitStack

import pytest

import bayes_core as bc
from tests.browser.context_pool import ContextPool
from tests.harness import CHROMIUM, Server, Visitor, launch_chromium

# The headless shell has the same renderer as Chromium, and does not start Chromium's own user interface.
_CHROMIUM_EXECUTABLE = shutil.which("chromium-headless-shell") or CHROMIUM
# A test's page is too short-lived to benefit from V8's optimizing compilers or from frequent collections.
_V8_FLAGS = (
    "--no-turbofan --no-maglev --no-flush-bytecode --single-threaded-gc "
    "--min-semi-space-size=64 --max-semi-space-size=64 --initial-old-space-size=512"
)
_CHROMIUM_FLAGS = (
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--process-per-site",
    f"--js-flags={_V8_FLAGS}",
)


def require_dependency(dependency, name):
    """Skip the test if `dependency` is missing, or fail it in CI, which installs every dependency."""
    if not dependency:
        message = f"This test needs {name}."
        if os.environ.get("CI"):
            pytest.fail(message)
        pytest.skip(message)


@pytest.fixture(scope="session")
def _mtcars_startup_scenario(tmp_path_factory):
    """Start servers with the mtcars example, which has more to edit than the default example.

    A server that is started with `BAYES_LAB_OPEN=""` opens the default example.
    """
    bc.save_scenario(bc.example("mtcars"), path := tmp_path_factory.mktemp("opening") / "cars.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAYES_LAB_OPEN", str(path))
        yield


@pytest.fixture(scope="session")
def browser(_mtcars_startup_scenario):
    require_dependency(_CHROMIUM_EXECUTABLE, "chromium")
    with launch_chromium(_CHROMIUM_EXECUTABLE, _CHROMIUM_FLAGS) as chromium_browser:
        yield chromium_browser


@pytest.fixture(scope="session")
def server(browser):
    with Server() as app_server:
        yield app_server


@pytest.fixture(scope="session")
def context_pool(browser, server):
    return ContextPool(browser, server.url + "_stcore/health")


@pytest.fixture
def open_app(browser, server, context_pool):
    """Return a function that opens the app as a new Visitor, or in another tab of `share_context_with`.

    Teardown asserts that there was no script error, no traceback and no request to another host.
    """
    visitors = []
    allowed_origins = set()
    log_offset = len(server.read_log())
    cleanup_stack = ExitStack()

    def get_request_urls():
        return [url for visitor in visitors for url in visitor.request_urls]

    def create_context(**options):
        if options:
            return cleanup_stack.enter_context(browser.new_context(**options))
        context = context_pool.acquire_context()
        cleanup_stack.callback(lambda: context_pool.release_context(context, get_request_urls()))
        return context

    def create_visitor(
        path="", server=server, host="127.0.0.1", share_context_with=None, context_options=None, **options
    ):
        context = (
            share_context_with.context if share_context_with else create_context(**context_options or {})
        )
        visitors.append(visitor := Visitor(browser, None, context=context, **options))
        allowed_origins.add(f"http://{host}:")
        return visitor.open(server.url + path)

    with cleanup_stack:
        yield create_visitor
    assert [error for visitor in visitors for error in visitor.page_errors] == []
    allowed_prefixes = (*allowed_origins, "blob:", "data:")
    assert [url for url in get_request_urls() if not url.startswith(allowed_prefixes)] == []
    assert "Traceback" not in server.read_log()[log_offset:], server.read_log()[log_offset:]
