"""Machine code that takes finished orbits out of a batch: those inside a trap, and those that have escaped."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..numerics.arrays import Floats
from .llvm import Body, Module
from .native import Program

RUNNING, ESCAPED, BROKEN = -1, -2, -3
_CELLS = 128
_PER_CELL = 6


@dataclass(frozen=True)
class Trap:
    """The states w with ‖R(w − c)‖ < 1 for one of the centres c. R is a matrix, or a diagonal for a large state."""

    label: int
    centres: Floats
    root: Floats
    share: float = 1.0
    """Of its time, how much an orbit on the attractor spends in the trap."""

    def reach(self, plane: Floats) -> Floats:
        """How far it extends from a centre along each row of `plane`."""
        return np.linalg.norm(plane / self.root if self.root.ndim == 1 else plane @ np.linalg.inv(self.root), axis=1)


class Sieve:
    """Traps filed by their place on a plane, so that an orbit is tested against only the few near it."""

    def __init__(self, traps: list[Trap], size: int, watched: int, far: float) -> None:
        """An orbit has escaped when its first `watched` entries are beyond `far` twice running, and growing."""
        self._watched, self._dense = watched, any(trap.root.ndim == 2 for trap in traps)
        roots = [np.diag(t.root) if self._dense and t.root.ndim == 1 else t.root for t in traps]
        centres = np.vstack([np.zeros((0, size)), *(trap.centres for trap in traps)])
        owners = np.repeat(np.arange(len(traps)), [len(trap.centres) for trap in traps])
        plane, origin, cells = np.zeros((2, size)), np.zeros(2), np.full((_CELLS, _CELLS, _PER_CELL + 1), -1)
        if traps:
            plane[0, 0] = plane[1, min(1, watched - 1)] = 1
            if watched > 2 and len(centres) > 2:
                plane[:, :watched] = np.linalg.svd((centres - centres.mean(axis=0))[:, :watched], False).Vh[:2]
            places, reach = centres @ plane.T, np.array([trap.reach(plane) for trap in traps])[owners]
            low = (places - reach).min(axis=0)
            scale = (_CELLS - 2.001) / ((places + reach).max(axis=0) - low)
            # The outermost cells stay empty, and everything beyond them is clamped into them.
            plane, origin = plane * scale[:, None], 1 - low * scale
            _file(cells, places * scale + origin, reach * scale)
        labels = np.array([trap.label for trap in traps], dtype=np.int64)
        frame = np.r_[plane.ravel(), origin, far]
        self._tables = frame, cells, centres, owners.astype(np.int64), np.array(roots, dtype=float), labels

    def __call__(self, states: Floats, sizes: Floats, ids: Any, labels: Any) -> int:
        """Label the finished orbits, move the others to the front of the three arrays, and count those.

        `sizes` holds each orbit's largest entry at the previous call; `labels` is indexed by `ids`.
        """
        kept = np.zeros(1, np.int64)
        _program(states.shape[1], self._watched, self._dense)(
            *self._tables, states, sizes, ids, labels, kept, len(states)
        )
        return int(kept[0])


def _file(cells: Any, places: Floats, reach: Floats) -> None:
    """Each cell lists the nearest few centres that reach it."""
    low, high = (np.floor(places + side * reach).astype(int).clip(1, _CELLS - 2) for side in (-1, 1))
    widths, middles, scales = high - low + 1, places - 0.5, 1 / (reach + 0.5)

    def runs(counts: Any) -> Any:
        """0 to count − 1 for each count in turn."""
        return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

    centre, flat, distance = np.arange(len(places)), np.zeros(len(places), int), np.zeros(len(places))
    for axis in (0, 1):
        counts = widths[:, axis][centre]
        centre, flat, distance = centre.repeat(counts), flat.repeat(counts), distance.repeat(counts)
        cell = low[:, axis][centre] + runs(counts)
        flat = flat * _CELLS + cell
        distance += ((cell - middles[:, axis][centre]) * scales[:, axis][centre]) ** 2
    # Sorting one packed integer is several times faster than an indirect sort.
    keys = np.sort(flat << 48 | (distance / (1 + distance) * 2**23).astype(int) << 24 | centre)
    counts = np.bincount(flat, minlength=_CELLS**2)
    kept = np.minimum(counts, _PER_CELL)
    rank, cell = runs(kept), np.repeat(np.arange(_CELLS**2), kept)
    cells.ravel()[cell * (_PER_CELL + 1) + rank] = keys[(np.cumsum(counts) - counts)[cell] + rank] & (2**24 - 1)


@cache
def _program(size: int, watched: int, dense: bool) -> Program:
    module = Module()
    b = Body(module)
    total, label, offset = b.array(3), b.array(2, "i64"), b.array(size)

    def whole(base: str, index: int | str) -> str:
        return b.value(f"load i64, ptr {b.address(base, index)}")

    def put(value: int | str, base: str, index: int | str) -> None:
        b.do(f"store i64 {value}, ptr {b.address(base, index)}")

    def accumulate(slot: int, x: str, y: str) -> None:
        b.store(b.apply("add", b.load(total, slot), b.apply("mul", x, y)), total, slot)

    for i in b.range(0, "%count"):
        w = b.address("%states", b.index(i, size, 0))
        b.store_all([b.load("%frame", 2 * size), b.load("%frame", 2 * size + 1), b.constant(0)], total)
        for j in b.range(0, size):
            for axis in (0, 1):  # A state that isn't finite makes these NaN, even through a zero.
                accumulate(axis, b.load("%frame", b.index(str(axis), size, j)), b.load(w, j))
        for j in b.range(0, watched):
            b.store(b.apply("fmax", b.load(total, 2), b.apply("fabs", b.load(w, j))), total, 2)
        now, before, far = b.load(total, 2), b.load("%sizes", i), b.load("%frame", 2 * size + 2)
        escaped = b.value(f"and i1 {b.compare('ogt', before, far)}, {b.compare('oge', now, before)}")
        status = b.value(f"select i1 {escaped}, i64 {ESCAPED}, i64 {RUNNING}")
        broken = b.compare("uno", b.load(total, 0), b.apply("mul", b.load(total, 1), b.constant(0)))
        put(b.value(f"select i1 {broken}, i64 {BROKEN}, i64 {status}"), label, 0)
        clamped = (
            b.apply("fmin", b.apply("fmax", b.load(total, k), b.constant(0)), b.constant(_CELLS - 1)) for k in (0, 1)
        )
        row, column = (b.value(f"fptosi double {x} to i64") for x in clamped)
        put(b.index(b.index(row, _CELLS, column), _PER_CELL + 1, 0), label, 1)
        top = b.label()
        centre = whole("%cells", whole(label, 1))
        candidate = b.value(f"icmp sge i64 {centre}, 0")
        for _ in b.when(candidate):
            owner = whole("%owners", centre)
            root = b.address("%roots", b.index(owner, size * size if dense else size, 0))
            b.store(b.constant(0), total, 0)
            for j in b.range(0, size):
                b.store(b.apply("sub", b.load(w, j), b.load("%centres", b.index(centre, size, j))), offset, j)
            for j in b.range(0, size):
                b.store(b.constant(0), total, 1)
                for k in b.range(0, size) if dense else [j]:
                    accumulate(1, b.load(root, b.index(j, size, k) if dense else j), b.load(offset, k))
                accumulate(0, b.load(total, 1), b.load(total, 1))
            for _ in b.when(b.compare("olt", b.load(total, 0), b.constant(1))):
                put(whole("%names", owner), label, 0)
            put(b.value(f"add i64 {whole(label, 1)}, 1"), label, 1)
        running = b.value(f"icmp eq i64 {whole(label, 0)}, {RUNNING}")
        b.repeat_if(b.value(f"and i1 {candidate}, {running}"), top)
        put(whole(label, 0), "%labels", whole("%ids", i))
        for _ in b.when(running):
            kept = whole("%kept", 0)
            for j in b.range(0, size):
                b.store(b.load(w, j), "%states", b.index(kept, size, j))
            b.store(now, "%sizes", kept)
            put(whole("%ids", i), "%ids", kept)
            put(b.value(f"add i64 {kept}, 1"), "%kept", 0)
    names = ("frame", "cells", "centres", "owners", "roots", "names", "states", "sizes", "ids", "labels", "kept")
    module.add("main", b.finish(f"void @main({', '.join(f'ptr noalias %{name}' for name in names)}, i64 %count)"))
    return Program(module, unroll=size <= 16)
