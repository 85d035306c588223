"""An interval of steps at which a point attracts, proved piece by piece with a Lyapunov function for each."""

import numpy as np

from ..engines.clock import passed
from ..numerics.arrays import Bools, Floats
from ..numerics.intervals import Interval, definite, down, up
from .frames import Frame, decay, metric_for
from .models import Model

_OCTAVES = 30  # either side of the method's step
_FINEST = 1e-7  # of the step: the digits to which a threshold is printed
_BATCH = 96


def _seems_stable(matrices: Floats) -> Bools:
    return decay(matrices, True) > 1e-14 * np.abs(matrices).max(axis=(1, 2))


class _Steps:
    def __init__(self, model: Model, point: Interval) -> None:
        self._model = model
        self._point = point
        self._size = len(point) * (1 + len(model.method.memory))

    def linearised(self, steps: Interval) -> tuple[Interval, Interval]:
        """D, the Jacobian of the increment at the point, and its derivative by the step."""
        size = self._size
        inputs = Interval.joined([self._point.broadcast(len(steps), len(self._point)), steps[:, None]], axis=1)
        values, slopes = self._model.by_step(inputs)
        matrix, change = (part.reshape(len(steps), size, size + 1) for part in (values, slopes[..., -1]))
        return matrix[..., :-1].only(np.asarray(matrix.defined.all(axis=-1, keepdims=True))), change[..., :-1]

    def promising(self, steps: Floats) -> Bools:
        return _seems_stable(self.linearised(Interval(steps))[0].middle)

    def _bases(self, matrices: Floats) -> tuple[Interval, Floats]:
        """T and about its inverse, for the Lyapunov function |Tw|² of each matrix."""
        axes = np.tile(np.eye(self._size), (len(matrices), 1, 1))
        for i in np.flatnonzero(_seems_stable(matrices)):
            try:
                axes[i] = Frame.of(np.zeros(self._size), metric_for(matrices[i], True)).axes
            except np.linalg.LinAlgError:
                continue
        return Interval(np.linalg.inv(axes)), axes

    def attracts(self, pieces: Interval) -> Bools:
        """Whether |T(I + D)Sv|² < |TSv|² on the whole of each piece, by a mean-value form in the step."""
        central, _ = self.linearised(Interval(pieces.middle))
        matrix, change = self.linearised(pieces)
        into, axes = self._bases(central.middle)
        same = into @ axes
        central, matrix, change = (into @ part @ axes for part in (central, matrix, change))
        cross = same.T @ central
        slope = (same + matrix).T @ change
        growth = cross + cross.T + central.T @ central + (slope + slope.T) * (pieces - pieces.middle)[:, None, None]
        return definite(-growth)

    def attracts_from_zero(self, ends: Floats) -> Bools:
        """The same on (0, end], after dividing by the step: D/s is a mean of D's derivative."""
        steps = Interval(0 * ends, ends)
        into, axes = self._bases(self.linearised(Interval(ends))[0].middle)
        matrix, change = self.linearised(steps)
        rate = into @ change.only(matrix.defined) @ axes
        cross = (into @ axes).T @ rate
        return definite(-(cross + cross.T + (rate.T @ rate) * steps[:, None, None]))


def stable_steps(model: Model, point: Interval, deadline: float) -> tuple[float, float] | None:
    """The proved interval that holds the method's step, or else the nearest one. A lower end of 0 is excluded."""
    steps = _Steps(model, point)
    edges = model.step * 2.0 ** np.arange(-_OCTAVES, _OCTAVES + 1)
    if not steps.promising(edges).any():
        return None
    floor = edges[steps.attracts_from_zero(edges)].max(initial=0.0) if model.starts_still else 0.0
    proved = [(0.0, floor)] if floor else []
    pieces = Interval(edges[:-1], edges[1:])[edges[1:] > floor]
    while len(pieces):
        pieces = pieces[np.argsort(np.abs(np.log(pieces.middle / model.step)))]
        batch, pieces = pieces[:_BATCH], pieces[_BATCH:]
        batch = batch[steps.promising(np.r_[batch.low, batch.high]).reshape(2, -1).any(axis=0)]
        good = steps.attracts(batch)
        proved += zip(batch.low[good], batch.high[good], strict=True)
        rest = batch[~good & (batch.radius > _FINEST * batch.low)]
        pieces = Interval.joined([pieces, rest[:, None].halves().halves()[:, 0]])
        if passed(deadline):
            break
    return _nearest(proved, model.step)


def _nearest(pieces: list[tuple[float, float]], step: float) -> tuple[float, float] | None:
    joined: list[tuple[float, float]] = []
    for low, high in sorted(pieces):
        if joined and joined[-1][1] == low:
            joined[-1] = joined[-1][0], high
        else:
            joined.append((low, high))
    if not joined:
        return None
    # Rounding leaves slivers beside a threshold, which are true but of no use.
    wide = [ends for ends in joined if ends[0] <= step <= ends[1] or ends[1] > 1.01 * ends[0]] or joined
    low, high = min(wide, key=lambda ends: max(ends[0] / step, step / ends[1]))
    return float(up(low)) if low else 0.0, float(down(high))
