"""The rules for a step that changes as the run goes on."""

from functools import wraps

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from .batch import Batch, Rule
from .census import FATES, Ending

_FOLLOWS = 1e-2  # A run follows its limit once its motion changes by less than this share from step to step.
_SPENT = 1e-6  # Of the way that it has come: the most that a run may have left when it is said to have stopped.


def unchanging(rule: Rule) -> Rule:
    """A rule that takes the future to be like the past, and so says nothing of a step that changes."""

    @wraps(rule)
    def guarded(batch: Batch, rows: Ints) -> None:
        if not batch.system.clock:
            rule(batch, rows)

    return guarded


def steps_run_out(batch: Batch, rows: Ints) -> None:
    """The steps have a finite sum, and what is left of it can't take the orbit anywhere."""
    window, schedule = batch.window, batch.system.method.schedule
    if not (schedule and batch.system.clock == ("k",) and schedule.summable()):
        return
    last = window.last[rows]
    speed = np.abs(batch.system.select(rows).motion(last)[:, : batch.system.n]).max(axis=1)
    left = speed * last[:, -1] / min(schedule.decay - 1, 1)
    spent = (left <= _SPENT * batch.history.extent[rows]) & (_late(batch, rows) | window.quiet[rows])
    batch.settle(rows[spent], Ending.STEPS_RAN_OUT)


def _late(batch: Batch, rows: Ints) -> Bools:
    """Whether the schedule is already as near its limit as `_FOLLOWS`, and falls from here on."""
    schedule = batch.system.method.schedule
    assert schedule
    k = batch.window.last[rows, -1]
    now, later = schedule.at(k), np.array([schedule.at(k * factor) for factor in np.geomspace(1.5, 1e6, 12)])
    if schedule.limit:
        return np.asarray((np.abs(np.vstack([now, later]) / schedule.limit - 1) <= _FOLLOWS**2).all(axis=0))
    return np.asarray((later <= now).all(axis=0))


def in_own_time(batch: Batch, rows: Ints) -> None:
    """The run has come to follow an unchanging system: the flow, if its steps vanish. That system's fate is its own.

    An orbit that doesn't attract is kept only if the steps' errors, which go as their squares, have a finite sum.
    """
    schedule = batch.system.method.schedule
    rows = rows[batch.window.ending[rows]]
    if not (rows.size and schedule and batch.system.clock and schedule.summable() is False):
        return
    rows = rows[_late(batch, rows) & (bool(schedule.limit) | _short(batch, rows))]
    limit = batch.system.select(rows).in_the_end if rows.size else None
    if limit is None:
        return
    found = batch.sequel(limit, batch.window.last[rows, : limit.n])
    robust = found.attracting | (found.fate == FATES.index("diverges"))
    exact = found.fate == FATES.index("chaotic") if schedule.limit else bool(schedule.summable(2))
    kept = (robust | exact) & (found.fate != FATES.index("undecided"))
    for ending in np.unique(found.ending[kept]):
        alike = kept & (found.ending == ending)
        batch.settle(rows[alike], Ending(ending), found.attracting[alike])


def _short(batch: Batch, rows: Ints) -> Bools:
    """Whether a step hardly changes the next, as is so of those that follow a flow."""
    system, n = batch.system.select(rows), batch.system.n
    w: Floats = batch.window.last[rows]
    first = system.motion(w)
    change = np.abs(system.motion(w + first) - first)[:, :n].max(axis=1)
    return np.asarray(change <= _FOLLOWS * np.abs(first[:, :n]).max(axis=1))
