"""The server process needs these settings, which config.toml cannot express."""

import ctypes
import gc
import importlib
import platform
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config, net_util
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed

from bayes_ui.server.upload_middleware import UploadLimitMiddleware
from bayes_ui.session import jobs
from bayes_ui.web import addresses

_LOOPBACK_NAMES = ("localhost", "*.localhost", "127.0.0.1", "::1")
_HOST_REJECTED_MESSAGE = (
    "Bayes Lab does not answer to this host name. Its owner can add it with --server.allowedHosts."
)
_STARTUP_DELAY_SECONDS = 2
_CONTENT_SECURITY_POLICY = "img-src 'self' data: blob:; font-src 'self' data:; connect-src 'self' data: blob:"


def _preload_app() -> None:
    """Import the app while the browser loads, and exempt its permanent objects from garbage collection."""
    gc.disable()
    try:
        importlib.import_module("bayes_ui.layout.page_shell")
        gc.freeze()
        # These thresholds let a rerun's objects be freed in the young generation. Full collections pause
        # every session, but are needed to free the sessions that have ended.
        gc.set_threshold(10_000, 4, 4)
    finally:
        gc.enable()


def _run_maintenance_loop() -> None:
    """Preload the app, the workers and the lessons, then evict idle tabs until the server stops."""
    _preload_app()
    from bayes_ui.lessons import lesson_catalogue
    from bayes_ui.session import browser_tab

    if not jobs.SERVER_STOPPING.wait(_STARTUP_DELAY_SECONDS):
        jobs.preload_workers()
    if not jobs.SERVER_STOPPING.wait(_STARTUP_DELAY_SECONDS):
        lesson_catalogue.warm_cache()
    while not jobs.SERVER_STOPPING.wait(min(browser_tab.IDLE_SECONDS / 4, 5)):
        if browser_tab.evict_idle_tabs():
            _release_memory()


def _release_memory() -> None:
    """Return freed memory to the operating system, since Arrow and glibc would keep it for reuse."""
    import pyarrow

    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    """Restrict host names and start the maintenance thread at startup, and stop the jobs at shutdown."""
    # Streamlit would query an external host for this machine's address on a cross-origin connection.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    # Without a list of allowed hosts, any web page could reach a loopback server by DNS rebinding.
    bind_address = config.get_option("server.address") or ""
    if addresses.is_loopback(bind_address) and not config.get_option("server.allowedHosts"):
        config.set_option("server.allowedHosts", [*_LOOPBACK_NAMES, bind_address])
    threading.Thread(target=_run_maintenance_loop, daemon=True).start()
    yield
    jobs.SERVER_STOPPING.set()


class _AllowedHostMiddleware:
    """The middleware rejects unknown hosts, and adds a Content-Security-Policy against external requests."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
            await send(message)

        if scope["type"] != "http":
            await self.app(scope, receive, send)  # Streamlit checks the WebSocket's host itself.
        elif is_host_allowed(Headers(scope=scope).get("host")) or scope["path"].endswith("/_stcore/health"):
            await self.app(scope, receive, send_with_policy)
        else:
            await PlainTextResponse(_HOST_REJECTED_MESSAGE, 403)(scope, receive, send)


MIDDLEWARE = [Middleware(_AllowedHostMiddleware), Middleware(UploadLimitMiddleware)]
