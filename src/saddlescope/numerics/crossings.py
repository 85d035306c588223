"""Where growth rates cross zero along one parameter.

Every rate is followed, in sorted order, so two that cross together or in opposite directions are both seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats
from .brackets import bracket
from .spectrum import Spectrum

Sampler = Callable[[Floats], Spectrum]
_MAX_SAMPLES = 3000


@dataclass(frozen=True)
class Crossing:
    low: float
    high: float
    modes: list[int]
    """The places, in the sorted spectrum, of the rates that cross."""
    rising: bool
    jump: bool
    """The rate changes sign without passing through zero, as at a kink."""

    @property
    def at(self) -> float:
        return (self.low + self.high) / 2


class Scan:
    """Samples of the spectrum, refined wherever a rate comes near enough to zero to hide a crossing."""

    def __init__(self, sample: Sampler, places: Floats, leading: bool = False, depth: int = 24) -> None:
        """With `leading`, only the fastest growing mode counts."""
        self._sample, self._leading = sample, leading
        self.places, self.spectrum = places, sample(places)
        for level in range(depth):
            extra = self._suspects(rough=level < 6)
            if not extra.size or len(self.places) > _MAX_SAMPLES:
                break
            self._insert(extra)

    def _insert(self, places: Floats) -> None:
        old, new = self.spectrum, self._sample(places)
        self.places, order = np.unique(np.r_[self.places, places], return_index=True)
        self.spectrum = Spectrum.joined([old, new])[order]

    def _suspects(self, rough: bool) -> Floats:
        t, size, signs = self.places, np.abs(self.spectrum.growth), self.spectrum.signs
        if len(t) < 3:
            return np.empty(0)
        if self._leading:  # Any mode can open a gap in a stable stretch; only the first can open a window.
            signs = signs * ((signs[:, :1] < 0) | (np.arange(signs.shape[1]) == 0))
        gaps = np.diff(t)[:, None]
        slopes = np.diff(size, axis=0) / gaps
        alike = (signs[1:-1] != 0) & (signs[:-2] == signs[1:-1]) & (signs[2:] == signs[1:-1])
        reach = np.maximum(-slopes[:-1], slopes[1:]) * (gaps[:-1] + gaps[1:])
        dips = alike & (slopes[:-1] <= 0) & (slopes[1:] >= 0) & (size[1:-1] < reach) & (size[1:-1] < 39)
        if rough:  # Samples that are far from a straight line may have stepped over whole swings.
            growth = self.spectrum.growth
            bend = np.abs(np.diff(np.diff(growth, axis=0) / gaps, axis=0)) * np.minimum(gaps[:-1], gaps[1:])
            dips |= (signs[1:-1] != 0) & (bend > 0.5 * np.max([size[:-2], size[1:-1], size[2:]], axis=0)) & (bend < 20)
        middle = np.flatnonzero(dips.any(axis=1))
        wide = np.unique(np.r_[middle, middle + 1])
        wide = wide[gaps[wide, 0] > 1e-11 * (t[-1] - t[0])]
        return np.r_[t[wide] + 0.31 * gaps[wide, 0], t[wide] + 0.68 * gaps[wide, 0]]

    @cached_property
    def crossings(self) -> list[Crossing]:
        signs, found = self.spectrum.signs, list[Crossing]()
        for mode in range(min(1, signs.shape[1]) if self._leading else signs.shape[1]):
            decided = np.flatnonzero(signs[:, mode])
            for j in np.flatnonzero(np.diff(signs[decided, mode])):
                a, b = decided[j : j + 2]
                if not any(mode in c.modes and self.places[a] <= c.at <= self.places[b] for c in found):
                    found.append(self._locate(mode, a, b))
        return sorted(found, key=lambda crossing: crossing.at)

    def _locate(self, mode: int, a: int, b: int) -> Crossing:
        growth, signs = self.spectrum.growth, self.spectrum.signs
        ends = self.places[a], self.places[b]

        def rate(t: float) -> float:
            found = self._sample(np.array([t]))
            return 0.0 if abs(found.growth[0, mode]) <= 0.02 * found.error[0, mode] else found.growth[0, mode]

        low, high = bracket(rate, *ends, *growth[[a, b], mode])
        there = self._sample(np.array([low, high]))
        change = abs(growth[b, mode] - growth[a, mode])
        jump = not np.abs(there.growth[:, mode]).max() <= 1e-5 * change + there.error[:, mode].max()
        # Widen the bracket until the signs at its ends are beyond their errors.
        widths = (ends[1] - ends[0]) * np.logspace(-13, 0, 14)
        for width in widths[np.searchsorted(widths, there.error[0, mode] / change * widths[-1]).clip(max=13) :]:
            sides = np.clip([low - width, high + width], *ends)
            around = self._sample(sides).signs
            if around[0, mode] * around[1, mode] < 0:
                break
        width = min(low - sides[0], sides[1] - high)
        close = np.abs(there.growth[0]) <= 8 * (there.error[0] + np.abs(there.growth[:, mode]).max())
        crossing = (around[0] != around[1]) | (close & (signs[a] * signs[b] < 0))
        modes = sorted({mode, *map(int, np.flatnonzero(crossing))})
        return Crossing(low - width, high + width, modes, bool(signs[b, mode] > 0), jump)
