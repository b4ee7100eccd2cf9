"""These HTTP routes serve frames, downloads and persisted state, outside Streamlit's WebSocket.

A blob is an encrypted table file that the browser stores, and sends back to restore a session.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st
from anyio import CapacityLimiter, to_thread
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from bayes_ui import web
from bayes_ui.server.upload_middleware import get_declared_size
from bayes_ui.session import upload_memory

if TYPE_CHECKING:
    from bayes_ui.session.browser_tab import BrowserTab

type TabHandler = Callable[[Request, BrowserTab], Awaitable[Response]]

_JS_MODULE_PATHS = {path.name: path for path in (Path(web.__file__).parent / "modules").glob("*.js")}
# The undo stack keeps three tables of any size, besides the current table, its cases and its test rows.
_MAX_LARGE_BLOBS = 6
_COSTLY_FRAMES_LIMITER = CapacityLimiter(1)
_MAX_LABEL_BYTES = 2**20
_CIPHER_OVERHEAD_BYTES = 100
_NO_STORE_HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}


async def _serve_module(request: Request) -> Response:
    if (path := _JS_MODULE_PATHS.get(request.path_params["name"])) is None:
        raise HTTPException(404)
    return FileResponse(path, media_type="text/javascript", headers={"Cache-Control": "no-cache"})


async def _serve_download(request: Request, tab: BrowserTab) -> Response:
    from bayes_core import InputError
    from bayes_ui.session.downloads import generate_file
    from bayes_ui.session.state_serialization import iter_chunks

    if (download := tab.downloads.get(request.path_params["name"])) is None:
        raise HTTPException(404, "The page has changed. Try again.")
    try:
        # Each tab generates one download at a time, so that no tab can monopolise the export queue.
        async with tab.download_lock:
            content = await generate_file(download, request.is_disconnected)
            return _build_streaming_response(iter_chunks(content))
    except InputError as error:
        raise HTTPException(422, str(error)) from None


async def _serve_frames(request: Request, tab: BrowserTab) -> Response:
    from bayes_core import InputError

    payload = None
    async with tab.frames_lock:
        registry = tab.session.frame_registry
        if registry.run_id == request.path_params["edition"]:
            compute = partial(registry.compute_frames, request.path_params["control"])
            limiter = _COSTLY_FRAMES_LIMITER if registry.is_costly else None
            with suppress(InputError):
                payload = await to_thread.run_sync(compute, limiter=limiter)
    if payload is None:
        raise HTTPException(404, "The page has changed.")
    return Response(payload, media_type="application/json", headers=_NO_STORE_HEADERS)


async def _serve_blob(request: Request, tab: BrowserTab) -> Response:
    if (encrypted := await run_in_threadpool(tab.encrypt_blob, request.path_params["label"])) is None:
        raise HTTPException(404)
    size, chunks = encrypted
    if size > _get_max_blob_bytes() - _CIPHER_OVERHEAD_BYTES:
        raise HTTPException(413)
    return _build_streaming_response(chunks)


async def _receive_blob(request: Request, tab: BrowserTab) -> Response:
    from bayes_ui.session.browser_tab import UPLOAD_BUDGET

    total_limit = min(_MAX_LARGE_BLOBS * _get_max_blob_bytes(), upload_memory.MAX_BYTES)
    max_bytes = min(total_limit - sum(map(len, tab.received_blobs.values())), _get_max_blob_bytes())
    if (size := get_declared_size(request.headers, max_bytes)) > max_bytes:
        raise HTTPException(413)
    with UPLOAD_BUDGET.reserve(size, tab.session) as is_reserved:
        if not is_reserved:
            # web/modules/persistence.js recognises this response by the word "uploads".
            raise HTTPException(503, "The server's memory for uploads is full.")
        tab.received_blobs[request.path_params["label"]] = await _read_body(request, size)
    return Response()


async def _receive_state(request: Request, tab: BrowserTab) -> Response:
    from bayes_ui.session.state_serialization import MAX_STATE_BYTES

    tab.received_state = request.path_params["ticket"], bytes(await _read_body(request, MAX_STATE_BYTES))
    return Response()


async def _confirm_persisted(request: Request, tab: BrowserTab) -> Response:
    """Record the labels of the blobs that the browser has stored."""
    tab.persisted_labels = set((await _read_body(request, _MAX_LABEL_BYTES)).decode(errors="replace").split())
    return Response()


async def _serve_eviction_status(request: Request, tab: BrowserTab) -> Response:
    return JSONResponse(tab.is_evicted)


async def _evict_tab(request: Request, tab: BrowserTab) -> Response:
    tab.evict()
    return Response()


def _get_max_blob_bytes() -> int:
    """Return the upload size limit in bytes, plus the overhead of encryption."""
    return int(st.get_option("server.maxUploadSize")) * 2**20 + _CIPHER_OVERHEAD_BYTES


async def _read_body(request: Request, max_bytes: int) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413)
    return body


def _build_streaming_response(chunks: Iterator[bytes | memoryview]) -> Response:
    """Stream `chunks` without compression, so that a large file does not block other requests."""
    return StreamingResponse(chunks, media_type="application/octet-stream", headers=_NO_STORE_HEADERS)


def _build_tab_route(method: str, path: str, handler: TabHandler) -> Route:
    """Build a route that calls `handler` with the tab that the request's token identifies.

    The token is sent in a header, which access logs do not record and other sites cannot set.
    """

    async def handle_request(request: Request) -> Response:
        # The import is deferred so that the server starts listening before bayes_core is loaded.
        from bayes_ui.session import browser_tab

        if (tab := browser_tab.find_tab(request.headers.get("Bayes-Visit", ""))) is None:
            raise HTTPException(410, "The connection to the server was lost. Try again in a moment.")
        with tab.mark_in_use():
            return await handler(request, tab)

    return Route(f"/{{base:path}}_bayes/{path}", handle_request, methods=[method])


ROUTES = [
    Route("/{base:path}_bayes/modules/{name}", _serve_module),
    _build_tab_route("GET", "frames/{edition}/{control}", _serve_frames),
    _build_tab_route("GET", "download/{name}", _serve_download),
    _build_tab_route("GET", "part/{label}", _serve_blob),
    _build_tab_route("POST", "part/{label}", _receive_blob),
    _build_tab_route("POST", "work/{ticket}", _receive_state),
    _build_tab_route("POST", "held", _confirm_persisted),
    _build_tab_route("POST", "resting", _serve_eviction_status),
    _build_tab_route("POST", "forget", _evict_tab),
]
