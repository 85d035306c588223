"""One trajectory with every iterate kept, against a Python loop over floats with the gradient written inline.

Ours also decides the run's fate, and that is in its time.
"""

from functools import partial
from math import exp

import numpy as np
from timing import VERSUS, best, duration, table, timed, versus

import saddlescope as ss


def quartic(steps: int) -> tuple[list[float], list[float]]:
    x, y, alpha, s = 1.0, 1.0, 100.0, 0.002
    xs, ys = [x], [y]
    for _ in range(steps):
        u = x - s * (x * (4.0 * x * x - 20.0) + alpha * y)
        v = y - s * (y * (4.0 * y * y - 20.0) - alpha * x)
        x -= s * (u * (4.0 * u * u - 20.0) + alpha * v)
        y -= s * (v * (4.0 * v * v - 20.0) - alpha * u)
        xs.append(x)
        ys.append(y)
    return xs, ys


def gan(steps: int) -> tuple[list[float], list[float]]:
    x, y, alpha, s = 1.0, 1.0, 0.25, 0.2
    xs, ys = [x], [y]
    for _ in range(steps):
        e, f = exp(y), exp(x * y)
        a, b = 0.5 / (1.0 + f * e), 0.5 * e / (e + f)
        x, y = (
            x - s * (alpha * x - y * (a + b)),
            y + s * (0.5 - 1.0 / (1.0 + e) - (x + 1.0) * a - (x - 1.0) * b - alpha * y),
        )
        xs.append(x)
        ys.append(y)
    return xs, ys


def main() -> None:
    rows = []
    for name, method, loop in (
        ("quartic-super", ss.methods.EGM(0.002), quartic),
        ("gan-2d", ss.methods.GDA(0.2), gan),
    ):
        game = ss.Game.from_catalog(name)
        for steps in (10**5, 10**6, 5 * 10**6):
            ours = partial(ss.run, game, method, start=(1, 1), steps=steps)
            first, result = timed(ours)
            once, expected = timed(partial(loop, steps))
            (run,) = result.runs.values()
            np.testing.assert_allclose(run.states, np.transpose(expected), atol=1e-6)
            theirs = min(once, best(partial(loop, steps), least=1))
            rows.append([name, f"{steps:,}", *versus(best(ours), theirs, 20), duration(first)])
    table(["game", "steps", *VERSUS, "our first call"], rows)


if __name__ == "__main__":
    main()
