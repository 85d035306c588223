"""The rule for orbits that come to a solution like a power of k, too slowly ever to arrive."""

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..stability.local import judge_all
from ..systems import System
from .averages import levels
from .batch import Batch
from .census import Ending
from .close_up import nothing_further_in

_PARTS = 4  # of a window, between which three powers are fitted
_STEADY, _STEADY_AT_LAST = 1e-3, 3e-2  # How nearly those agree. A geometric decay's would differ by a third.
_ALIKE = 0.1  # The same for the distance, whose power isn't reported.
_GEOMETRIC = 1.6  # Windows double, so a geometric decay shrinks each by twice the logarithm of the last.


def power_law(batch: Batch, rows: Ints) -> None:
    """The residual and the distance from a solution each go like a steady power of k.

    So do those of an orbit on its way to a tiny cycle or a near miss, so both are looked for.
    """
    window, n = batch.window, batch.system.n
    rows = rows[_worth_fitting(batch, rows)]
    if not (rows.size and batch.system.algebra.dense):
        return
    samples = window.states.shape[1]
    times = batch.census.steps[batch.history.ids[rows[0]]] - window.stride * np.arange(samples - 1.0, -1, -1)
    powers = _powers(_residuals(batch.system, rows, window.states[rows, :, :n]), times)
    steady = _agree(powers, np.where(window.ending[rows], _STEADY_AT_LAST, _STEADY))
    rows, powers = rows[steady], powers[steady, -1]
    if not rows.size:
        return
    points = batch.system.algebra.solutions(batch.system.select(rows), window.last[rows, :n])
    if not points:
        return
    rows, powers = rows[points.rows], powers[points.rows]
    closing = _powers(np.linalg.norm(window.states[rows, :, :n] - points.z[:, None], axis=2), times)
    lawful = _agree(closing, _ALIKE) & (closing[:, -1] * powers > 0)
    # Two transients can cancel for the length of a window, but hardly for two.
    lasting = np.abs(powers - batch.history.power[rows]) < _STEADY * np.abs(powers)
    batch.history.power[rows[lawful]] = powers[lawful]
    lawful &= lasting | window.ending[rows]
    if not lawful.any():
        return
    verdicts, _ = judge_all(batch.system.select(rows), points)

    changing = bool(batch.system.clock)
    linear = changing and batch.system.game.raw_field.affine and not batch.system.constraint.binds
    growing = np.flatnonzero(lawful & (powers > 0) & (verdicts == "unstable") & linear)
    batch.settle(rows[growing], Ending.POWER_GROWTH, points=points.select(growing))
    # Under an unchanging step, a point that attracts does so geometrically in the end, and this power won't last.
    attracting = verdicts == "attracting"
    falling = lawful & (powers < 0) & (verdicts != "unstable")
    doubtful = np.flatnonzero(falling & ~attracting)
    sure = falling & attracting & changing
    if doubtful.size:
        sure[doubtful] = nothing_further_in(batch, rows[doubtful], points.select(doubtful))
    if sure.any():
        batch.settle(rows[sure], Ending.POWER_LAW, attracting[sure], points=points.select(np.flatnonzero(sure)))


def _worth_fitting(batch: Batch, rows: Ints) -> Bools:
    """F is costly to evaluate along a window, so the windows' sizes, which are at hand, are looked at first."""
    before, last = np.diff(np.log(batch.history.sizes[rows]), axis=1).T
    alike = (last / before < _GEOMETRIC) & (before / last < _GEOMETRIC) & (last * before > 0)
    shrinking = (last < 0) | bool(batch.system.clock)
    enough = batch.window.states.shape[1] >= 16 * _PARTS
    return ((alike & shrinking) | batch.window.ending[rows]) & enough


def _residuals(system: System, rows: Ints, z: Floats) -> Floats:
    """‖F‖; under a constraint, as much of −F as can be followed."""
    flat = z.reshape(-1, system.n)
    f = system.select(rows.repeat(z.shape[1])).field(flat)
    if system.constraint.binds:
        f = flat - system.constraint.project(flat - f)
    return np.linalg.norm(f, axis=1).reshape(z.shape[:2])


def _powers(values: Floats, times: Floats) -> Floats:
    """From each part of the window to the next. A second pass allows for the bend of the power within a part."""
    rises, spans = np.diff(levels(values, _PARTS)), np.diff(levels(times, _PARTS))
    rough = (rises / spans).mean(axis=1, keepdims=True)
    return rough + (rises - np.diff(levels((times / times[-1]) ** rough, _PARTS))) / spans


def _agree(powers: Floats, share: Floats | float) -> Bools:
    return np.asarray(np.ptp(powers, axis=1) < share * np.abs(powers[:, -1]))
