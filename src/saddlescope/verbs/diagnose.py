"""Why a real training run oscillates or blows up, and which knob to turn."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ..errors import InputError, positive, whole
from ..numerics.arrays import Complexes, Floats
from ..reasons import Reason
from ..records import unlisted
from ..stability.judge import Verdict, judge
from ..training import stationarity
from ..training.checkpoint import Bounds, Checkpoint, Setup
from ..training.checks import check
from ..training.ends import Ends, ends
from ..training.modes import Cause
from ..training.reading import Finding, Reading, random_start, room_for
from ..training.rollouts import Rollout, rollouts
from .result import Result, verb

_MOST_BATCHES = 100


@dataclass(frozen=True)
class Batch:
    """The main numbers, on one of several batches."""

    verdict: Verdict
    gradient_norm: float
    largest_eigenvalue: float
    growth: float
    step_ceiling: float


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    verdict: Verdict
    reason: Reason
    stationary: bool
    gradient_norm: float
    growth: float
    """Of the fastest growing mode: the logarithm of its multiplier's size, per step."""
    growth_error: float
    step_ceiling: float
    """The factor by which all learning rates can be multiplied before a mode overshoots or spirals out."""
    ceiling_cause: Cause | None
    ceiling_is_upper_bound: bool
    causes: list[Finding]
    rollouts: list[Rollout]
    eigenvalues: Complexes
    """Of J, largest first: all of them, or else those that converged and the two ends."""
    residuals: Floats
    neutral_modes: int
    parameters: int
    """How many can move."""
    order: str
    updates: list[int]
    products: int
    batches: list[Batch]
    notes: list[Reason]
    modes: Any = unlisted()
    evidence: Any = unlisted()


@verb
def diagnose(
    losses: Callable[..., Any],
    optimizers: Sequence[Any],
    order: str = "simultaneous",
    *,
    updates: Sequence[int] | None = None,
    bounds: Bounds | None = None,
    batches: Iterable[Any] | None = None,
    params: Sequence[Any] | None = None,
    states: Sequence[Any] | None = None,
    budget: int = 240,
    rollout: int = 100,
    tolerance: float | None = None,
) -> Diagnosis:
    """Diagnose training at its present weights, leaving everything as it was.

    `losses()` returns one loss per optimiser, on a fixed batch. With Optax, give one entry of `params` and `states`
    per optimiser, and it is called as `losses(*params)`. With `batches`, each is passed as a last argument, and
    their mean is diagnosed.

    With `order="alternating"` the players move as listed, each as many times as its entry in `updates`. `bounds` maps
    a tensor, a player's number or a layer's name to the (low, high) that it is clamped to after each update. `budget`
    is the most Jacobian products per batch, and `rollout` the most steps for which a remedy is tried. Weights count as
    stationary if ‖F‖ ≤ `tolerance`; by default, if Newton's method would barely move them.
    """
    setup = Setup(losses, optimizers, order, updates, bounds)
    budget, rollout = whole(budget, "budget", 20 + 4 * len(optimizers), 5000), whole(rollout, "rollout", 0, 10**6)
    tolerance = None if tolerance is None else positive(tolerance, "tolerance")
    arguments = [()] if batches is None else [(batch,) for batch in islice(batches, _MOST_BATCHES + 1)]
    if not 0 < len(arguments) <= _MOST_BATCHES:
        raise InputError(f"batches must hold from 1 to {_MOST_BATCHES} batches. A handful is enough.")

    def read(batches: list[tuple[Any, ...]], rollout: int) -> Diagnosis:
        with setup.at(params, states, batches) as at:
            return _diagnosis(at, setup, budget, rollout, tolerance)

    mean = read(arguments, rollout)
    return mean if len(arguments) == 1 else _across(mean, [read([batch], 0) for batch in arguments])


def _diagnosis(at: Checkpoint, setup: Setup, budget: int, rollout: int, tolerance: float | None) -> Diagnosis:
    check(at)
    spectrum = None
    if len(at.free) > room_for(at, budget - at.products - stationarity.PRODUCTS):
        # J comes first, so that its basis is freed before the larger one is built.
        residual, room = at.trainer.eps**0.5 / 100, room_for(at, budget)
        spectrum = ends(at.product, random_start(at), budget // 3, residual, room, least=budget // 5)
    reading = Reading(at, budget - at.products, tolerance)
    if reading.jacobian is not None:
        values = np.linalg.eigvals(reading.jacobian).astype(complex)
        spectrum = Ends(values[np.argsort(-np.abs(values), kind="stable")], np.zeros(len(values)))
    assert spectrum is not None
    eigenvalues, residuals = spectrum.reported(at.trainer.eps)
    return Diagnosis(
        *reading.answer,
        stationary=reading.stationary,
        gradient_norm=reading.gradient_norm,
        growth=reading.growth,
        growth_error=reading.error,
        step_ceiling=reading.ceiling.factor,
        ceiling_cause=reading.ceiling.cause,
        ceiling_is_upper_bound=not reading.space.complete,
        causes=reading.findings,
        rollouts=rollouts(reading, rollout),
        eigenvalues=eigenvalues,
        residuals=residuals,
        neutral_modes=int(reading.neutral @ (1 + (reading.modes.increments.imag != 0))),
        parameters=len(at.free),
        order=setup.order,
        updates=setup.counts,
        products=at.products,
        batches=[],
        notes=list(_notes(at, reading.stationary)),
        modes=reading.modes,
        evidence=reading.evidence,
    )


def _notes(at: Checkpoint, stationary: bool) -> Iterator[Reason]:
    if any(layer.rule.adaptive for layer in at.layers):
        yield Reason("moments-frozen")
    if len(at.stages) > 1 and not stationary:
        yield Reason("jacobian-frozen")
    if held := int((at.rate > 0).sum()) - len(at.free):
        yield Reason("weights-held", count=held)
    for layer in at.layers:
        pushed = (at.point[layer.span] == 0) & (at.field[layer.span] > 0) & np.isinf(at.low[layer.span])
        if pushed.any() and layer.rule.sign < 0:
            yield Reason("perhaps-clamped", layer=layer.name)


def _across(mean: Diagnosis, each: list[Diagnosis]) -> Diagnosis:
    """Training that draws among batches follows their mean. Any one of them, repeated, may do something else."""
    batches = [Batch(d.verdict, d.gradient_norm, abs(d.eigenvalues[0]), d.growth, d.step_ceiling) for d in each]
    result = replace(mean, batches=batches, products=mean.products + sum(d.products for d in each))
    if mean.verdict in ("attracting", "neutral") and (growing := sum(bool(d.causes) for d in each)):
        obstacle = Reason("batches-disagree", count=growing)
        judgement = judge(replace(mean.evidence, obstructed=True), obstacle)
        return replace(result, verdict=judgement.verdict, reason=obstacle)
    return result
