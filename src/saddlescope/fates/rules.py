"""The one ordered list of fate rules. `run` is a batch of one."""

from threading import Event

from ..numerics.arrays import Floats
from ..systems.orbits import Stepper
from .batch import Batch, Rule
from .boundary import boundary
from .census import Census
from .escape import not_finite, steady_drift, unbounded
from .linear import linear_law
from .recurrence import attracting_cycle, chaos, neutral_orbit, rough_cycle
from .rest import at_rest, frozen, trapping_region

RULES: list[Rule] = [
    not_finite,
    unbounded,
    linear_law,
    steady_drift,
    boundary,
    at_rest,
    attracting_cycle,
    trapping_region,
    frozen,
    neutral_orbit,
    chaos,
    rough_cycle,
]
"""Each window is put to them in turn, and the first to settle an orbit decides.

What a rule asks for doesn't depend on the size of the batch. A batch has fewer samples and a smaller budget, so it may
leave undecided what `run` decides.
"""


def census(
    stepper: Stepper,
    states: Floats,
    budget: int,
    p: Floats | None = None,
    scale: float = 1.0,
    stop: Event | None = None,
) -> Census:
    """The fates of many orbits, each with this budget and perhaps with its own row of p."""
    return Batch(stepper.fork(budget), states, p, scale).decide(RULES, stop)
