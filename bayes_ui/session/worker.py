"""A worker runs one long computation in its own process, and reports to jobs.py through a pipe."""

import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

_PROGRESS_INTERVAL_SECONDS = 0.1


def run_without_progress(task: Callable[[], object], progress: object) -> object:
    """Call `task` and ignore `progress`, so that a function of no arguments can run as a job."""
    return task()


def log_unexpected_error(error: Exception) -> str:
    """Log the traceback of `error`, and return the message to show the user."""
    traceback.print_exception(error)
    return f"The work failed with a fault in Bayes Lab: {error!r}."


def _exit_with_server() -> None:
    """Exit when the parent process does, since a killed server cannot terminate its workers."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def run_worker(pipe: Connection) -> None:
    """Receive a task from `pipe`, run it, and send back (kind, payload) messages.

    Any "progress" and "draft" (provisional result) messages are followed by one "result", "refusal" (for an
    InputError) or "error".
    """
    threading.Thread(target=_exit_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(19)
    # The import is deferred because the server imports this module long before it needs bayes_core.
    from bayes_core import InputError

    last_report_time = 0.0

    def report_progress(fraction: float, provisional_result: object = None) -> None:
        nonlocal last_report_time
        if provisional_result is not None:
            pipe.send(("draft", provisional_result))
        if time.monotonic() > last_report_time + _PROGRESS_INTERVAL_SECONDS:
            last_report_time = time.monotonic()
            pipe.send(("progress", fraction))

    try:
        # The task is called without being stored, so its tables are freed before the result is pickled.
        result = pipe.recv()(progress=report_progress)
        pipe.send(("result", result))
    except BrokenPipeError, EOFError:
        pass  # The server has closed the pipe.
    except InputError as error:
        pipe.send(("refusal", str(error)))
    except MemoryError:
        pipe.send(("error", "The work ran out of memory. Use fewer terms."))
    except Exception as error:
        pipe.send(("error", log_unexpected_error(error)))
