"""The time allowed for proofs. It decides how much is proved, never whether a proof holds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

_deadline = ContextVar("deadline", default=math.inf)


def after(seconds: float) -> float:
    return monotonic() + seconds


def passed(deadline: float) -> bool:
    return monotonic() > deadline


def share(deadline: float, fraction: float) -> float:
    """The time at which this fraction of what is left will have passed."""
    return after(fraction * (deadline - monotonic()))


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Give up on any graph that is still being built at this time: a high-order ODE can take minutes."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def overdue() -> bool:
    return passed(_deadline.get())
