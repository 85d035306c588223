"""PyTorch losses and live optimisers. Derivatives are taken on the model's own device."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..errors import InputError
from ..numerics.arrays import Floats
from ..numerics.krylov import Product
from .torch_rules import check_modelled, rule
from .torch_sandbox import Sandbox, Undetached
from .trainer import Layer, Stepper, no_second_derivative, not_finite, one_each, spans, unsupported_type


@contextmanager
def opened(losses: Callable[[], Any], optimizers: Sequence[Any]) -> Iterator["TorchTrainer"]:
    for optimizer in optimizers:
        check_modelled(optimizer)
    owned = [[p for group in o.param_groups for p in group["params"] if p.requires_grad] for o in optimizers]
    parameters = [p for own in owned for p in own]
    if len(set(parameters)) < len(parameters):
        raise InputError("A parameter is listed twice among the optimisers. Give each to one player.")
    sandbox = Sandbox()
    with sandbox.around(parameters):
        yield TorchTrainer(losses, optimizers, owned, sandbox)


class TorchTrainer:
    def __init__(
        self, losses: Callable[[], Any], optimizers: Sequence[Any], owned: list[list[Tensor]], sandbox: Sandbox
    ) -> None:
        self._function, self._optimizers, self._sandbox = losses, optimizers, sandbox
        # An optimiser skips a parameter that its loss doesn't reach, weight decay included.
        used = [
            (player, index, p, gradient)
            for player, (loss, own) in enumerate(zip(self._losses(sandbox), owned, strict=True))
            for index, (p, gradient) in enumerate(zip(own, _grad([loss], own), strict=True))
            if gradient is not None
        ]
        for player, own in enumerate(owned):
            if own and not any(entry[0] == player for entry in used):
                raise InputError(
                    f"The loss of player {player} doesn't depend on its optimiser's parameters. Return the losses "
                    "in the order of the optimisers, computed inside the function and without no_grad or detach."
                )
        if not used:
            raise InputError("Every parameter is frozen, so there is nothing to diagnose.")
        groups = {p: group for o in optimizers for group in o.param_groups for p in group["params"]}
        self._weights = [p for _, _, p, _ in used]
        self.layers: list[Layer] = []
        for (player, index, p, gradient), span in zip(used, spans([p.numel() for p in self._weights]), strict=True):
            name = f"player {player}: {sandbox.names.get(p, f'tensor {index}')}"
            if any(layer.name == name for layer in self.layers):
                name += f" (tensor {index})"
            if p.dtype not in (torch.float32, torch.float64):
                raise unsupported_type(name, p.dtype)
            if not gradient.isfinite().all():
                raise not_finite()
            self.layers.append(Layer(name, player, span, rule(optimizers[player], groups[p], p, gradient), p))
        self._own = [[layer.key for layer in self.layers if layer.player == i] for i in range(len(optimizers))]
        self.eps = max(torch.finfo(p.dtype).eps for p in self._weights)
        self.point = self._flat(self._weights)
        self._mode = Undetached() if sandbox.detaches and self._detach_is_idle() else None

    def _losses(self, mode: TorchFunctionMode | None = None) -> list[Tensor]:
        return one_each(self._sandbox.call(self._function, mode), len(self._optimizers))

    def _own_gradients(self, mode: TorchFunctionMode | None = None) -> Floats:
        return self._flat(
            [g for loss, own in zip(self._losses(mode), self._own, strict=True) for g in _grad([loss], own)]
        )

    def _detach_is_idle(self) -> bool:
        """As in a GAN, where it changes no player's own gradient and would only hide the coupling from J."""
        try:
            cut, whole = self._own_gradients(), self._own_gradients(Undetached())
        except RuntimeError:  # The losses need a detached tensor, to call numpy() on it for instance.
            return False
        return bool(np.linalg.norm(cut - whole) <= 100 * self.eps * np.linalg.norm(cut))

    def _flat(self, tensors: Iterable[Tensor | None]) -> Floats:
        filled = (torch.zeros_like(p) if t is None else t for t, p in zip(tensors, self._weights, strict=True))
        return np.concatenate([t.detach().cpu().numpy().ravel() for t in filled])

    def _split(self, vector: Floats) -> list[Tensor]:
        return [torch.from_numpy(vector[layer.span]).to(layer.key).view(layer.key.shape) for layer in self.layers]

    def _move(self, z: Floats) -> None:
        for p, value in zip(self._weights, self._split(z), strict=True):
            p.data.copy_(value)

    def gradient(self, z: Floats) -> Floats:
        self._move(z)
        try:
            return self._own_gradients()
        finally:
            self._move(self.point)

    def linearise(self) -> tuple[Floats, Product]:
        with _twice_differentiable():
            full = [_grad([loss], self._weights, create_graph=True) for loss in self._losses(self._mode)]
        _refuse_once_differentiable(g for gradients in full for g in gradients)

        def product(v: Floats) -> Floats:
            """A player's rows of Jv are its rows of the Hessian of its own loss, times v."""
            parts = self._split(v)
            with _twice_differentiable():
                rows = [_grad(gradients, own, parts) for gradients, own in zip(full, self._own, strict=True)]
            return self._flat(t for row in rows for t in row)

        return self._flat(full[layer.player][i] for i, layer in enumerate(self.layers)), product

    def stepper(self, factor: float) -> Stepper:
        twins = {p: p.detach().clone() for p in self._weights}
        copies = {i: _copy(o, twins, factor) for i, o in enumerate(self._optimizers) if self._own[i]}

        def step(players: Sequence[int], z: Floats, gradient: Floats) -> Floats:
            for twin, value, grad in zip(twins.values(), self._split(z), self._split(gradient), strict=True):
                twin.copy_(value)
                twin.grad = torch.empty_like(twin).copy_(grad)
            for player in copies.keys() & players:
                copies[player].step()
            return self._flat(twins.values())

        return step


def _copy(optimizer: Any, twins: dict[Tensor, Tensor], factor: float) -> Any:
    groups = [
        {key: group[key] for key in optimizer.defaults}
        | {"params": [twins[p] for p in group["params"] if p in twins], "lr": group["lr"] * factor}
        for group in optimizer.param_groups
    ]
    twin = type(optimizer)(groups)
    twin.state.update({twins[p]: copy.deepcopy(state) for p, state in optimizer.state.items() if p in twins})
    return twin


def _grad(
    outputs: Sequence[Tensor | None],
    inputs: Sequence[Tensor],
    seeds: Sequence[Tensor] | None = None,
    create_graph: bool = False,
) -> list[Any]:
    """`autograd.grad`, which also accepts constant outputs, and gives None for an input that isn't reached."""
    live = {i: output for i, output in enumerate(outputs) if output is not None and output.requires_grad}
    if not (live and inputs):
        return [None] * len(inputs)
    chosen = None if seeds is None else [seeds[i] for i in live]
    found = torch.autograd.grad(
        list(live.values()), inputs, chosen, retain_graph=True, create_graph=create_graph, allow_unused=True
    )
    return [g.to_dense() if g is not None and g.is_sparse else g for g in found]


@contextmanager
def _twice_differentiable() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        message = str(error).partition("\n")[0].rstrip(".")
        if any(sign in message.lower() for sign in ("derivative", "double backward", "differentia", "requires grad")):
            raise no_second_derivative(message) from error
        raise


def _refuse_once_differentiable(gradients: Iterable[Tensor | None]) -> None:
    """Autograd never visits the node that would raise here, and would silently leave the layer's terms out."""
    waiting, seen = [g.grad_fn for g in gradients if g is not None], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            if node.name().endswith("::Error"):
                raise no_second_derivative("its backward is marked once_differentiable")
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
