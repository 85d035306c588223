"""An alarm against a run's own history. No level is alarming in itself: healthy runs differ too much."""

from collections import deque

import numpy as np

from ..numerics.arrays import Floats

_LEARNING = 4  # Blocks of history before any alarm.
_REMEMBERED = 40
_DEVIATIONS = 4
_LEAST = np.log(2.5)  # However steady the history, a smaller factor than this is no event.
_NORMAL = 1.4826  # The standard deviation of a normal distribution over its median absolute deviation.


class Alarm:
    def __init__(self) -> None:
        self._history: deque[Floats] = deque(maxlen=_REMEMBERED)

    def __call__(self, sizes: Floats) -> bool:
        """Given a size for each player over the latest block of steps: whether one has left its history, upward."""
        if not np.isfinite(sizes).all():
            return True
        level, raised = np.log(sizes + 1e-30), False
        if len(self._history) >= _LEARNING and len(level) == len(self._history[-1]):
            usual = np.median(self._history, axis=0)
            spread = _NORMAL * np.median(np.abs(self._history - usual), axis=0)
            raised = bool((level - usual > np.maximum(_DEVIATIONS * spread, _LEAST)).any())
        self._history.append(level)
        return raised
