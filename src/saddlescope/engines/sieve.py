"""Machine code that takes finished orbits out of a batch: those inside a trap, and those that have escaped."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.tolerances import EPS
from .llvm import Body, Index, Module
from .native import Program

RUNNING, ESCAPED, BROKEN = -1, -2, -3
_CELLS = 128
_FLATTEST = 1e-6  # The least extent of a trap along the grid, as a share of the greatest.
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


class _Tables(NamedTuple):
    frame: Floats
    """The two rows that map a state to the grid, the grid's origin, and how far is far."""
    cells: Ints
    """For each cell of the grid, the centres to try, ended by −1."""
    centres: Floats
    owners: Ints
    """Each centre's trap."""
    roots: Floats
    names: Ints
    """Each trap's label."""


class Sieve:
    """Traps filed by their place on a plane, so that an orbit is tested against only the few near it."""

    def __init__(self, traps: list[Trap], size: int, watched: int, far: float) -> None:
        """An orbit has escaped when its first `watched` entries are beyond `far` twice running, and growing."""
        self._watched = watched
        self._dense = any(trap.root.ndim == 2 for trap in traps)
        roots = [np.diag(trap.root) if self._dense and trap.root.ndim == 1 else trap.root for trap in traps]
        centres = np.vstack([np.zeros((0, size)), *(trap.centres for trap in traps)])
        owners = np.repeat(np.arange(len(traps)), [len(trap.centres) for trap in traps])
        plane: Floats = np.zeros((2, size))
        origin = np.zeros(2)
        cells = np.full((_CELLS, _CELLS, _PER_CELL + 1), -1)
        if traps:
            plane = _widest_plane(centres, watched)
            places = centres @ plane.T
            reach = np.array([trap.reach(plane) for trap in traps])[owners]
            # A trap on a bound is flat, and a grid with no width would turn every state into NaN.
            reach = np.maximum(reach, np.maximum(_FLATTEST * reach.max(), 8 * EPS * np.abs(places)))
            low = (places - reach).min(axis=0)
            # The outermost cells stay empty, and everything beyond them is clamped into them.
            scale = (_CELLS - 2.001) / ((places + reach).max(axis=0) - low)
            plane = plane * scale[:, None]
            origin = 1 - low * scale
            _file(cells, places * scale + origin, reach * scale)
        self._tables = _Tables(
            frame=np.r_[plane.ravel(), origin, far],
            cells=cells,
            centres=centres,
            owners=owners.astype(np.int64),
            roots=np.array(roots, dtype=float),
            names=np.array([trap.label for trap in traps], dtype=np.int64),
        )

    def __call__(self, states: Floats, sizes: Floats, ids: Ints, labels: Ints) -> int:
        """Label the finished orbits, move the others to the front of the three arrays, and count those.

        `sizes` holds each orbit's largest entry at the previous call; `labels` is indexed by `ids`.
        """
        kept = np.zeros(1, np.int64)
        program = _program(states.shape[1], self._watched, self._dense)
        program(*self._tables, states, sizes, ids, labels, kept, len(states))
        return int(kept[0])


def _widest_plane(centres: Floats, watched: int) -> Floats:
    """Two directions among the watched entries, along which the centres are most spread out."""
    plane = np.zeros((2, centres.shape[1]))
    if watched > 2 and len(centres) > 2:
        offsets = (centres - centres.mean(axis=0))[:, :watched]
        plane[:, :watched] = np.linalg.svd(offsets, full_matrices=False).Vh[:2]
    else:
        plane[0, 0] = plane[1, min(1, watched - 1)] = 1
    return plane


def _file(cells: Ints, places: Floats, reach: Floats) -> None:
    """Each cell lists the nearest few centres that reach it."""
    low, high = (np.floor(places + side * reach).astype(int).clip(1, _CELLS - 2) for side in (-1, 1))
    widths = high - low + 1
    middles = places - 0.5
    scales = 1 / (reach + 0.5)

    def runs(counts: Ints) -> Ints:
        """0 to count − 1 for each count in turn."""
        return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

    # An entry for each pair of a centre and a cell that it reaches, built up one axis at a time.
    centre = np.arange(len(places))
    flat = np.zeros(len(places), int)
    distance = np.zeros(len(places))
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
    rank = runs(kept)
    cell = np.repeat(np.arange(_CELLS**2), kept)
    cells.ravel()[cell * (_PER_CELL + 1) + rank] = keys[(np.cumsum(counts) - counts)[cell] + rank] & (2**24 - 1)


@cache
def _program(size: int, watched: int, dense: bool) -> Program:
    kernel = _Kernel(size, watched, dense)
    for orbit in kernel.range(0, "%count"):
        kernel.sift(orbit)
    arrays = (*_Tables._fields, "states", "sizes", "ids", "labels", "kept")
    kernel.finish("main", [*(f"ptr noalias %{name}" for name in arrays), "i64 %count"], linkage="external")
    return Program(kernel.module, unroll=size <= 16)


class _Kernel(Body):
    """The code of `Sieve.__call__`, whose arrays it knows by their names. `w` points to one orbit's state."""

    def __init__(self, size: int, watched: int, dense: bool) -> None:
        super().__init__(Module())
        self.size = size
        self.watched = watched
        self.dense = dense

    def sift(self, orbit: str) -> None:
        w = self.address("%states", self.index(orbit, self.size, 0))
        row, column = (self._coordinate(w, axis) for axis in (0, 1))
        now = self._largest(w)
        before = self.load("%sizes", orbit)
        far = self.load("%frame", 2 * self.size + 2)
        escaped = self.value(f"and i1 {self.compare('ogt', before, far)}, {self.compare('oge', now, before)}")
        # A state that isn't finite makes this NaN, since it does so even through a zero in the frame.
        broken = self.compare("uno", row, self.apply("mul", column, self.constant(0)))
        status = self.pick(broken, BROKEN, self.pick(escaped, ESCAPED, RUNNING))
        label = self._try_traps(w, self.index(self._cell(row), _CELLS, self._cell(column)), status)
        identity = self.load("%ids", orbit, "i64")
        self.store(label, "%labels", identity, "i64")
        with self.when(self.test("eq", label, RUNNING)):
            kept = self.load("%kept", element="i64")
            for j in self.range(0, self.size):
                self.store(self.load(w, j), "%states", self.index(kept, self.size, j))
            self.store(now, "%sizes", kept)
            self.store(identity, "%ids", kept, "i64")
            self.store(self.integer("add", kept, 1), "%kept", element="i64")

    def _variable(self, value: str) -> str:
        variable = self.array(1)
        self.store(value, variable)
        return variable

    def _add_product(self, total: str, a: str, b: str) -> None:
        self.store(self.apply("add", self.load(total), self.apply("mul", a, b)), total)

    def _coordinate(self, w: str, axis: int) -> str:
        total = self._variable(self.load("%frame", 2 * self.size + axis))
        for j in self.range(0, self.size):
            self._add_product(total, self.load("%frame", self.index(axis, self.size, j)), self.load(w, j))
        return self.load(total)

    def _cell(self, coordinate: str) -> str:
        clamped = self.apply("fmin", self.apply("fmax", coordinate, self.constant(0)), self.constant(_CELLS - 1))
        return self.value(f"fptosi double {clamped} to i64")

    def _largest(self, w: str) -> str:
        largest = self._variable(self.constant(0))
        for j in self.range(0, self.watched):
            self.store(self.apply("fmax", self.load(largest), self.apply("fabs", self.load(w, j))), largest)
        return self.load(largest)

    def _try_traps(self, w: str, cell: str, status: Index) -> str:
        """The label of the first trap in the cell that holds w; or else `status`."""
        label = self.counter()
        entry = self.counter()
        self.store(status, label, element="i64")
        self.store(self.index(cell, _PER_CELL + 1, 0), entry, element="i64")
        top = self.label()
        centre = self.load("%cells", self.load(entry, element="i64"), "i64")
        with self.when(self.test("sge", centre, 0)):
            trap = self.load("%owners", centre, "i64")
            with self.when(self.compare("olt", self._squared_distance(w, centre, trap), self.constant(1))):
                self.store(self.load("%names", trap, "i64"), label, element="i64")
            self.store(self.integer("add", self.load(entry, element="i64"), 1), entry, element="i64")
            self.repeat_if(self.test("eq", self.load(label, element="i64"), RUNNING), top)
        return self.load(label, element="i64")

    def _squared_distance(self, w: str, centre: str, trap: str) -> str:
        """‖R(w − c)‖²."""
        size = self.size
        root = self.address("%roots", self.index(trap, size * size if self.dense else size, 0))
        offset = self.array(size)
        for j in self.range(0, size):
            self.store(
                self.apply("sub", self.load(w, j), self.load("%centres", self.index(centre, size, j))), offset, j
            )
        total = self._variable(self.constant(0))
        for j in self.range(0, size):
            component = self._variable(self.constant(0))
            if self.dense:
                for k in self.range(0, size):
                    self._add_product(component, self.load(root, self.index(j, size, k)), self.load(offset, k))
            else:
                self._add_product(component, self.load(root, j), self.load(offset, j))
            self._add_product(total, self.load(component), self.load(component))
        return self.load(total)
