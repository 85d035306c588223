"""The margins of a training run, measured as it goes, and an alarm against its own history."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, positive, whole
from ..numerics.arrays import Floats
from ..training.alarm import Alarm
from ..training.examination import Effort, Examination
from ..training.loop import Bounds, Setup
from ..training.memory import Plan
from ..training.opening import run_of
from ..training.rates import Cause
from ..training.run import NoJacobian, Run, Unreadable
from .result import verb

_SHARE = 0.08  # Of the training's time. It is under a tenth because the next reading's cost is only estimated.
_STEPS_A_PRODUCT = 15  # Until a reading has been timed. It allows for recording and checking the step.
_BLOCK = 50
_GLANCE = 10
"""Steps between entries in the history, and between the looks that each entry averages."""


def _growth_from(cause: Cause) -> Callable[[Examination], float]:
    return lambda examined: next((found.growth for found in examined.reading.findings if found.cause == cause), 0.0)


_MARGINS: dict[str, Callable[[Examination], float]] = {
    "gradient_norm": lambda examined: examined.gradient_norm,
    "stationary": lambda examined: examined.stationary,
    "step_ceiling": lambda examined: examined.reading.ceiling.factor,
    "growth": lambda examined: examined.reading.modes.growth[examined.reading.modes.leading],
    "growth_error": lambda examined: examined.reading.modes.error[examined.reading.modes.leading],
    "growth_overshoot": _growth_from("overshoot"),
    "growth_rotation": _growth_from("rotation"),
    "growth_negative": _growth_from("negative real part"),
    "products": lambda examined: examined.step.products,
}


class Monitor:
    """Call it once after each training step. It returns a dict of floats for a logger, which is most often empty.

    A reading of the margins takes at most `budget` Jacobian products, and calls the step, which so draws batches.
    Readings are spaced to cost at most a tenth of the training, or else come `every` so many steps. `alarm` is 1 when
    a player's gradients have leapt out of their history. The other arguments are those of `diagnose`.
    """

    def __init__(
        self,
        losses: Callable[..., Any] | None = None,
        optimizers: Sequence[Any] | None = None,
        order: str = "simultaneous",
        *,
        step: Callable[..., Any] | None = None,
        state: Any = None,
        every: int | None = None,
        budget: int = 40,
        updates: Sequence[int] | None = None,
        bounds: Bounds | None = None,
        tolerance: float | None = None,
    ) -> None:
        if (step is None) == (losses is None):
            raise InputError("Pass either step= and state=, or losses and optimizers.")
        self._setup = None if losses is None else Setup(losses, optimizers, order, updates, bounds)  # type: ignore[arg-type]
        self._step, self._state = step, state
        self.every = None if every is None else whole(every, "every", 1, 10**12)
        self.budget = whole(budget, "budget", 12, 5000)
        self._tolerance = None if tolerance is None else positive(tolerance, "tolerance")
        self.reason: str | None = None
        """Why the last reading's margins are NaN."""
        self._watched: Run | None = None if step is None else run_of(step, state)
        self._alarm, self._raised = Alarm(), False
        self._sizes: list[Floats] = []
        self._hint: Floats | None = None
        self._calls, self._busy = 0, False
        self._began, self._spent, self._cost = 0.0, 0.0, 0.0

    def __call__(self, *batch: Any, params: Any = None, states: Any = None, state: Any = None) -> dict[str, float]:
        """With JAX, give the present `state`, or `params` and `states`. Positional arguments go to the losses."""
        if self._busy:  # The step itself calls the monitor, and is being read.
            return {}
        self._calls += 1
        now = time.perf_counter()
        self._began = self._began or now
        reading = self._is_due(now)
        if not reading and self._calls % _GLANCE:
            return {}
        self._busy = True
        try:
            return self._attend(reading, batch, params, states, state)
        finally:
            self._busy = False
            self._spent += (cost := time.perf_counter() - now)
            self._cost = cost if reading else self._cost

    def _is_due(self, now: float) -> bool:
        if self.every:
            return self._calls % self.every == 0
        training = now - self._began - self._spent
        cost = self._cost or _STEPS_A_PRODUCT * self.budget * training / self._calls
        return self._calls > 1 and self._spent + cost <= _SHARE * training

    def _run(self, batch: tuple[Any, ...], params: Any, states: Any, state: Any) -> Run:
        if self._setup:
            return self._setup.loop(params, states, [batch]).run(self._setup.form)
        return run_of(self._step, self._state if state is None else state)

    @verb
    def _attend(self, reading: bool, batch: tuple[Any, ...], params: Any, states: Any, state: Any) -> dict[str, float]:
        if self._watched is None:
            self._watched = self._run(batch, params, states, state)
        if self._calls % _GLANCE == 0:
            self._sizes.append(self._watched.activity((params, states) if self._setup else state))
        if self._calls % _BLOCK == 0:
            self._raised |= self._alarm(np.mean(self._sizes, axis=0))
            self._sizes = []
        if not reading and (self.every or self._calls % _BLOCK):
            return {}
        log, self._raised = {"alarm": float(self._raised)}, False
        return self._margins(self._run(batch, params, states, state)) | log if reading else log

    def _margins(self, run: Run) -> dict[str, float]:
        effort = Effort(products=self.budget, check=self._hint is None, tolerance=self._tolerance)
        try:
            with run.opened():
                examined = Examination(run, effort, Plan(run.nbytes, None), self._hint)
        except (Unreadable, NoJacobian) as error:  # A rate of zero in a warm-up, or a blow-up, must not stop the loop.
            self.reason = str(error)
            return dict.fromkeys(_MARGINS, np.nan)
        self.reason, self._hint = None, examined.reading.hint
        return {key: float(margin(examined)) for key, margin in _MARGINS.items()}
