"""Fitting the work to the memory at hand, before it starts."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from ..errors import InputError
from ..reasons import Reason
from .run import NoJacobian

_WORKING = 11  # Copies of the state in float64 that a product needs: the point, its image, the replay and the like.
_RESTORING = 3  # Saved states that even a single trial needs.
_FEWEST = 16  # Vectors in a basis that can still find a mode.
_AMPLE = 1.2e9  # Bytes of basis beyond which restarting costs less than the memory is worth.
_SHARE = 0.7  # Of what is free. The rest is for the step's own activations.
_DOUBLE_UP_TO = 100_000  # Coordinates. A longer basis is float32, whose rounding its residuals far exceed.


def available() -> float:
    """In bytes: the least of what the machine, the container and this process's own limit have left."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        most, used = (int(Path(f"/sys/fs/cgroup/memory.{name}").read_text()) for name in ("max", "current"))
        statistics = dict(line.split() for line in Path("/sys/fs/cgroup/memory.stat").read_text().splitlines())
        limits.append(most - used + int(statistics["file"]))
    with suppress(AttributeError):
        process = psutil.Process()
        for kind, used in (
            (psutil.RLIMIT_AS, process.memory_info().vms),
            (psutil.RLIMIT_DATA, process.memory_info().data),
        ):
            if (most := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(most - used)
    return float(min(limits))


class Plan:
    def __init__(self, state: int, allowed: float | None) -> None:
        """For a state of so many bytes, in float32. `allowed` is the user's own limit."""
        self._state = max(state, 1)
        self._free = min(_SHARE * available(), np.inf if allowed is None else allowed)

    @property
    def _spare(self) -> float:
        return self._free - 2 * _WORKING * self._state

    def require_snapshots(self) -> None:
        if self.snapshots < _RESTORING:
            raise InputError(
                f"Putting this run back as it was takes {_RESTORING * 1.5 * self._state / 1e9:.2g} GB, and "
                f"{max(self._free, 0) / 1e9:.2g} GB can be spared. Free some memory, or diagnose a smaller model."
            )

    def require_jacobian(self) -> None:
        if (short := _FEWEST * self._state - self._spare) > 0:
            raise NoJacobian(Reason("too-little-memory", needed=self._free + short, free=self._free))

    def basis(self, length: int) -> tuple[int, type]:
        """How many vectors of this length to hold, and of what type."""
        kind = np.float64 if length <= _DOUBLE_UP_TO else np.float32
        # A restart briefly holds half as many again.
        return max(_FEWEST, int(min(self._spare / 1.5, _AMPLE) / (length * np.dtype(kind).itemsize))), kind

    @property
    def snapshots(self) -> int:
        """How many saved states fit, each with its gradients."""
        return int(self._free / (1.5 * self._state))
