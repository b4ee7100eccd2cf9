"""`overload` measures one visitor's latency beside 100 queued exports and ten expensive links."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress

import numpy as np
import psutil

import bayes_core as bc
from benchmarks.classroom import CONTROLS, StreamlitClient, connect_websocket
from benchmarks.costly_links import build_costly_links
from benchmarks.utils import format_markdown_table
from tests.harness import Server

EXPORT_COUNT = 100
IDLE_SECONDS = 15
RAMP_UP_SECONDS = 15
LOADED_SECONDS = 30


async def request_file(server, path, tab_id=""):
    """Return the status line of a GET request."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    try:
        writer.write(f"GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\nBayes-Visit: {tab_id}\r\n\r\n".encode())
        return (await reader.read()).partition(b"\r\n")[0].decode()
    finally:
        writer.close()


async def measure_latencies(server, client, seconds):
    """Send requests for `seconds`, and return the latencies for frames and for the front page."""
    frame_latencies, page_latencies = [], []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        start = time.monotonic()
        assert await client.fetch_frames(server, CONTROLS[len(frame_latencies) % len(CONTROLS)])
        frame_latencies.append((page_start := time.monotonic()) - start)
        assert " 200 " in await request_file(server, "/")
        page_latencies.append(time.monotonic() - page_start)
        await asyncio.sleep(0.2)
    return frame_latencies, page_latencies


async def open_and_poll_link(server, page, query, tab):
    """Open a link, and poll its progress as the page does until the task is cancelled."""
    async with connect_websocket(server) as socket:
        client = StreamlitClient(socket)
        await client.request_rerun(page, query)
        if tab:
            await client.request_rerun(tab=tab)
        while True:
            await asyncio.sleep(0.3)
            if client.progress_fragment_id:
                await client.request_rerun(fragment=client.progress_fragment_id)


async def request_exports_forever(server, client, status_counts):
    """Request the zip export repeatedly, so that the number of queued exports stays constant."""
    while True:
        status_counts[await request_file(server, "/_bayes/download/bayes-lab.zip", client.tab_id)] += 1


async def monitor_memory(server, memory_samples):
    """Append the memory of the server and its workers to `memory_samples`, counting shared pages once."""
    process = psutil.Process(server.process.pid)
    while True:
        with suppress(psutil.Error):
            process_tree = [process, *process.children(recursive=True)]
            memory_samples.append(
                await asyncio.to_thread(sum, (member.memory_full_info().pss for member in process_tree))
            )
        await asyncio.sleep(1)


async def measure_phases(server):
    """Return the latencies by phase, the peak memory in bytes, and the exports' counts by HTTP status."""
    memory_samples = []
    status_counts = Counter()
    links = build_costly_links()
    async with AsyncExitStack() as stack:
        clients = [
            StreamlitClient(await stack.enter_async_context(connect_websocket(server)))
            for _ in range(1 + EXPORT_COUNT)
        ]
        visitor, *exporters = clients
        for client in clients:
            await client.request_rerun(query=f"s={bc.to_link(bc.example('births'))}")
        for client in exporters:
            await client.request_rerun(popover="share")
        await measure_latencies(server, visitor, 3)
        phases = {"Idle": await measure_latencies(server, visitor, IDLE_SECONDS)}
        load_tasks = [
            asyncio.create_task(coroutine)
            for coroutine in (
                monitor_memory(server, memory_samples),
                *(request_exports_forever(server, client, status_counts) for client in exporters),
                *(open_and_poll_link(server, *link) for link in links),
            )
        ]
        phases[f"The first {RAMP_UP_SECONDS} s"] = await measure_latencies(server, visitor, RAMP_UP_SECONDS)
        phases[f"The next {LOADED_SECONDS} s"] = await measure_latencies(server, visitor, LOADED_SECONDS)
        failures = [task.exception() for task in load_tasks if task.done()]
        for task in load_tasks:
            task.cancel()
        assert not failures, failures
    return phases, max(memory_samples), status_counts


def count_workers(server):
    """Return the number of worker processes, which are identified by their nice value of 19."""
    return sum(child.nice() == 19 for child in psutil.Process(server.process.pid).children(recursive=True))


def run():
    """Yield the table of latencies by phase, and a summary of memory use and errors."""
    with Server() as server:
        phases, peak_bytes, status_counts = asyncio.run(measure_phases(server))
        start = time.monotonic()
        while count_workers(server):
            time.sleep(0.1)
        seconds_to_stop = time.monotonic() - start
        error_count = server.read_log().count("Traceback")
    idle_percentiles = np.percentile(phases["Idle"][0], [50, 95])
    rows = []
    for name, (frame_latencies, page_latencies) in phases.items():
        percentiles = np.percentile(frame_latencies, [50, 95])
        ratios = "{:.1f}×; {:.1f}×".format(*percentiles / idle_percentiles)
        rows.append(
            (
                name,
                "{:.0f}; {:.0f} ms".format(*1000 * percentiles),
                ratios,
                f"{1000 * max(page_latencies):.0f} ms",
            )
        )
    yield format_markdown_table(
        f"{EXPORT_COUNT} exports waiting, and ten costly links open",
        (
            "Phase",
            "Frame latency: median; 95th percentile",
            "Relative to idle",
            "Front page, maximum latency",
        ),
        rows,
    )
    yield (
        f"Peak memory of the server and its workers: {peak_bytes / 1e6:,.0f} MB. Exports answered: "
        f"{dict(status_counts)}. Errors: {error_count}. "
        f"Workers exited {seconds_to_stop:.1f} s after the last client disconnected."
    )
