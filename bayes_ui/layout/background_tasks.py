"""Runs a page's costly work: in the server if it is short, otherwise in a worker process."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakMethod

import streamlit as st
from cachetools import LRUCache

import bayes_core as bc
from bayes_ui.layout import page_elements
from bayes_ui.session import cost_estimates, jobs, worker
from bayes_ui.session.browser_tab import get_session, get_tab

_SHORT_JOB_SECONDS = 10
# A job that finishes within this delay shows no progress bar, which avoids flicker.
_PROGRESS_DELAY_SECONDS = 1.0

# All sessions share costly results for the bundled examples. Results for uploads are never stored here.
_shared_cache: LRUCache[object, Any] = LRUCache(8)
_shared_cache_lock = threading.Lock()


@dataclass(frozen=True)
class Task[Value]:
    """A task describes a computation that may run in a worker process.

    `function` must be picklable and takes about `estimated_seconds`. A session caches one result per `name`,
    and equal values of `key` must imply equal results. The progress bar shows `label`, or `provisional_label`
    once there is a provisional result. If `is_search` is true, `function` takes a `progress` argument and the
    job uses the long-job queue.
    """

    name: str
    key: object
    function: Callable[..., Value]
    estimated_seconds: float
    label: str
    provisional_label: str = ""
    is_search: bool = False


@dataclass
class TaskState:
    """The state holds one session's cached results and its single job.

    `results` maps a task name to (key, result). `job` is ((task name, key), job).
    """

    results: dict[str, tuple[object, Any]] = field(default_factory=dict)
    job: tuple[object, jobs.Job] | None = None

    def __del__(self) -> None:
        if self.job:
            self.job[1].cancel()


def run_task[Value](task: Task[Value], is_shared: bool = False) -> Value | None:
    """Return the result of `task`, or None while a worker computes it.

    A provisional result, if there is one, is returned instead of None. The task's InputError propagates.
    """
    return run_task_with_provisional(task, is_shared)[0]


def run_task_with_provisional[Value](task: Task[Value], is_shared: bool = False) -> tuple[Value | None, bool]:
    """Return the final or provisional result of `task` (or None), and whether it is final.

    Starting a job cancels the session's previous job. If `is_shared` is true, the result is cached for all
    sessions, so it must contain no user data.
    """
    state = get_session().get_state(TaskState)
    cache_key = task.name, task.key
    if task.name in state.results and state.results[task.name][0] == task.key:
        return state.results[task.name][1], True
    if task.estimated_seconds <= cost_estimates.SHORT_SECONDS:
        state.results[task.name] = task.key, task.function()
        return state.results[task.name][1], True
    get_shared = partial(_get_shared_result, cache_key) if is_shared else lambda: None
    if (result := get_shared()) is not None:
        return result, True

    if state.job is None or state.job[0] != cache_key or state.job[1].is_abandoned:
        if state.job:
            state.job[1].cancel()
        state.job = cache_key, _start_job(task, get_shared)
    job = state.job[1]
    provisional = job.provisional_result
    if not job.is_finished:
        label = task.label if provisional is None else task.provisional_label
        estimated_seconds = 0 if task.is_search else task.estimated_seconds
        _render_progress(job, task.name, label, estimated_seconds, provisional is not None)
        return provisional, False
    if job.has_input_error and provisional is None:
        raise bc.InputError(job.error_message)
    if job.error_message:
        page_elements.render_notice(job.error_message, "warning")
        st.button("Try again", on_click=setattr, args=(state, "job", None))
        return provisional, False
    state.results[task.name] = task.key, job.result
    if is_shared:
        with _shared_cache_lock:
            _shared_cache[cache_key] = job.result
    return job.result, True


def _get_shared_result(cache_key: object) -> Any:
    with _shared_cache_lock:
        return _shared_cache.get(cache_key)


def _start_job(task: Task[Any], get_shared: Callable[[], Any]) -> jobs.Job:
    is_short = not task.is_search and task.estimated_seconds <= _SHORT_JOB_SECONDS
    function = task.function if task.is_search else partial(worker.run_without_progress, task.function)
    # A weak reference prevents the job from keeping the browser tab's state alive after the session ends.
    weak_method = WeakMethod(get_tab().is_connected)

    def is_connected() -> bool:
        method = weak_method()
        return method is not None and bool(method())

    queue = jobs.SHORT_JOB_QUEUE if is_short else jobs.LONG_JOB_QUEUE
    job = jobs.Job(function, get_shared, queue, is_connected)
    if is_short and not get_session().frame_registry.is_costly:
        wait([job.future], _PROGRESS_DELAY_SECONDS)
    return job


@st.fragment(run_every=0.3)
def _render_progress(
    job: jobs.Job, name: str, label: str, estimated_seconds: float, has_provisional: bool
) -> None:
    """Render the progress bar of `job`, and rerun the page when it has a new result.

    The bar follows `estimated_seconds` if that is nonzero, otherwise the job's progress reports.
    """
    job.record_heartbeat()
    get_tab().record_activity()
    elapsed = time.monotonic() - job.start_time if job.start_time else 0
    with st.container(horizontal=True, vertical_alignment="center", key=f"progress {name}"):
        fraction = elapsed / (elapsed + estimated_seconds) if estimated_seconds else min(job.progress, 1.0)
        st.progress(fraction, label if job.start_time else "Waiting for a turn…")
        st.button("Cancel", on_click=job.cancel)
    if job.is_finished or has_provisional != (job.provisional_result is not None):
        st.rerun()
