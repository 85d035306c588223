"""A recorded call as a function of the weights and of the memory that feeds back into them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...numerics.arrays import Floats
from ...reasons import Reason
from ..run import Layer, NoJacobian, not_finite, nothing_moves, spans
from .tape import Operation, Replay, Storages, View, needed
from .updates import Lineages, Update


@dataclass(frozen=True, kw_only=True)
class Gradient:
    """What an optimiser was first handed for a tensor. F is sign·value + decay·weights."""

    value: Any
    sign: float
    decay: float


@dataclass(frozen=True, kw_only=True)
class Variable:
    """A tensor of the state that the call changed."""

    name: str
    before: View
    after: View
    result: Tensor
    """What the real call left in it."""
    player: int | None = None
    gradient: Gradient | None = None
    spare: bool = False
    """No optimiser holds it in any way, so it may be a weight that is updated by hand."""
    has_grad: bool = False


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call of the step."""

    operations: list[Operation]
    initial: Storages
    variables: list[Variable]
    coarsest: float


def by_hand(call: Call) -> list[Variable]:
    """The tensors that take updates, though not from an optimiser."""
    lineages = Lineages(call.operations, set(call.initial))
    owned = [variable for variable in call.variables if variable.player is not None]
    candidates = _feeding(call, owned) if owned else call.variables
    spare = [variable for variable in candidates if variable.spare]
    return [v for v in spare if v.has_grad or lineages.of(v.before.storage, v.after.storage).accumulates]


def _feeding(call: Call, weights: list[Variable]) -> list[Variable]:
    """The memory on which the weights depend, now or after more calls. The rest can't affect their stability."""
    memory: list[Variable] = []
    names = {variable.name for variable in weights}
    while True:
        live = needed(call.operations, [variable.after.storage for variable in weights + memory])[1]
        found = [v for v in call.variables if v.before.storage in live and v.name not in names]
        if len(found) == len(memory):
            return memory
        memory = found


class TorchRecording:
    differenced = True

    def __init__(self, call: Call, adaptive: bool) -> None:
        self.adaptive, self.coarsest = adaptive, call.coarsest
        self.obstacle: Reason | None = None
        self.notes: list[Reason] = []
        self._weights = [variable for variable in call.variables if variable.player is not None]
        if not self._weights:
            raise nothing_moves()
        if not all(variable.result.isfinite().all() for variable in self._weights):
            raise not_finite()
        self._variables = self._weights + _feeding(call, self._weights)
        self.eps = max(torch.finfo(variable.before.dtype).eps for variable in self._weights)
        self._source = call
        self._ends = [variable.after.storage for variable in self._variables]
        places = spans([variable.result.numel() for variable in self._variables])
        self._step = self._program(self._ends, call.operations)
        self.layers = [
            Layer(name=variable.name, span=span, player=variable.player, traced=variable.name in self._step.traced)
            for variable, span in zip(self._variables, places, strict=True)
        ]
        self.point = self._first()
        self.after = self._after(self._step, None, 1.0)
        if not np.isfinite(self.after).all():
            raise not_finite()

    def _program(self, ends: list[int], operations: list[Operation], precise: bool = True) -> "_Program":
        return _Program(replace(self._source, operations=operations), self._weights, ends, precise)

    def _first(self) -> Floats:
        storages = self._step.start()
        return self._flat([self._step.replay.tensor(variable.before, storages) for variable in self._variables])

    def _flat(self, tensors: list[Tensor]) -> Floats:
        vector = np.empty(sum(tensor.numel() for tensor in tensors))
        for tensor, span in zip(tensors, spans([tensor.numel() for tensor in tensors]), strict=True):
            torch.from_numpy(vector[span]).view(tensor.shape).copy_(tensor)
        return vector

    def _displaced(self, program: "_Program", displacement: Floats | None) -> Storages:
        storages = program.start()
        for variable, layer in zip(self._variables, self.layers, strict=True):
            if displacement is not None and layer.span.stop <= len(displacement):
                tensor = program.replay.tensor(variable.before, storages)
                tensor.add_(torch.from_numpy(displacement[layer.span]).view(tensor.shape).to(tensor.device))
        return storages

    def _after(self, program: "_Program", displacement: Floats | None, factor: float) -> Floats:
        storages = self._displaced(program, displacement)
        program.run(storages, program.remember if displacement is None else program.scaled(factor))
        return self._flat([program.replay.tensor(variable.after, storages) for variable in self._variables])

    def response(self, displacement: Floats, factor: float) -> Floats:
        image = self._after(self._step, displacement, factor)
        image -= self.after
        return image

    @cached_property
    def _gradients(self) -> "_Program":
        values = [variable.gradient.value for variable in self._weights if variable.gradient]
        ends = [value.storage for value in values if isinstance(value, View)]
        return self._program(ends + [variable.after.storage for variable in self._weights], self._source.operations)

    def _field_at(self, displacement: Floats | None) -> Floats:
        program = self._gradients
        storages = self._displaced(program, displacement)
        weights = [program.replay.tensor(variable.before, storages).clone() for variable in self._weights]
        program.run(storages, program.undo)
        for tensor, variable in zip(weights, self._weights, strict=True):
            if gradient := variable.gradient:
                tensor.mul_(gradient.decay).add_(program.replay.tensor(gradient.value, storages), alpha=gradient.sign)
            else:
                tensor.fill_(torch.nan)
        return self._flat(weights)

    @cached_property
    def field(self) -> Floats:
        return self._field_at(None)

    def field_response(self, displacement: Floats) -> Floats:
        return self._field_at(displacement) - self.field

    def unfaithful(self) -> str | None:
        """The first layer in which a replay, at the step's own precision, misses what the real call did."""
        program = self._program(self._ends, self._source.operations, precise=False)
        storages = program.start()
        program.run(storages, None)
        for variable, layer in zip(self._variables, self.layers, strict=True):
            replayed = self._flat([program.replay.tensor(variable.after, storages)])
            missed = np.linalg.norm(replayed - self._flat([variable.result]))
            # Kernels may round otherwise than they did, and Adam makes a whole update of a gradient that is rounding.
            rounding = 10 * np.linalg.norm(replayed - self.after[layer.span])
            moved = np.linalg.norm(self.after[layer.span] - self.point[layer.span])
            if not missed <= rounding + self.coarsest**0.5 * moved + self.eps * np.linalg.norm(replayed):
                return variable.name
        return None

    def after_with(self, operations: list[Operation]) -> Floats:
        """The state that another version of the tape leaves."""
        return self._after(self._program(self._ends, operations), None, 1.0)


def _draws(operation: Operation) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(operation.func, "tags", ())


Treatment = Callable[[Update, Tensor, Tensor], None]
"""What is done to an updated tensor, given its value before the update."""


class _Program:
    """The part of a tape that leads to some storages, with the updates of the weights laid open."""

    def __init__(self, call: Call, weights: list[Variable], ends: list[int], precise: bool) -> None:
        operations, _ = needed(call.operations, ends)
        if draw := next(filter(_draws, operations), None):
            raise NoJacobian(Reason("draw-depends", where=draw.where))
        self.replay = Replay(operations, ends, precise)
        used = {v.before.storage for v in call.variables}.union(*(operation.reads for operation in operations))
        self._initial = {storage: values for storage, values in call.initial.items() if storage in used}
        lineages = Lineages(operations, set(call.initial))
        found = {v.name: lineages.of(v.before.storage, v.after.storage).updates for v in weights}
        self.traced = {name for name, updates in found.items() if updates}
        self._updates: dict[int, list[Update]] = defaultdict(list)
        for update in set[Update]().union(*found.values()):
            self._updates[update.position].append(update)
        self._remembered: dict[Update, Tensor] = {}

    def start(self) -> Storages:
        return self.replay.start(self._initial)

    def run(self, storages: Storages, treatment: Treatment | None) -> None:
        with torch.no_grad():
            for position in range(len(self.replay)):
                updates = self._updates.get(position, []) if treatment else []
                earlier = [self.replay.tensor(update.before, storages).clone() for update in updates]
                self.replay.apply(position, storages)
                for update, before in zip(updates, earlier, strict=True):
                    assert treatment
                    treatment(update, self.replay.tensor(update.after, storages), before)
                self.replay.release(position, storages)

    def remember(self, update: Update, after: Tensor, before: Tensor) -> None:
        self._remembered[update] = after - before

    def undo(self, update: Update, after: Tensor, before: Tensor) -> None:
        after.copy_(before)

    def scaled(self, factor: float) -> Treatment | None:
        """Scales only how an update differs from the remembered one, so that J stays that of the present weights."""

        def scale(update: Update, after: Tensor, before: Tensor) -> None:
            after.add_(before.sub_(after).add_(self._remembered[update]), alpha=1 - factor)

        return None if factor == 1 else scale
