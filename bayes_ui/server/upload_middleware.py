"""The upload middleware keeps incoming files in memory, and within the limit on all sessions' uploads."""

import re
import sys

import streamlit as st
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bayes_ui.session.upload_memory import REJECTED_CONTENT_TYPE

_UPLOAD_PATH_PATTERN = re.compile(r"/_stcore/upload_file/([^/]+)/[^/]+$")
_REJECTION_BODY = (
    '--refused\r\nContent-Disposition: form-data; name="file"; filename="refused"\r\n'
    f"Content-Type: {REJECTED_CONTENT_TYPE}\r\n\r\n\r\n--refused--\r\n"
).encode()


def get_declared_size(headers: Headers, default: int) -> int:
    """Return the Content-Length in `headers`, or `default` if it is missing or invalid."""
    declared = headers.get("content-length", "")
    return int(declared) if declared.isdecimal() else default


class UploadLimitMiddleware:
    """The middleware replaces an upload that exceeds the budget by an empty `REJECTED_CONTENT_TYPE` file.

    Streamlit's uploader would show an HTTP error as a bare status code, whereas the page can detect the
    placeholder file and explain the rejection.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        # Starlette would write any upload over 1 MB to a temporary file.
        MultiPartParser.spool_max_size = sys.maxsize

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "PUT" or not (path_match := _UPLOAD_PATH_PATTERN.search(scope["path"])):
            return await self.app(scope, receive, send)
        # The import is deferred so that the server starts listening before bayes_core is loaded.
        from bayes_ui.session import browser_tab

        max_bytes = int(st.get_option("server.maxUploadSize")) * 2**20
        size = min(get_declared_size(Headers(scope=scope), max_bytes), max_bytes)
        session = browser_tab.find_session(path_match[1])
        # The size counts twice, because the parsed body and Streamlit's copy are in memory together.
        with browser_tab.UPLOAD_BUDGET.reserve(2 * size, session) as is_reserved:
            if is_reserved:
                return await self.app(scope, receive, send)
        received_bytes = 0
        while received_bytes <= 2 * max_bytes and (message := await receive()).get("more_body"):
            received_bytes += len(message["body"])
        return await self.app(_replace_content_headers(scope), _receive_rejection, send)


def _replace_content_headers(scope: Scope) -> Scope:
    headers = [(name, value) for name, value in scope["headers"] if not name.startswith(b"content-")]
    return {**scope, "headers": [*headers, (b"content-type", b"multipart/form-data; boundary=refused")]}


async def _receive_rejection() -> Message:
    return {"type": "http.request", "body": _REJECTION_BODY, "more_body": False}
