"""The fate of a minibatch run. A cloud and a cycle can look alike, so the fluid limit is asked which it is."""

from dataclasses import replace

import numpy as np

from ..numerics.arrays import Floats
from ..systems.noise import Minibatches
from ..systems.orbits import Stepper
from . import rules
from .fate import Orbit, Outcome, samples_for


def _rms(offsets: Floats) -> float:
    return float(np.sqrt((offsets * offsets).sum(axis=1).mean()))


def noisy_run(
    noisy: Minibatches, z: Floats, seed: int, steps: int | None, budget: int | None
) -> tuple[Outcome, Floats, Floats]:
    """The outcome, the states that were kept, and their step numbers."""
    fluid, w, n = noisy.fluid, noisy.start(z, seed), noisy.fluid.n
    if steps:
        states = np.vstack([z, noisy.run(w, steps, 1)[:, :n]])
        path = states[: rules.finite_rows(states)]
        return (
            _judge(noisy, path[len(path) // 2 :], states[-1], z, budget, True) or _unsettled(path),
            path,
            np.arange(float(len(path))),
        )
    limit = budget or int(np.clip(2e10 / noisy.step.cost, 2**9, 2**17))
    parts, ticks, length = [z[None]], [np.zeros(1)], min(limit, 512)
    while True:
        stride = rules.stride_for(length, samples := min(length, samples_for(fluid.size)))
        window = noisy.run(w, samples, stride)
        w, good = window[-1], rules.finite_rows(window)
        ticks.append(ticks[-1][-1] + stride * np.arange(1.0, good + 1))
        parts.append(window[:good, :n])
        done = np.concatenate(ticks)[-1]
        last = done >= limit or good < samples
        # A cloud is judged only after a long while, since its size fluctuates slowly where the point attracts weakly.
        outcome = _judge(noisy, parts[-1], w[:n], z, budget, last) if last or done >= min(2**15, limit / 4) else None
        if outcome or last:
            return outcome or _unsettled(np.vstack(parts)), np.vstack(parts), np.concatenate(ticks)
        length = int(min(2 * length, max(limit - done, length)))


def _unsettled(path: Floats) -> Outcome:
    start, end = (np.linalg.norm(path[i]) for i in (0, -1))
    return Outcome("undecided", f"the run has not settled: the whole vector's norm went from {start:.3g} to {end:.3g}")


def _judge(
    noisy: Minibatches, tail: Floats, final: Floats, start: Floats, budget: int | None, last: bool
) -> Outcome | None:
    fluid, scale = noisy.fluid, max(1.0, float(np.abs(start).max()))
    far = len(tail) and np.abs(tail[-1]).max() > rules.FAR * scale
    if not np.isfinite(final).all():
        return (
            Outcome("diverges", "the iterates grow until they overflow")
            if far or np.isinf(final).any()
            else Outcome("undecided", "a step is not a number")
        )
    if len(tail) > 1 and rules.escaped(fluid, tail, scale):
        return Outcome("diverges", "the iterates grow without bound")
    if len(tail) < 16:
        return None
    halves, centre = np.array_split(tail, 2), tail.mean(axis=0)
    size, (early, late) = _rms(tail - centre), (_rms(half - centre) for half in halves)
    slack = 0.3 if last else 0.1
    drift = float(np.linalg.norm(halves[0].mean(axis=0) - halves[1].mean(axis=0)))
    if max(abs(early - late), drift / 3) > slack * size and size > 100 * rules.closeness(final, scale):
        return None
    w = fluid.start(final)
    limit = Orbit(Stepper(fluid, w, budget), w).decide()
    if limit.fate in ("converges", "stalls") and limit.attracting and limit.point is not None:
        cloud = _rms(tail - limit.point)
        if cloud > 2 * size + 100 * rules.closeness(final, scale):
            why = f"the run stays {cloud:.3g} from the attracting point: it is slow, or its minibatches are biased"
            return Outcome("undecided", why, cloud=cloud) if last else None
        return replace(
            limit,
            reason=f"the point attracts, and noise keeps the run in a cloud of size {cloud:.3g} about it",
            cloud=cloud,
        )
    if limit.fate in ("cycles", "chaotic") and limit.size and limit.attracting is not False:
        if size > 1.5 * limit.size:
            return Outcome(
                "undecided",
                f"noise spreads the run over {size:.3g}, which hides the fluid limit's orbit of size {limit.size:.3g}",
                cloud=size,
            )
        return replace(
            limit, reason=f"the run follows an orbit of its fluid limit, with noise; its own size is {size:.3g}"
        )
    after = limit.fate if limit.fate.endswith("s") else f"is {limit.fate}"
    return (
        Outcome(
            "undecided",
            f"the run stays within {size:.3g} of its mean, but from there its fluid limit {after}: {limit.reason}",
        )
        if last
        else None
    )
