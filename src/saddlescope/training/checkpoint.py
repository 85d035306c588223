"""The game at the present weights: its field, its free coordinates, and counted products with its Jacobian."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, require, whole
from ..numerics.arrays import Floats
from .trainer import Layer, Trainer, Unreadable, one_each

Bounds = Mapping[Any, tuple[float | None, float | None]]
Stages = list[tuple[int, ...]]


@dataclass(frozen=True)
class Setup:
    """A user's training loop, apart from the weights and the batch."""

    losses: Callable[..., Any]
    optimizers: Sequence[Any]
    order: str
    updates: Sequence[int] | None
    bounds: Bounds | None

    def __post_init__(self) -> None:
        if not callable(self.losses):
            raise InputError("losses must be a function that computes one loss per optimiser.")
        if type(self.optimizers) not in (list, tuple) or not self.optimizers:
            raise InputError("optimizers must be a list with one optimiser per player.")
        if self.order not in ("simultaneous", "alternating"):
            raise InputError(f'order must be "simultaneous" or "alternating", not {self.order!r}.')
        if len(self.counts) != len(self.optimizers):
            raise InputError("updates must have one count per optimiser, such as (1, 5).")
        if self.order == "simultaneous" and max(self.counts) > 1:
            raise InputError('Several updates of one player in a step need order="alternating".')

    @property
    def counts(self) -> list[int]:
        given = [1] * len(self.optimizers) if self.updates is None else np.ravel(self.updates)
        return [whole(count, "Each count in updates", 1, 100) for count in given]

    @property
    def stages(self) -> Stages:
        """Who moves, for each evaluation of the gradient in one step."""
        if self.order == "simultaneous":
            return [tuple(range(len(self.optimizers)))]
        return [(player,) for player, count in enumerate(self.counts) for _ in range(count)]

    @contextmanager
    def at(self, params: Any, states: Any, batches: Sequence[tuple[Any, ...]]) -> Iterator["Checkpoint"]:
        """With the losses averaged over `batches`, each of which holds further arguments for them."""

        def losses(*weights: Any) -> Any:
            each = [one_each(self.losses(*weights, *batch), len(self.optimizers)) for batch in batches]
            return [sum(own) / len(own) for own in zip(*each, strict=True)]

        if all(hasattr(o, "init") and hasattr(o, "update") for o in self.optimizers):
            with require("jax"):
                from .optax_trainer import OptaxTrainer
            yield Checkpoint(OptaxTrainer(losses, self.optimizers, params, states), self)
            return
        if params is not None or states is not None:
            raise InputError("params and states are for Optax optimisers; PyTorch's hold their own.")
        with require("torch"):
            from .torch_trainer import opened
        with opened(losses, self.optimizers) as trainer:
            yield Checkpoint(trainer, self)


class Checkpoint:
    def __init__(self, trainer: Trainer, setup: Setup) -> None:
        self.trainer, self.stages, self.layers, self.point = trainer, setup.stages, trainer.layers, trainer.point
        self.rate = self.spread(lambda layer: layer.rule.rate)
        self.sign = self.spread(lambda layer: layer.rule.sign)
        self.decay = self.spread(lambda layer: layer.rule.decay)
        self.player = self.spread(lambda layer: layer.player)
        self.gradient, self._product = trainer.linearise()
        # Decoupled weight decay moves the equilibrium as this much of a penalty would.
        balance = self.spread(lambda layer: layer.rule.shrink / (1 + layer.rule.lag / (1 - layer.rule.momentum)))
        self._pull = self.decay + balance / np.where(self.rate > 0, self.rate, 1)
        self.low, self.high = self._limits(setup.bounds or {})
        self.free = np.flatnonzero(self._moving(self.point, self.gradient))
        self.field = self.field_at(self.point, self.gradient)
        self.products = 0

    def spread(self, value: Callable[[Layer], Any]) -> Floats:
        """A value for each layer, as one for each coordinate."""
        values = np.empty_like(self.point)
        for layer in self.layers:
            values[layer.span] = value(layer)
        return values

    def _limits(self, bounds: Bounds) -> Floats:
        limits = np.outer([-np.inf, np.inf], np.ones_like(self.point)).astype(self.point.dtype)
        for key, pair in bounds.items():
            named = isinstance(key, int | str)
            chosen = [x for x in self.layers if (key in (x.player, x.name) if named else key is x.key)]
            if not chosen and getattr(key, "requires_grad", True):
                raise InputError(
                    "A key of bounds must be a trained tensor, a player's number or a layer's name, such as "
                    f"{self.layers[-1].name!r}."
                )
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(f"Each of bounds must be (low, high), with None for no limit, not {pair!r}.")
            for layer in chosen:
                for limit, value in zip(limits, pair, strict=True):
                    limit[layer.span] = limit[layer.span] if value is None else value
                if not np.all((limits[0] <= self.point)[layer.span] & (self.point <= limits[1])[layer.span]):
                    raise InputError(f"{layer.name} is outside its bounds {pair}. Clamp it first.")
        return limits

    def _moving(self, z: Floats, gradient: Floats) -> Any:
        """A coordinate that is pressed against its bound stays there, like one whose rate is zero."""
        push = self.sign * gradient + self._pull * z
        return (self.rate > 0) & ~((z <= self.low) & (push > 0)) & ~((z >= self.high) & (push < 0))

    def field_at(self, z: Floats, gradient: Floats) -> Floats:
        """F, with weight decay, on the coordinates that can move."""
        return (self.sign * gradient + self._pull * z) * self._moving(z, gradient)

    def embed(self, v: Floats) -> Floats:
        full = np.zeros_like(self.point)
        full[self.free] = v
        return full

    def gradient_product(self, v: Floats) -> Floats:
        self.products += 1
        image = self._product(v)
        if not np.isfinite(image).all():
            raise Unreadable(
                "The second derivatives are not finite at these weights. A norm, square root or power at zero does "
                "this: add a small constant inside it."
            )
        return image

    def product(self, v: Floats) -> Floats:
        """Jv, on the free coordinates."""
        full = self.embed(v)
        return (self.sign * self.gradient_product(full) + self.decay * full)[self.free]
