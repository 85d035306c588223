"""A basin map of the replicator dynamics, against a loop over Nashpy's. Both are timed by CPU time, in fresh processes.

Nashpy is given only the two time points that a label needs, and a horizon at which nearly every start has arrived.
"""

from time import process_time

import nashpy
import numpy as np
from timing import VERSUS, fresh, table, versus

import saddlescope as ss

A, B = np.diag([3.0, 2, 1]), np.diag([1.0, 2, 3])
STARTS = 256**2
LOOPED = 1000
HORIZON = 20


def ours(count: int) -> tuple[float, np.ndarray, np.ndarray]:
    """From the formula on, with compiling and checking. Also some starts, and the points that they reach."""
    basins = ss.basins
    began = process_time()
    game = ss.Game.from_losses("-x'Ay; -x'By", {"A": A, "B": B}).with_sets("simplex")
    result = basins(game, "replicator", samples=count)
    seconds = process_time() - began
    ends = [result.attractors[label].point for label in result.labels["replicator"][:LOOPED]]
    return seconds, result.layout(np.arange(LOOPED)), np.array(ends)


def theirs(starts: np.ndarray) -> tuple[float, np.ndarray]:
    game, times = nashpy.Game(A, B), np.array([0, HORIZON])
    began = process_time()
    ends = [np.hstack(game.asymmetric_replicator_dynamics(z[:3], z[3:], times))[-1] for z in starts]
    return process_time() - began, np.array(ends)


if __name__ == "__main__":
    rows = []
    for count in (STARTS // 16, STARTS, 4 * STARTS):
        seconds, starts, ends = fresh(ours, count)
        looped, theirs_end = fresh(theirs, starts)
        agree = int((np.abs(ends - theirs_end).max(axis=1) < 0.5).sum())
        rows.append(
            [
                f"{count:,}",
                *versus(seconds, looped * count / LOOPED, 50 if count >= STARTS else None),
                f"{agree:,} of {LOOPED:,}",
            ]
        )
    table(["starts", *VERSUS, "same end"], rows)
