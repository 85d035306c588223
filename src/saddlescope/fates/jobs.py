"""Tiles of independent work, on this machine's threads or on a Dask cluster, with progress and Ctrl-C."""

import io
import logging
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import lru_cache
from threading import Event, Lock, current_thread, main_thread
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from ..errors import require
from ..methods.contract import Rule

Tile = TypeVar("Tile")
T = TypeVar("T")
Work = Callable[[Tile, Event | None], T]
Keep = Callable[[Tile, T], None]
_log = logging.getLogger(__name__)


class Abandoned(KeyboardInterrupt):
    """A cluster gave up on some tiles. As after Ctrl-C, the others have been kept."""


def run(work: Work[Tile, T], tiles: Sequence[Tile], keep: Keep[Tile, T], client: Any = None) -> None:
    """Call keep(tile, work(tile, stop)) for each tile. After Ctrl-C, those that were finished are still kept."""
    from tqdm import tqdm

    with tqdm(total=len(tiles), unit="tile", delay=1.5, leave=False, disable=None) as progress:

        def counted(tile: Tile, result: T) -> None:
            keep(tile, result)
            progress.update()

        if client is None:
            _on_threads(work, tiles, counted)
        else:
            _on_cluster(work, tiles, counted, client)


@contextmanager
def _noting_ctrl_c(stop: Event) -> Iterator[None]:
    """Ctrl-C sets `stop` and is raised on leaving. Raised at once, it can land in a garbage callback and be lost."""

    def note(number: int, frame: FrameType | None) -> None:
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


def _on_threads(work: Work[Tile, T], tiles: Sequence[Tile], keep: Keep[Tile, T]) -> None:
    stop = Event()
    lock = Lock()

    def finish(tile: Tile) -> None:
        # Kept here, since the main thread may be interrupted before it gets round to collecting.
        result = _quietly(work, tile, stop)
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


def _on_cluster(work: Work[Tile, T], tiles: Sequence[Tile], keep: Keep[Tile, T], client: Any) -> None:
    with require("cluster"):
        import distributed

    # The work is sent as a task, not scattered, so that the scheduler can make it again if a worker dies.
    shared = client.submit(bytes, _packed(work), pure=False)
    futures = client.map(_remotely, tiles, [shared] * len(tiles), pure=False)
    waiting = dict(zip(futures, tiles, strict=True))
    losses = []

    def collect(future: distributed.Future) -> None:
        try:
            keep(waiting[future], future.result())
        except (CancelledError, distributed.KilledWorker) as loss:
            losses.append(loss)
        del waiting[future]

    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            collect(future)
    finally:
        for future in [future for future in waiting if future.status == "finished"]:
            collect(future)
        if waiting:
            client.cancel(list(waiting))
    if losses:
        _log.warning("The cluster gave up on %d of %d tiles: %s", len(losses), len(tiles), losses[0])
        raise Abandoned


def _packed(work: Work[Any, Any]) -> bytes:
    """A user's method travels whole, and not by its name, since the workers may not have the user's module."""
    import cloudpickle

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> object:
            return (
                object.__reduce_ex__(value, self.proto) if isinstance(value, Rule) else super().reducer_override(value)
            )

    buffer = io.BytesIO()
    Packer(buffer).dump(work)
    return buffer.getvalue()


@lru_cache(maxsize=1)
def _unpacked(payload: bytes) -> Work[Any, Any]:
    """Our own client's work, kept between tiles so that a worker compiles it once."""
    return pickle.loads(payload)


def _remotely(tile: object, payload: bytes) -> object:
    return _quietly(_unpacked(payload), tile, None)


def _quietly(work: Work[Tile, T], tile: Tile, stop: Event | None) -> T:
    """Overflow is a finding here as in the verb, whose setting other threads and workers don't inherit."""
    with np.errstate(all="ignore"):
        return work(tile, stop)
