"""Tiles of independent work, on this machine's threads or on a Dask cluster, with progress and Ctrl-C."""

import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import lru_cache
from threading import Event, Lock, current_thread, main_thread
from typing import Any, TypeVar

from ..errors import require

T = TypeVar("T")
Work = Callable[[Any, Event | None], T]
Keep = Callable[[Any, T], None]


def run(work: Work[T], tiles: Sequence[Any], keep: Keep[T], client: Any = None) -> None:
    """Call keep(tile, work(tile, stop)) for each tile. After Ctrl-C, those that were finished are still kept."""
    from tqdm import tqdm

    with tqdm(total=len(tiles), unit="tile", delay=1.5, leave=False, disable=None) as progress:

        def counted(tile: Any, result: T) -> None:
            keep(tile, result)
            progress.update()

        if client is None:
            _on_threads(work, tiles, counted)
        else:
            _on_cluster(work, tiles, counted, client)


@contextmanager
def _noting_ctrl_c(stop: Event) -> Iterator[None]:
    """Ctrl-C sets `stop` and is raised on leaving. Raised at once, it can land in a garbage callback and be lost."""

    def note(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()

    if current_thread() is not main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if stop.is_set():
        raise KeyboardInterrupt


def _on_threads(work: Work[T], tiles: Sequence[Any], keep: Keep[T]) -> None:
    stop, lock = Event(), Lock()

    def finish(tile: Any) -> None:
        # Kept here, since the main thread may be interrupted before it gets round to collecting.
        result = work(tile, stop)
        with lock:
            keep(tile, result)

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())
    try:
        with _noting_ctrl_c(stop):
            for future in as_completed([pool.submit(finish, tile) for tile in tiles]):
                future.result()
                if stop.is_set():
                    break
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _on_cluster(work: Work[T], tiles: Sequence[Any], keep: Keep[T], client: Any) -> None:
    with require("cluster"):
        import cloudpickle
        import distributed

    # The work is sent as a task, not scattered, so that the scheduler can make it again if a worker dies.
    shared = client.submit(bytes, cloudpickle.dumps(work), pure=False)
    futures = dict(zip(client.map(_remotely, tiles, [shared] * len(tiles), pure=False), tiles, strict=True))
    try:
        for future in distributed.as_completed(list(futures)):
            keep(futures[future], future.result())
            del futures[future]
    finally:
        for future in [future for future in futures if future.status == "finished"]:
            keep(futures[future], future.result())
        client.cancel(list(futures))


@lru_cache(maxsize=1)
def _unpacked(payload: bytes) -> Work[Any]:
    """Our own client's work, kept between tiles so that a worker compiles it once."""
    return pickle.loads(payload)


def _remotely(tile: Any, payload: bytes) -> Any:
    return _unpacked(payload)(tile, None)
