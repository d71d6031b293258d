"""Work through a stream on background threads, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from panoloc.threads import one_thread

# What was done, and what then went wrong.
type Batch[Result] = tuple[list[Result], Exception | None]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
WORKERS = min(CORES or 1, 8)
BATCH_BYTES = 2 << 20  # Waking a thread costs more than a small image does, so they go in batches.
MAX_BATCH = 64
MAX_BYTES_AHEAD = 256 << 20
_HAND_OVER_SECONDS = 1.0  # It takes under a millisecond, unless it waits for this very thread.


def map_ahead[Item, Result](
    job: Callable[[Item], Result], items: Generator[Item], size: Callable[[Item, Result], int]
) -> Generator[Result]:
    """Like `map`, with one thread drawing `items` and several running `job`.

    An exception from either is raised after the results before it. `size` gives the bytes that an
    item or its result holds, which sets how far we run ahead. Closing this ends the threads.
    """
    feeder = ThreadPoolExecutor(1, "panoloc-read")
    workers = ThreadPoolExecutor(WORKERS, "panoloc-decode")
    closed = threading.Event()
    largest = count = 1

    @one_thread
    def run(batch: list[Item], failure: Exception | None) -> Batch[Result]:
        nonlocal largest
        results = []
        try:
            for item in batch:
                if not closed.is_set():
                    results.append(job(item))
                    largest = max(largest, size(item, results[-1]))
        except Exception as error:
            failure = error
        return results, failure

    def feed(count: int) -> Future[Batch[Result]]:
        batch: list[Item] = []
        try:
            batch.extend(islice(items, 0 if closed.is_set() else count))
        except Exception as error:
            return workers.submit(run, batch, error)
        return workers.submit(run, batch, None)

    pending = deque([feeder.submit(feed, 1)])
    try:
        while True:
            results, failure = pending.popleft().result().result()
            if not results and not failure:
                return
            count = max(1, min(2 * count, BATCH_BYTES // largest, MAX_BATCH))
            depth = max(1, min(2 * WORKERS + 1, MAX_BYTES_AHEAD // (largest * count)))
            while len(pending) < depth:
                pending.append(feeder.submit(feed, count))
            yield from results
            if failure:
                raise failure
    finally:
        closed.set()
        # SQLite closes only on the thread that opened it.
        if _hand_over(feeder, items.close):
            feeder.shutdown()
            workers.shutdown()


def _hand_over(pool: ThreadPoolExecutor, job: Callable[[], None]) -> bool:
    """Submit from another thread, and tell whether the pool's threads can be waited for.

    The garbage collector closes a forgotten stream at any moment, even inside some `submit`. All
    pools share the lock that this thread then holds.
    """

    def submit() -> None:
        with suppress(RuntimeError):  # Python is exiting, and has ended the threads itself.
            pool.submit(job)

    thread = threading.Thread(target=submit, name="panoloc-close")
    try:
        thread.start()
    except RuntimeError:
        return False
    thread.join(_HAND_OVER_SECONDS)
    return not thread.is_alive()
