"""A loopback proxy simulates latency by delaying each direction by half a round trip."""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress

from tests.harness import find_free_port


async def _forward_stream(reader, writer, delay_seconds):
    queue = asyncio.Queue()

    async def deliver_chunks():
        while True:
            due_time, chunk = await queue.get()
            await asyncio.sleep(due_time - time.monotonic())
            if not chunk:
                return writer.close()
            writer.write(chunk)

    delivery_task = asyncio.create_task(deliver_chunks())
    with suppress(ConnectionError):
        while chunk := await reader.read(2**16):
            queue.put_nowait((time.monotonic() + delay_seconds, chunk))
    queue.put_nowait((time.monotonic() + delay_seconds, b""))
    await delivery_task


@contextmanager
def run_latency_proxy(server, round_trip_seconds):
    """Yield the URL of a proxy for `server` that adds `round_trip_seconds` to each round trip."""
    port, is_listening, is_done = find_free_port(), threading.Event(), threading.Event()

    async def handle_connection(reader, writer):
        upstream = await asyncio.open_connection("127.0.0.1", server.port)
        stream_pairs = (reader, upstream[1]), (upstream[0], writer)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                *(_forward_stream(*stream_pair, round_trip_seconds / 2) for stream_pair in stream_pairs)
            )

    async def serve_proxy():
        async with await asyncio.start_server(handle_connection, "127.0.0.1", port):
            is_listening.set()
            await asyncio.to_thread(is_done.wait)

    threading.Thread(target=asyncio.run, args=(serve_proxy(),), daemon=True).start()
    is_listening.wait()
    try:
        yield f"http://127.0.0.1:{port}/"
    finally:
        is_done.set()
