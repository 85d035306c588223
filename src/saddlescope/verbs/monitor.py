"""The margins of a training run, measured as it goes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import positive, whole
from ..numerics.arrays import Floats
from ..training.checkpoint import Bounds, Setup
from ..training.checks import check
from ..training.modes import Cause
from ..training.reading import Reading
from ..training.trainer import Unreadable
from .result import verb


def _growth_from(cause: Cause) -> Callable[[Reading], float]:
    return lambda reading: next((finding.growth for finding in reading.findings if finding.cause == cause), 0.0)


_MARGINS: dict[str, Callable[[Reading], float]] = {
    "gradient_norm": lambda reading: reading.gradient_norm,
    "stationary": lambda reading: reading.stationary,
    "step_ceiling": lambda reading: reading.ceiling.factor,
    "growth": lambda reading: reading.growth,
    "growth_error": lambda reading: reading.error,
    "growth_overshoot": _growth_from("overshoot"),
    "growth_rotation": _growth_from("rotation"),
    "growth_negative": _growth_from("negative real part"),
    "products": lambda reading: reading.at.products,
}


class Monitor:
    """Call it once per training step. Every `every` steps it returns the margins as a dict of floats, otherwise {}.

    A reading takes at most `budget` Jacobian products, and starts from the modes of the last one. The other
    arguments are those of `diagnose`.
    """

    def __init__(
        self,
        losses: Callable[..., Any],
        optimizers: Sequence[Any],
        order: str = "simultaneous",
        *,
        every: int = 100,
        budget: int = 40,
        updates: Sequence[int] | None = None,
        bounds: Bounds | None = None,
        tolerance: float | None = None,
    ) -> None:
        self._setup = Setup(losses, optimizers, order, updates, bounds)
        self.every = whole(every, "every", 1, 10**12)
        self.budget = whole(budget, "budget", 8 + 4 * len(optimizers), 5000)
        self._tolerance = None if tolerance is None else positive(tolerance, "tolerance")
        self._calls = 0
        self._hint: Floats | None = None

    @verb
    def __call__(self, *batch: Any, params: Any = None, states: Any = None) -> dict[str, float]:
        """Positional arguments are passed on to the losses. With Optax, give the present `params` and `states`."""
        self._calls += 1
        if self._calls % self.every:
            return {}
        try:
            reading = self._read(params, states, *batch)
        except Unreadable:  # A rate of zero in a warm-up, or a blow-up, is no reason to stop the user's loop.
            return dict.fromkeys(_MARGINS, np.nan)
        return {key: float(margin(reading)) for key, margin in _MARGINS.items()}

    def _read(self, params: Any, states: Any, *batch: Any) -> Reading:
        with self._setup.at(params, states, [batch]) as at:
            if self._hint is None or len(self._hint) != len(at.point):
                self._hint = None
                check(at)
            reading = Reading(at, self.budget - at.products, self._tolerance, self._hint)
        self._hint = _worth_following(reading)
        return reading


def _worth_following(reading: Reading) -> Floats:
    """The fastest growing modes, now and at the ceiling."""
    shapes = reading.modes.vectors[:, :2]
    if reading.ceiling.increment is not None:
        there = reading.model.modes(reading.ceiling.factor)
        shapes = np.hstack([shapes, there.vectors[:, there.too_fast[:1]]])
    return sum((reading.shape(q) for q in shapes.T), np.zeros_like(reading.at.point))
