"""The range of a varied parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.arrays import Floats
from .base import System

_MOST_DECADES = 1e9  # The widest ratio of values that the coordinate spreads evenly in their logarithm.
_LINEAR_SHARE = 1 / 30  # Of a range that holds 0: the part about 0 in which the coordinate is linear.
_LOGARITHMIC = (50, 9e5)  # Ratios of the ends. A larger one is a range from 0 that was started just above it.
_ROUNDING = 1e-9  # Of the coordinate: a value that was located at an end may lie this far beyond it.


@dataclass(frozen=True)
class Range:
    """A varied parameter, with a coordinate from 0 to 1 that is logarithmic where the range spans decades."""

    name: str
    low: float
    high: float

    @cached_property
    def _knee(self) -> float:
        nearest = 0.0 if self.low <= 0 <= self.high else min(abs(self.low), abs(self.high))
        return max(nearest, (self.high - self.low) * (1 / _MOST_DECADES if nearest else _LINEAR_SHARE))

    @cached_property
    def _stretch(self) -> tuple[float, float]:
        start, end = np.arcsinh(np.array([self.low, self.high]) / self._knee)
        return start, end - start

    def value(self, t: Any) -> Any:
        start, width = self._stretch
        return self._knee * np.sinh(start + width * t)

    def slope(self, t: Any) -> Any:
        start, width = self._stretch
        return self._knee * width * np.cosh(start + width * t)

    def place(self, value: Any) -> Any:
        start, width = self._stretch
        return (np.arcsinh(value / self._knee) - start) / width

    @property
    def logarithmic(self) -> bool:
        """Whether it is best drawn on a logarithmic axis."""
        return self.low > 0 and _LOGARITHMIC[0] < self.high / self.low < _LOGARITHMIC[1]

    def spaced(self, places: Floats) -> Floats:
        """The values at these fractions of the axis on which it is drawn."""
        low, high = self.low, self.high
        return low * (high / low) ** places if self.logarithmic else low + (high - low) * places

    def covering(self, places: Sequence[float], gap: float, more: Sequence[float] = ()) -> tuple[float, ...]:
        """Places crowd near zero, so these and `more` are added as even fractions too, if they fill such a gap."""
        values = self.low + (self.high - self.low) * np.array([*places, *more])
        gaps = np.abs(values[:, None] - self.value(np.array(places))).min(axis=1) / (self.high - self.low)
        return *places, *self.place(values[gaps > gap]).tolist()

    def holds(self, value: float) -> bool:
        return bool(-_ROUNDING <= self.place(value) <= 1 + _ROUNDING)

    def index(self, system: System) -> int:
        index = system.index(self.name)
        if index in map(system.parameters.index, system.knobs) and self.low < 0:
            raise InputError(f"The {self.name} must stay positive; start its range at 0 or above.")
        return index
