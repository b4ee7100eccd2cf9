"""Jobs run long computations in a few low-priority worker processes, with time and memory limits."""

import multiprocessing
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any

import psutil

from bayes_ui.session import worker

TIMEOUT_SECONDS = 300
# A worker's memory limit is MAX_WORKER_BYTES plus a multiple of the size of its pickled task.
MAX_WORKER_BYTES = 1_000_000_000
_BYTES_PER_TASK_BYTE = 6
SERVER_STOPPING = threading.Event()
# There are at least two threads, so that one session's long search never blocks the others.
LONG_JOB_QUEUE = ThreadPoolExecutor(min(max((os.cpu_count() or 2) - 1, 2), 4), "long job")
# Short jobs and exports have their own queues, so that they never wait for a search.
SHORT_JOB_QUEUE = ThreadPoolExecutor(min(max((os.cpu_count() or 2) // 2, 1), 4), "brief job")
EXPORT_QUEUE = ThreadPoolExecutor(2, "export")

# Browsers throttle a hidden tab's timers to once a minute, so the timeout must be longer than that.
_HEARTBEAT_TIMEOUT_SECONDS = 90
_POLL_SECONDS = 0.1
_START_LOCK = threading.Lock()
_LARGE_READ_LOCK = threading.Lock()
_SMALL_READ_SEMAPHORE = threading.Semaphore(3)
_LARGE_FILE_BYTES = 10_000_000
# On other platforms, fork is unavailable or is unsafe with the system libraries.
_CAN_FORK = sys.platform == "linux"


def get_read_lock(content: bytes) -> AbstractContextManager[object]:
    """Return the lock or semaphore to hold while parsing the file `content`.

    Concurrent reads are limited because parsing takes several times a file's size in memory, and a small
    compressed file may expand.
    """
    return _LARGE_READ_LOCK if len(content) > _LARGE_FILE_BYTES else _SMALL_READ_SEMAPHORE


class Job:
    """A job queues `task(progress=…)` for a worker process, and ends with a `result` or an `error_message`.

    The task calls `progress` with its completed fraction, and optionally a `provisional_result`. When the job
    leaves the queue it calls `get_cached`, and starts no worker if that returns a result.

    The job is cancelled with `is_abandoned` set if `is_connected` returns false, `record_heartbeat` is not
    called within the heartbeat timeout, or the server stops. `has_input_error` is set if the task raised
    InputError.
    """

    def __init__(
        self,
        task: Callable[..., Any],
        get_cached: Callable[[], Any] = lambda: None,
        queue: Executor = LONG_JOB_QUEUE,
        is_connected: Callable[[], bool] = lambda: True,
    ) -> None:
        self.result: Any = None
        self.provisional_result: Any = None
        self.error_message = ""
        self.progress = 0.0
        self.start_time: float | None = None
        self.is_finished = self.is_abandoned = self.has_input_error = False
        self._task: Callable[..., Any] | None = task
        self._heartbeat_time = time.monotonic()
        self._is_connected = is_connected
        self.future = queue.submit(self._run, get_cached)

    def record_heartbeat(self) -> None:
        """Record that a page still needs the result, which restarts the heartbeat timeout."""
        self._heartbeat_time = time.monotonic()

    def cancel(self, reason: str = "The work was cancelled.") -> None:
        """End the job with `reason` as its `error_message`, unless it has already finished."""
        if not self.is_finished:
            # Dropping the task frees its tables even while the job is still in the queue.
            self._task = None
            self.error_message = reason
            self.is_finished = True

    def _should_stop(self, deadline: float) -> bool:
        """Cancel the job if it is past `deadline` or abandoned, and return whether it has finished."""
        if time.monotonic() > deadline:
            self.cancel(
                f"The work was stopped at the limit of {TIMEOUT_SECONDS} seconds. "
                "Use fewer terms, or run it from Python."
            )
        is_heartbeat_expired = time.monotonic() > self._heartbeat_time + _HEARTBEAT_TIMEOUT_SECONDS
        if not self.is_finished and (
            is_heartbeat_expired or SERVER_STOPPING.is_set() or not self._is_connected()
        ):
            self.is_abandoned = True
            self.cancel("The work was stopped while this page was away.")
        return self.is_finished

    def _run(self, get_cached: Callable[[], Any]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            self.result = get_cached()
            if self.result is None and not self._should_stop(deadline):
                self.start_time = time.monotonic()
                self._run_in_worker(deadline)
        except OSError as error:
            self.cancel(f"The work could not be started: {error}.")
        except Exception as error:
            self.cancel(worker.log_unexpected_error(error))
        self._task = None
        self.is_finished = True

    def _run_in_worker(self, deadline: float) -> None:
        process, pipe = _start_worker()
        try:
            with pipe, suppress(EOFError, ConnectionError, psutil.NoSuchProcess):
                monitor = psutil.Process(process.pid)
                max_bytes = MAX_WORKER_BYTES + _BYTES_PER_TASK_BYTE * _send_task(pipe, self._task)
                while not self._should_stop(deadline):
                    if pipe.poll(_POLL_SECONDS):
                        self._handle_message(*pipe.recv())
                    if not self.is_finished and _get_resident_bytes(monitor) > max_bytes:
                        self.cancel(
                            f"The work was stopped at the limit of {max_bytes // 10**6:,} MB of memory. "
                            "Use fewer terms or experts, or run it from Python."
                        )
        finally:
            process.kill()
            process.join()
        # This has no effect if the job has finished, so it reports only a worker that exited unexpectedly.
        self.cancel("The work crashed or was ended from outside, perhaps for lack of memory. Try again.")

    def _handle_message(self, kind: str, payload: Any) -> None:
        if kind == "progress":
            self.progress = payload
        elif kind == "draft":
            self.provisional_result = payload
        elif kind == "result":
            self.result = payload
            self.is_finished = True
        else:
            self.has_input_error = kind == "refusal"
            self.cancel(payload)


def _send_task(pipe: Connection, task: object) -> int:
    """Send the pickled task, and return its size in bytes."""
    payload = pickle.dumps(task)
    pipe.send_bytes(payload)
    return len(payload)


def _get_resident_bytes(process: psutil.Process) -> int:
    """Return the resident memory of `process`, or 0 if it has exited, as its pipe may still hold messages."""
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def preload_workers() -> None:
    """Start the fork server and its imports, which would otherwise delay the first job by a second."""
    if _CAN_FORK:
        process, pipe = _start_worker()
        pipe.close()
        process.join()


def _start_worker() -> tuple[BaseProcess, Connection]:
    context: Any = multiprocessing.get_context("forkserver" if _CAN_FORK else "spawn")
    context.set_forkserver_preload(["bayes_ui.export.export_bundle", "bayes_ui.lessons.step_frames"])
    parent_pipe, child_pipe = context.Pipe()
    process = context.Process(target=worker.run_worker, args=(child_pipe,), daemon=True)
    # A new process re-imports __main__, which would load Streamlit needlessly, so a stub replaces it.
    with _START_LOCK, child_pipe:
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            process.start()
        finally:
            sys.modules["__main__"] = main_module
    return process, parent_pipe
