"""Tests of cost estimates, cancellation, and the server's time and memory limits."""

import asyncio
import base64
import gc
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
import weakref
import zlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import bayes_core as bc
from bayes_core.inference import plan_model_search
from bayes_core.model_selection import search_plan
from bayes_core.scenario.storage.serialization import serialize_outline
from bayes_ui.lessons.step_frames import estimate_frames_seconds
from bayes_ui.session import (
    browser_tab,
    cost_estimates,
    jobs,
    session_state,
    state_serialization,
    upload_memory,
)
from bayes_ui.session.downloads import ALWAYS_IN_WORKER, Download, generate_file
from bayes_ui.session.session_state import Session
from bayes_ui.web import addresses
from tests import oracles
from tests.harness import ROOT
from tests.ui.test_jobs import build_search_task, get_workers, wait_until

WIDE_SCENARIO = bc.example("diabetes").replace(formula="progression ~ .^4", informative=False, weak=True)


def test_search_plan_checks_term_limit_without_counting_models(monkeypatch):
    monkeypatch.setattr(search_plan, "count_models", None)
    with pytest.raises(bc.InputError, match="385 free terms are past the limit of 300"):
        plan_model_search(WIDE_SCENARIO.data)
    assert plan_model_search(WIDE_SCENARIO.replace(formula="progression ~ .^3").data).uses_sampler


def test_cost_estimates_distinguish_cheap_and_expensive_lessons():
    births = bc.example("births")
    assert estimate_frames_seconds(births, bc.Step(control="worth")) < cost_estimates.SHORT_SECONDS
    assert estimate_frames_seconds(WIDE_SCENARIO, bc.Step(control="rows")) > 20 * cost_estimates.SHORT_SECONDS
    assert (cost_estimates.is_costly(births), cost_estimates.is_costly(WIDE_SCENARIO)) == (False, True)


@pytest.mark.parametrize("operation", ["leave_one_out", "predict", "score", "assurance"])
def test_pool_peak_memory_does_not_scale_with_expert_count(operation):
    table = oracles.make_random_table(0, 500 if operation == "assurance" else 30_000, 2)
    data = bc.Regression("y ~ .", table)
    cases = bc.suggest_cases(data).assign(y=0.0)

    def measure_peak_bytes(expert_count):
        pool = bc.Pool({str(i): bc.PseudoObservations(cases, 1 + i, 2, 3) for i in range(expert_count)})
        posterior = bc.fit(data, pool)
        compute = {
            "leave_one_out": partial(bc.leave_one_out, posterior),
            "predict": partial(posterior.predict, table),
            "score": partial(posterior.score, table),
            "assurance": partial(bc.assurance, data, pool, {data.design.names[1]: 1}, 50, use_prior=True),
        }[operation]
        tracemalloc.start()
        try:
            compute()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(16) < 1.5 * measure_peak_bytes(4)


def allocate_memory(progress):
    allocation = np.ones(50_000_000)
    time.sleep(30)
    return allocation.size


@pytest.mark.slow
def test_worker_is_terminated_at_memory_limit(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WORKER_BYTES", 400_000_000)
    job = jobs.Job(allocate_memory)
    wait_until(lambda: job.is_finished and not get_workers())
    assert "the limit of 400 MB of memory" in job.error_message


def test_job_is_abandoned_when_client_disconnects():
    connection = SimpleNamespace(is_open=True)
    job = jobs.Job(build_search_task(35, method="enumerate"), is_connected=lambda: connection.is_open)
    wait_until(lambda: job.progress > 0)
    connection.is_open = False
    wait_until(lambda: job.is_finished and not get_workers())
    assert job.is_abandoned


SERVER_WITH_SILENT_WORKER = """
import time
from functools import partial
from bayes_ui.session import jobs, worker
jobs.Job(partial(worker.run_without_progress, partial(time.sleep, 100)))
time.sleep(100)
"""


@pytest.mark.slow
def test_workers_exit_when_server_is_killed():
    server = psutil.Popen(
        [sys.executable, "-c", SERVER_WITH_SILENT_WORKER], cwd=ROOT, stderr=subprocess.DEVNULL
    )
    try:
        wait_until(lambda: any(child.nice() == 19 for child in server.children(recursive=True)))
        children = server.children(recursive=True)
    finally:
        server.kill()
        server.wait()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_queued_exports_hold_no_thread_and_cancel_on_disconnect():
    async def run_concurrent_exports():
        disconnected, thread_count = asyncio.Event(), threading.active_count()

        async def is_disconnected():
            return disconnected.is_set()

        slow_download = Download(partial(time.sleep, 100), ALWAYS_IN_WORKER)
        pending_tasks = [
            asyncio.create_task(generate_file(slow_download, is_disconnected)) for _ in range(60)
        ]
        await asyncio.sleep(0.2)
        assert await generate_file(Download(lambda: b"short"), is_disconnected) == b"short"
        assert threading.active_count() <= thread_count + 3
        disconnected.set()
        return await asyncio.gather(*pending_tasks, return_exceptions=True)

    # Playwright may have left an event loop running in this thread.
    results = jobs.SHORT_JOB_QUEUE.submit(asyncio.run, run_concurrent_exports()).result()
    assert {str(error) for error in results} == {"The work was cancelled."}
    wait_until(lambda: not get_workers())


@pytest.mark.parametrize(("step_count", "is_refused"), [(101, False), (102, True), (20_000, True)])
def test_persisted_history_longer_than_undo_limit_is_rejected(step_count, is_refused):
    header = state_serialization.StateHeader(
        key="0" * 64, position=0, saved=False, parts=[], choices={}, draft=None
    )
    outline = serialize_outline(bc.Scenario(source=bc.Source(example="trees"), formula="volume ~ height"))
    text = base64.b64encode(
        zlib.compress(b"\n".join([header.model_dump_json().encode(), *[outline] * step_count]))
    )
    if is_refused:
        with pytest.raises(bc.InputError, match="past the limit of 100 steps"):
            state_serialization.deserialize_state(text)
    else:
        assert len(state_serialization.deserialize_state(text)[1]) == step_count


def build_source(seed):
    """Return a source whose random table occupies 24 kB."""
    return bc.Source.of(oracles.make_random_table(seed, 1000, 2))


@pytest.mark.parametrize("field", ["source", "uploaded_cases", "test_rows"])
def test_undo_stack_evicts_oldest_tables_of_every_kind(field, monkeypatch):
    monkeypatch.setattr(session_state, "_MAX_UNDO_TABLE_BYTES", 50_000)
    session, references = Session(bc.Scenario(source=build_source(0), formula="y ~ .")), []
    for seed in range(1, 9):
        session.commit(session.scenario.replace(**{field: build_source(seed)}))
        references.append(weakref.ref(getattr(session.scenario, field).rows))
    gc.collect()
    assert [reference() is not None for reference in references] == [False] * 4 + [True] * 4


def test_upload_memory_limit_is_shared_by_all_sessions(monkeypatch):
    monkeypatch.setattr(browser_tab, "_tabs", weakref.WeakValueDictionary())
    monkeypatch.setattr(upload_memory, "MAX_BYTES", 80_000)
    first_tab, second_tab = (browser_tab.BrowserTab("", Session(bc.example("trees"))) for _ in range(2))

    def upload_table(tab, seed):
        tab.session.try_commit(lambda _: bc.Scenario(source=build_source(seed), formula="y ~ ."))
        return [text for _, text in tab.session.notices]

    # A session's older tables are evicted first, so they never cause its own upload to be rejected.
    assert [upload_table(first_tab, seed) for seed in range(5)] == [[]] * 5
    assert len(first_tab.session.undo_stack) == 2
    before = second_tab.session.scenario
    assert (upload_table(second_tab, 9), second_tab.session.scenario) == (
        [upload_memory.MEMORY_FULL_MESSAGE],
        before,
    )
    with browser_tab.UPLOAD_BUDGET.reserve(10_000, second_tab.session) as is_reserved:
        assert not is_reserved
    first_tab.evict()
    assert upload_table(second_tab, 9) == []


@pytest.mark.parametrize(
    ("name", "mac_address"),
    [
        ("VMware Network Adapter VMnet8", "00-50-56-C0-00-08"),
        ("VirtualBox Host-Only Network", "02-00-00-00-00-01"),
        ("Ethernet 2", "0A-00-27-00-00-0F"),
        ("vEthernet (WSL)", "00-15-5D-01-02-03"),
    ],
)
def test_network_address_skips_virtual_adapters(name, mac_address, monkeypatch):
    def build_adapter(mac_address, address):
        pairs = (psutil.AF_LINK, mac_address), (socket.AF_INET, address)
        return [SimpleNamespace(family=family, address=value) for family, value in pairs]

    adapters = {
        name: build_adapter(mac_address, "192.168.56.1"),
        "Wi-Fi": build_adapter("3C-22-FB-01-02-03", "10.0.0.7"),
    }
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: adapters)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: dict.fromkeys(adapters, SimpleNamespace(isup=True)))
    assert addresses.find_network_address("0.0.0.0") == "10.0.0.7"
