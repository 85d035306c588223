"""Tiles of independent work, on this machine's threads or on a Dask cluster, with progress and Ctrl-C."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import lru_cache
from threading import Event
from typing import Any, TypeVar

from ..errors import require

T = TypeVar("T")
Work = Callable[[Any, Event | None], T]


def each(work: Work[T], tiles: Sequence[Any], client: Any = None) -> Iterator[tuple[Any, T]]:
    """Each tile with work(tile, stop), as they finish. If the caller is interrupted, the rest are dropped."""
    from tqdm import tqdm

    results = _on_threads(work, tiles) if client is None else _on_cluster(work, tiles, client)
    try:
        yield from tqdm(results, total=len(tiles), unit="tile", delay=1.5, leave=False, disable=None)
    finally:
        results.close()


def _on_threads(work: Work[T], tiles: Sequence[Any]) -> Any:
    stop = Event()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(cores)
    try:
        futures = {pool.submit(work, tile, stop): tile for tile in tiles}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _on_cluster(work: Work[T], tiles: Sequence[Any], client: Any) -> Any:
    with require("cluster"):
        import cloudpickle
        import distributed

    # The work is sent as a task, not scattered, so that the scheduler can make it again if a worker dies.
    shared = client.submit(bytes, cloudpickle.dumps(work), pure=False)
    futures = dict(zip(client.map(_remotely, tiles, [shared] * len(tiles), pure=False), tiles, strict=True))
    try:
        for future in distributed.as_completed(list(futures)):
            yield futures.pop(future), future.result()
    finally:
        client.cancel(list(futures))


@lru_cache(maxsize=1)
def _unpacked(payload: bytes) -> Work[Any]:
    """Our own client's work, kept between tiles so that a worker compiles it once."""
    return pickle.loads(payload)


def _remotely(tile: Any, payload: bytes) -> Any:
    return _unpacked(payload)(tile, None)
