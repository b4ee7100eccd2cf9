"""The server package launches and configures the server process, and defines its HTTP routes."""

import os

# The matrices are small, and busy-waiting BLAS threads would take CPU time from other sessions.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
