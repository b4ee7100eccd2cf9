"""Downloads are generated on request, and hold no thread while they wait for a worker."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from starlette.concurrency import run_in_threadpool

import bayes_core as bc
from bayes_ui.session import cost_estimates, jobs, worker

# This estimate forces a file with charts into a worker, because their renderer can abort its process.
ALWAYS_IN_WORKER = math.inf
_POLL_SECONDS = 1


@dataclass(frozen=True)
class Download:
    """A download describes a file that `generate` produces in about `estimated_seconds`.

    `generate` must be picklable if the estimate exceeds `cost_estimates.SHORT_SECONDS`, since it then runs
    in a worker. `on_generated` is called in the server process after it succeeds.
    """

    generate: Callable[[], bytes]
    estimated_seconds: float = 0.0
    on_generated: Callable[[], None] = lambda: None


async def generate_file(download: Download, is_disconnected: Callable[[], Awaitable[bool]]) -> bytes:
    """Generate the content of `download`, in a thread if that is fast and otherwise in a worker.

    Raises InputError if it cannot be generated, or if the client disconnects while it waits for a worker.
    """
    if download.estimated_seconds <= cost_estimates.SHORT_SECONDS:
        content: bytes = await run_in_threadpool(download.generate)
    else:
        job = jobs.Job(partial(worker.run_without_progress, download.generate), queue=jobs.EXPORT_QUEUE)
        future = asyncio.wrap_future(job.future)
        try:
            while not (job.is_finished or await is_disconnected()):
                job.record_heartbeat()
                await asyncio.wait([future], timeout=_POLL_SECONDS)
        finally:
            job.cancel()
        if job.error_message:
            raise bc.InputError(job.error_message)
        content = job.result
    download.on_generated()
    return content
