"""What the analysis needs from a framework. All vectors are flat NumPy arrays, one layer after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..errors import InputError
from ..numerics.arrays import Floats
from ..numerics.krylov import Product

Stepper = Callable[[Sequence[int], Floats, Floats], Floats]
"""Given some players, the weights and the gradient, the weights after one step of those players' optimisers."""


class Unreadable(InputError):
    """The training is set up well, but has no margins at this moment."""


@dataclass(frozen=True)
class Rule:
    """An optimiser with its second moments frozen. With F = sign·gradient + decay·z and a buffer u,

    z⁺ = z − rate·(F + lag·u) − shrink·z,    u⁺ = momentum·u + F.
    """

    rate: Any
    momentum: float = 0.0
    lag: float = 0.0
    decay: Any = 0.0
    shrink: float = 0.0
    sign: float = 1.0
    adaptive: bool = False
    fresh: bool = False
    """Adaptive, but without second moments so far."""

    def __post_init__(self) -> None:
        if not abs(self.momentum) < 1:
            raise InputError(f"Momentum must be below 1 in size, not {self.momentum:g}.")
        if not np.isfinite(self.rate).all():
            raise Unreadable("An optimiser's effective learning rate is not finite. Check its rate, eps and state.")
        if np.any(self.rate < 0):
            raise InputError("A learning rate is negative. To maximise, negate the loss.")


@dataclass(frozen=True)
class Layer:
    name: str
    player: int
    span: slice
    rule: Rule
    key: Any = None
    """The framework's own object, by which a user may refer to it."""


class Trainer(Protocol):
    layers: list[Layer]
    point: Floats
    eps: float
    """The precision of the coarsest layer."""

    def gradient(self, z: Floats) -> Floats:
        """Of each player's loss in its own weights."""

    def linearise(self) -> tuple[Floats, Product]:
        """The gradient at `point`, and products with its Jacobian."""

    def stepper(self, factor: float) -> Stepper:
        """Copies of the optimisers, at this multiple of their rates."""


def spans(sizes: Sequence[int]) -> list[slice]:
    ends = np.cumsum(sizes, dtype=int).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


def one_each(losses: Any, players: int) -> list[Any]:
    """What the user's function returned, as one scalar per optimiser."""
    values = list(losses) if isinstance(losses, list | tuple) or np.shape(losses) else [losses]
    if len(values) != players:
        raise InputError(f"losses must return one loss per optimiser: {players}, not {len(values)}.")
    for player, value in enumerate(values):
        if not hasattr(value, "reshape") or np.prod(value.shape) != 1:
            raise InputError(f"The loss of player {player} must be a tensor that holds one number.")
    return [value.reshape(()) for value in values]


def not_finite() -> Unreadable:
    return Unreadable("The gradient is not finite at these weights. Diagnose an earlier checkpoint.")


def unsupported_type(name: str, dtype: Any) -> InputError:
    return InputError(f"{name} is {dtype}. Only float32 and float64 weights can be analysed: convert the model.")


def no_second_derivative(detail: str) -> InputError:
    return InputError(
        f"A layer has no second derivative, which the Jacobian needs: {detail}. For the diagnosis, use a version "
        "of it made of ordinary operations, without compiled or fused kernels."
    )
