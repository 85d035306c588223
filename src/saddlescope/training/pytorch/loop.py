"""The step that PyTorch losses and optimisers stand for."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from ...errors import InputError
from ..loop import Form, Setup
from .optimisers import parameters
from .reach import reach
from .run import TorchRun


class TorchLoop:
    def __init__(self, setup: Setup, batches: Sequence[tuple[Any, ...]]) -> None:
        if not all(isinstance(optimizer, Optimizer) for optimizer in setup.optimizers):
            raise InputError("optimizers must all be PyTorch's, or all Optax's.")
        self._setup, self._batches = setup, batches
        # A loop that toggles its players leaves one of them wholly frozen.
        everything = [parameters(optimizer) for optimizer in setup.optimizers]
        self._own = [[p for p in own if p.requires_grad] or own for own in everything]
        self._names = self._name_layers()
        layers = [(self._names[id(p)], player, p) for player, own in enumerate(self._own) for p in own]
        limits = setup.limits(layers)
        self._limits = {p: limits[name] for name, _, p in layers if name in limits}
        self._centre: dict[Tensor, Tensor] = {}

    def _name_layers(self) -> dict[int, str]:
        known: dict[Tensor, str] = {}
        for place in reach({"losses": self._setup.losses}):
            if isinstance(module := place.value, torch.nn.Module):
                for name, weights in module.named_parameters():
                    known.setdefault(weights, name if "." in name else f"{type(module).__name__}.{name}")
        names: dict[int, str] = {}
        for player, own in enumerate(self._own):
            for index, p in enumerate(own):
                name = f"player {player}: {known.get(p, f'tensor {index}')}"
                names.setdefault(id(p), f"{name} (tensor {index})" if name in names.values() else name)
        return names

    def run(self, form: Form) -> TorchRun:
        if form.centred and not self._centre:
            self._centre = {p: p.detach().clone() for own in self._own for p in own}
        setup = self._setup
        roots = {f"optimizers[{index}]": optimizer for index, optimizer in enumerate(setup.optimizers)}
        roots |= {"losses": setup.losses, "batches": self._batches}
        return TorchRun(lambda: self._step(form), setup.optimizers, names=self._names, roots=roots)

    def _step(self, form: Form) -> None:
        weights = [p.requires_grad_() for own in self._own for p in own]
        if not form.ahead:
            for players in form.stages:
                self._update(players, self._gradients(players, form))
            return
        everyone, start = range(len(self._own)), [p.detach().clone() for p in weights]
        self._update(everyone, self._gradients(everyone, form))
        gradients = self._gradients(everyone, form)
        for p, value in zip(weights, start, strict=True):
            p.data.copy_(value)
        self._update(everyone, gradients)

    def _gradients(self, players: Sequence[int], form: Form) -> list[list[Tensor | None]]:
        losses, found = self._setup.mean_losses((), self._batches), []
        for player in players:
            for own in self._own:
                for p in own:
                    p.grad = None
            if losses[player].requires_grad:
                losses[player].backward(retain_graph=True)
            if all(p.grad is None for p in self._own[player]):
                raise InputError(
                    f"The loss of player {player} doesn't depend on its optimiser's parameters. Return the losses "
                    "in the order of the optimisers, computed inside the function and without no_grad or detach."
                )
            found.append([self._penalised(player, p, form) for p in self._own[player]])
        return found

    def _penalised(self, player: int, p: Tensor, form: Form) -> Tensor | None:
        if p.grad is None or not form.penalty:
            return p.grad
        sign = -1 if self._setup.optimizers[player].param_groups[0].get("maximize") else 1
        return sign * form.penalty * (p.detach() - self._centre[p] if form.centred else p.detach()) + p.grad

    def _update(self, players: Sequence[int], gradients: list[list[Tensor | None]]) -> None:
        for player, own in zip(players, gradients, strict=True):
            for p, gradient in zip(self._own[player], own, strict=True):
                p.grad = gradient
            self._setup.optimizers[player].step()
            for p in self._limits.keys() & set(self._own[player]):
                p.data.clamp_(*self._limits[p])
