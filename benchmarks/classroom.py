"""`classroom` simulates a class of WebSocket clients on one server, over loopback.

For each drag, a client sends what a browser would: a request for the control's frames on hover, and one edit
on release. The environment variables `CLASS_SECONDS` and `CLASS_SIZE` set the duration and the client count.
"""

import asyncio
import html
import json
import os
import random
import re
import time
from contextlib import suppress
from urllib.parse import quote

import numpy as np
import psutil
import websockets
from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import bayes_core as bc
from benchmarks.utils import format_markdown_table
from tests.harness import Server

DURATION_SECONDS = min(float(os.environ.get("CLASS_SECONDS", 180)), 900)
CLIENT_COUNT = min(int(os.environ.get("CLASS_SIZE", 100)), 300)
MEAN_DRAG_INTERVAL_SECONDS = 10.0
DRAG_SECONDS_RANGE = (0.5, 2.5)
# Each client is replaced after about this long, which exposes any memory leak per session.
MEAN_SESSION_SECONDS = 120.0
EXAMPLES = ("births", "births", "mtcars", "automobiles")
CONTROLS = ("handle 0", "handle 1", "low end 2", "guess 1", "d 0", "worth", "a", "b", "level")


class StreamlitClient:
    """The client implements the browser's side of Streamlit's WebSocket protocol."""

    def __init__(self, socket):
        self.socket = socket
        self.page_hash = ""
        self.edit_count = 0
        self.shell_id = self.progress_fragment_id = self.tab_id = self.run_id = None
        self.cached_hashes = set()
        self.block_ids = {}
        self.sentences = {}
        self.error_count = 0
        self.is_exact = False

    async def request_rerun(self, page="", query="", fragment=None, edit=None, tab=None, popover=None):
        """Request a script run, and process the server's messages until it finishes.

        `edit` is a control's id and new value, `tab` is a tab container's key and the label to select, and
        `popover` is the key of a popover to open.
        """
        message = BackMsg()
        rerun = message.rerun_script
        rerun.page_name, rerun.page_script_hash, rerun.query_string = page, self.page_hash, query
        rerun.fragment_id = fragment or ""
        rerun.cached_message_hashes.extend(self.cached_hashes)
        if edit:
            self.edit_count += 1
            widget = rerun.widget_states.widgets.add(id=_make_trigger_id(self.shell_id, "events"))
            panel = "handles" if edit[0].startswith(("handle", "low end")) else "explore"
            value = {"panel": panel, "number": self.edit_count, "id": edit[0], "value": edit[1]}
            widget.json_trigger_value = json.dumps([{"event": "edit", "value": value}])
        if tab:
            rerun.widget_states.widgets.add(id=self.block_ids[tab[0]], string_value=tab[1])
        if popover:
            rerun.widget_states.widgets.add(id=self.block_ids[popover], bool_value=True)
        await self.socket.send(message.SerializeToString())
        async with asyncio.timeout(60):
            while not self._handle_message(ForwardMsg.FromString(await self.socket.recv())):
                pass

    def _handle_message(self, message):
        """Update the client's state from `message`, and return whether the script run has finished."""
        kind = message.WhichOneof("type")
        element = message.delta.new_element
        if message.metadata.cacheable and "<style>" in element.html.body:
            self.cached_hashes.add(message.hash)
        block = message.delta.add_block
        if block_id := block.tab_container.id or block.popover.id:
            self.block_ids[block_id.split("-", 2)[2]] = block_id
        if kind == "new_session":
            self.progress_fragment_id = None
        if kind == "navigation":
            self.page_hash = message.navigation.page_script_hash
        elif element.bidi_component.component_name == "bayes_shell":
            self.shell_id = element.bidi_component.id
            self.tab_id = json.loads(element.bidi_component.bytes)["keeping"]["visit"]
        elif run_id_match := re.search(r'data-stage="(\w+)"', element.html.body):
            self.run_id = run_id_match[1]
        elif part_match := re.search(r'data-part="(.*?)".*?>(.*)</p>', element.html.body):
            self.sentences[part_match[1]] = html.unescape(part_match[2])
        elif element.HasField("progress"):
            self.progress_fragment_id = message.delta.fragment_id
        self.is_exact |= "Exact, over" in element.html.body
        self.error_count += element.HasField("exception")
        return kind == "script_finished" and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN

    async def fetch_frames(self, server, control):
        """Return the response body with the frames of `control`, or None unless the status is 200."""
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        path = f"/_bayes/frames/{self.run_id}/{quote(control)}"
        writer.write(f"GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\nBayes-Visit: {self.tab_id}\r\n\r\n".encode())
        async with asyncio.timeout(60):
            head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()
        return body if b" 200 " in head else None

    def is_showing_frame(self, payload, frame_index):
        """Return whether the page's sentences equal those of frame `frame_index` in `payload`."""
        texts = {name: part["texts"] for name, part in payload["parts"].items()}
        return all(
            self.sentences[name] == frame_texts[frame_index % len(frame_texts)]
            for name, frame_texts in texts.items()
        )


def connect_websocket(server):
    """Return an asynchronous context manager for a WebSocket connection to `server`."""
    return websockets.connect(
        f"ws://127.0.0.1:{server.port}/_stcore/stream", max_size=None, proxy=None, compression=None
    )


def _build_random_scenario(rng):
    scenario = bc.example(rng.choice(EXAMPLES))
    for i, guess in enumerate(scenario.guesses):
        scenario = scenario.with_guess(i, value=round(guess.value * rng.uniform(0.9, 1.1), 1))
    return scenario


async def _simulate_drag(client, server, rng, metrics):
    control = rng.choice(CONTROLS)
    start = time.monotonic()
    body = await client.fetch_frames(server, control)
    if body is None:
        metrics["errors"] += 1
        return
    metrics["frames"].append(time.monotonic() - start)
    await asyncio.sleep(rng.uniform(*DRAG_SECONDS_RANGE))
    payload = json.loads(body)
    frame_index = round(len(payload["values"]) * rng.uniform(0.3, 0.7))
    start = time.monotonic()
    await client.request_rerun(edit=[control, payload["values"][frame_index]])
    metrics["releases"].append(time.monotonic() - start)
    if not client.is_showing_frame(payload, frame_index):
        metrics["mismatches"] += 1


async def _simulate_student(server, seed, deadline, metrics):
    rng = random.Random(seed)
    await asyncio.sleep(rng.uniform(0, MEAN_DRAG_INTERVAL_SECONDS))
    next_drag_time = time.monotonic()
    while time.monotonic() < deadline:
        disconnect_time = min(time.monotonic() + MEAN_SESSION_SECONDS * rng.uniform(0.5, 1.5), deadline)
        async with connect_websocket(server) as socket:
            client = StreamlitClient(socket)
            await client.request_rerun(query=f"s={bc.to_link(_build_random_scenario(rng))}")
            metrics["visits"] += 1
            while (
                time.monotonic() < disconnect_time
                and (next_drag_time := next_drag_time + rng.expovariate(1 / MEAN_DRAG_INTERVAL_SECONDS))
                < deadline
            ):
                await asyncio.sleep(next_drag_time - time.monotonic())
                await _simulate_drag(client, server, rng, metrics)
            metrics["errors"] += client.error_count
        if next_drag_time >= deadline:
            return


async def _run_model_searches(server, deadline, metrics):
    """Enumerate and average 2^30 models repeatedly until `deadline`, polling as the page does."""
    terms = bc.example("diabetes64").data.design.term_names[:30]
    while time.monotonic() < deadline:
        scenario = bc.example("diabetes64").replace(formula="progression ~ " + " + ".join(terms))
        link = bc.to_link(scenario.with_models(method="enumerate", g=400 + metrics["searches"]))
        async with connect_websocket(server) as socket:
            client = StreamlitClient(socket)
            await client.request_rerun("models", f"s={link}")
            while not client.is_exact and time.monotonic() < deadline:
                await asyncio.sleep(0.3)
                await client.request_rerun(fragment=client.progress_fragment_id)
            metrics["searches"] += client.is_exact
            metrics["errors"] += client.error_count


async def _monitor_resources(server, deadline, resource_samples):
    process = psutil.Process(server.process.pid)
    while time.monotonic() < deadline:
        await asyncio.sleep(1)
        with suppress(psutil.Error):  # A worker can exit between these calls.
            worker_bytes = max(
                (child.memory_info().rss for child in process.children(recursive=True)), default=0
            )
            resource_samples.append(
                (process.memory_info().rss / 1e6, worker_bytes / 1e6, process.cpu_percent())
            )


async def _simulate_class(server, has_search):
    metrics = {"frames": [], "releases": [], "mismatches": 0, "errors": 0, "visits": 0, "searches": 0}
    resource_samples = []
    async with connect_websocket(server) as socket:
        await StreamlitClient(socket).request_rerun()
    deadline = time.monotonic() + DURATION_SECONDS
    students = [_simulate_student(server, seed, deadline, metrics) for seed in range(CLIENT_COUNT)]
    searchers = [_run_model_searches(server, deadline, metrics)] if has_search else []
    await asyncio.gather(*students, *searchers, _monitor_resources(server, deadline, resource_samples))
    return metrics, np.array(resource_samples)


def _measure_class(has_search):
    with Server() as server:
        metrics, resource_samples = asyncio.run(_simulate_class(server, has_search))
        error_count = metrics["errors"] + server.read_log().count("Traceback")

    def format_latencies(name):
        return "{:.0f}; {:.0f}; {:.0f} ms".format(*1000 * np.percentile(metrics[name], [50, 95, 100]))

    peak_memory_text = ", ".join(f"{part.max():.0f}" for part in np.array_split(resource_samples[:, 0], 5))
    worker_megabytes = resource_samples[:, 1].max()
    return {
        "Drags; sessions": f"{len(metrics['releases']):,}; {metrics['visits']}",
        "Errors; results that differed from their frame": f"{error_count}; {metrics['mismatches']}",
        "Frame latency: median; 95th percentile; maximum": format_latencies("frames"),
        "Release latency: median; 95th percentile; maximum": format_latencies("releases"),
        "Server's peak memory in each fifth of the run": f"{peak_memory_text} MB",
        "Worker's peak memory; searches finished": f"{worker_megabytes:.0f} MB; {metrics['searches']}",
        "Server's CPU use, of one core": f"{np.median(resource_samples[:, 2]):.0f}%",
    }


def run():
    """Yield the table of latencies and resource use, without and with a concurrent model search."""
    without_search, with_search = _measure_class(False), _measure_class(True)
    yield format_markdown_table(
        f"{CLIENT_COUNT} visitors for {DURATION_SECONDS:.0f} seconds",
        ("Measure", "The class alone", "Beside a search of 2^30 models"),
        [(name, without_search[name], with_search[name]) for name in without_search],
    )
