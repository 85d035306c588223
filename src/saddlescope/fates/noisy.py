"""The fate of a minibatch run. A cloud and a cycle can look alike, so the fate rules are put to its fluid limit."""

from dataclasses import replace

import numpy as np

from ..games.constraints import Constraint
from ..numerics.arrays import Floats
from ..reasons import Reason
from ..systems.noise import Minibatches
from ..systems.orbits import Stepper
from .batch import finite_samples, samples_for, stillness, stride_for
from .escape import escaped, overflowed
from .orbit import Orbit
from .outcome import Outcome

_WORK = 2e10  # operations, when no budget is given
_LONG = 2**15  # steps before a cloud is judged, since its size fluctuates slowly where the point attracts weakly
_STEADY, _STEADY_AT_LAST = (
    0.1,
    0.3,
)  # Of its size: how alike the halves of a window are in a run that has stopped spreading.
_OFF_CENTRE = 2  # A run this many times its own size from the point isn't a cloud about it.
_STRAYED = 7.0  # A weight that falls a thousand times below the point's own is not in a cloud about it.
_HIDDEN = 1.5  # A run this many times the size of the fluid limit's orbit doesn't show it.


def _rms(offsets: Floats) -> float:
    return float(np.sqrt((offsets * offsets).sum(axis=1).mean()))


def noisy_run(
    noisy: Minibatches, z: Floats, seed: int, steps: int | None, budget: int | None
) -> tuple[Outcome, Floats, Floats]:
    """The outcome, the states that were kept, and their step numbers."""
    w, n = noisy.start(z, seed), noisy.fluid.n
    if steps:
        states = np.vstack([z, noisy.run(w, steps, 1)[:, :n]])
        path = states[: finite_samples(states)]
        outcome = _outcome(noisy, path[len(path) // 2 :], states[-1], z, budget, steps, last=True)
        return outcome or _unsettled(path), path, np.arange(float(len(path)))
    limit = budget or int(np.clip(_WORK / noisy.step.cost, 2**9, 2**17))
    parts, ticks, length, done = [z[None]], [np.zeros(1)], min(limit, 512), 0
    while True:
        samples = min(length, samples_for(noisy.fluid.size))
        stride = stride_for(length, samples)
        window = noisy.run(w, samples, stride)
        w, good = window[-1], int(finite_samples(window))
        parts.append(window[:good, :n])
        ticks.append(done + stride * np.arange(1.0, good + 1))
        done += stride * good
        last = done >= limit or good < samples
        outcome = (
            _outcome(noisy, parts[-1], w[:n], z, budget, done, last) if last or done >= min(_LONG, limit / 4) else None
        )
        if outcome or last:
            return outcome or _unsettled(np.vstack(parts)), np.vstack(parts), np.concatenate(ticks)
        length = min(2 * length, max(limit - done, length))


def _unsettled(path: Floats) -> Outcome:
    first, last = np.linalg.norm(path[[0, -1]], axis=1).tolist()
    return Outcome(fate="undecided", reason=Reason("noisy-unsettled", first=first, last=last))


def _outcome(
    noisy: Minibatches, tail: Floats, final: Floats, start: Floats, budget: int | None, taken: int, last: bool
) -> Outcome | None:
    fluid, scale = noisy.fluid, max(1.0, float(np.abs(start).max()))
    if not np.isfinite(final).all():
        if overflowed(fluid, tail[-1] if len(tail) else start, final, scale):
            return Outcome(fate="diverges", reason=Reason("overflow"))
        return Outcome(fate="undecided", reason=Reason("not-a-number"))
    if len(tail) > 1 and escaped(fluid, tail, scale):
        return Outcome(fate="diverges", reason=Reason("unbounded"))
    if len(tail) < 16:
        return None
    centre, (early, late) = tail.mean(axis=0), np.array_split(tail, 2)
    size, rounding = _rms(tail - centre), 100 * float(stillness(final, scale))
    spreading = abs(_rms(early - centre) - _rms(late - centre))
    drift = float(np.linalg.norm(early.mean(axis=0) - late.mean(axis=0)))
    schedule = fluid.method.schedule
    vanishing = bool(schedule and schedule.limit == 0)
    if vanishing and not last:
        return None
    if not vanishing and max(spreading, drift / 3) > (_STEADY_AT_LAST if last else _STEADY) * size and size > rounding:
        return None
    w = fluid.late(taken + 1).start(final)
    outcome = _beside_limit(Orbit(Stepper(fluid, w, budget), w).outcome(), tail, size, rounding, vanishing)
    if outcome.reason.code == "cloud" and fluid.constraint.mirror and _strays_to_edge(fluid.constraint, tail, outcome):
        return Outcome(fate="undecided", reason=Reason("noise-reaches-edge"), cloud=outcome.cloud)
    return outcome if last or outcome.fate != "undecided" or outcome.reason.code == "noise-hides-orbit" else None


def _strays_to_edge(constraint: Constraint, tail: Floats, cloud: Outcome) -> bool:
    """On a simplex every run is bounded, so a steady size doesn't show that the point holds it."""
    assert cloud.point is not None
    return bool((constraint.depth(tail).max(axis=0) > constraint.depth(cloud.point) + _STRAYED).any())


def _beside_limit(limit: Outcome, tail: Floats, size: float, rounding: float, vanishing: bool) -> Outcome:
    """What a run of this size amounts to, given where its fluid limit ends up."""
    if limit.attracting and limit.point is not None:
        cloud = _rms(tail - limit.point)
        if vanishing:
            return replace(limit, reason=Reason("cloud-shrinks", cloud=cloud), cloud=cloud, power=None)
        if cloud > _OFF_CENTRE * size + rounding:
            return Outcome(fate="undecided", reason=Reason("cloud-off-centre", cloud=cloud), cloud=cloud)
        return replace(limit, reason=Reason("cloud", cloud=cloud), cloud=cloud, power=None)
    if limit.size and limit.attracting is not False:
        if size > _HIDDEN * limit.size:
            return Outcome(
                fate="undecided", reason=Reason("noise-hides-orbit", size=size, orbit=limit.size), cloud=size
            )
        return replace(limit, reason=Reason("noisy-orbit", size=size))
    return Outcome(fate="undecided", reason=Reason("fluid-limit-differs", size=size, fate=limit.fate, why=limit.reason))
