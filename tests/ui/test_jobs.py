"""Tests of background jobs: concurrency, cancellation, timeouts and error reporting."""

import multiprocessing
import time
from functools import partial

import pytest

import bayes_core as bc
from bayes_ui.session import jobs, worker_tasks
from tests import oracles

pytestmark = pytest.mark.slow


def build_search_task(term_count, **options):
    scenario = bc.Scenario(source=bc.Source.of(oracles.make_random_table(0, 80, term_count)), formula="y ~ .")
    return partial(
        worker_tasks.compare_and_average,
        worker_tasks.build_search_plan(scenario.with_models(**options), drop_rows=True),
        0.95,
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get_workers():
    return multiprocessing.active_children()


def test_long_search_does_not_block_other_jobs_and_can_be_cancelled():
    long_job, short_job = jobs.Job(build_search_task(35, method="enumerate")), jobs.Job(build_search_task(12))
    wait_until(lambda: short_job.is_finished and long_job.progress > 0)
    assert short_job.result.get_coefficients(0.95).equals(
        build_search_task(12)(progress=lambda _: None).get_coefficients(0.95)
    )
    assert not long_job.is_finished
    long_job.cancel()
    wait_until(lambda: not get_workers())
    assert (long_job.result, long_job.error_message) == (None, "The work was cancelled.")


@pytest.mark.parametrize(
    ("limit", "message"),
    [("TIMEOUT_SECONDS", "stopped at the limit"), ("_HEARTBEAT_TIMEOUT_SECONDS", "page was away")],
)
def test_search_stops_at_job_or_heartbeat_timeout(monkeypatch, limit, message):
    monkeypatch.setattr(jobs, limit, 0.5)
    job = jobs.Job(build_search_task(35, method="enumerate"))
    wait_until(lambda: job.is_finished and not get_workers())
    assert message in job.error_message


def test_worker_error_message_propagates_to_job():
    job = jobs.Job(partial(bc.compare, bc.example("diabetes64").data.copy_without_rows(), most_steps=1))
    wait_until(lambda: job.is_finished)
    assert "did not converge" in job.error_message


def raise_error(error, progress):
    raise error


@pytest.mark.parametrize(
    ("error", "message"),
    [(KeyError("wt"), "a fault in Bayes Lab: KeyError('wt')"), (MemoryError(), "out of memory")],
)
def test_unexpected_worker_exception_is_reported_by_type(error, message):
    job = jobs.Job(partial(raise_error, error))
    wait_until(lambda: job.is_finished)
    assert message in job.error_message


def test_killed_worker_fails_only_its_job():
    wait_until(lambda: not get_workers())
    job = jobs.Job(build_search_task(35, method="enumerate"))
    wait_until(lambda: job.progress > 0)
    (worker,) = get_workers()
    worker.kill()
    next_job = jobs.Job(build_search_task(8))
    wait_until(lambda: job.is_finished and next_job.is_finished)
    assert ("ended from outside" in job.error_message, next_job.result.comparison.model_count) == (True, 256)
