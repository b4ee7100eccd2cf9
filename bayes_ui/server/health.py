"""The container's health check exits with status 0 if the server responds with HTTP 200."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    prefix = os.environ.get("STREAMLIT_SERVER_BASE_URL_PATH", "").strip("/")
    connection = HTTPConnection("127.0.0.1", int(os.environ.get("PORT", 8501)), timeout=4)
    connection.request("GET", f"/{prefix}/_stcore/health".replace("//", "/"))
    sys.exit(0 if connection.getresponse().status == 200 else 1)
