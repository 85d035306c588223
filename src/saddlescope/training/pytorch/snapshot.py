"""The state of a run at one moment, put back in place and bit for bit."""

import random
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from types import CellType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from .reach import Global, Place, contents

_DATA_SET = 1 << 24  # Bytes. A larger array that is no weight and wasn't listed is copied only once it is written.
_ABSENT = object()


def storage_of(tensor: Tensor) -> StorageWeakRef:
    """What views and `.data` share. Being weak, it keeps no memory alive; yet no later storage can equal it."""
    return StorageWeakRef((tensor._values() if tensor.is_sparse else tensor).untyped_storage())  # type: ignore[no-untyped-call]


def whole(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """All of a tensor's storage, as a flat view."""
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())


def is_plain(value: Any) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.strided and not torch.nn.parameter.is_lazy(value)


class Snapshot:
    def __init__(self, places: Iterable[Place], precious: set[int], earlier: "Snapshot | None" = None) -> None:
        """Tensors whose ids are `precious` are copied whatever their size. What `earlier` holds is shared with it."""
        self._undo: list[Callable[[], Any]] = []
        self._bytes: dict[StorageWeakRef, Tensor] = {}
        self._shared = earlier._bytes if earlier else {}
        self.tensors: dict[int, Tensor] = {}
        self._seen: dict[int, Any] = {}
        self._keep_chance()
        self._keep(places, lambda tensor: id(tensor) in precious or isinstance(tensor, torch.nn.Parameter))
        self._first_find = len(self._undo)

    def _keep(self, places: Iterable[Place], precious: Callable[[Tensor], bool]) -> None:
        for place in places:
            value = place.value
            if isinstance(value, Tensor):
                self._keep_tensor(value, precious(value))
            elif id(value) not in self._seen and (undo := _undoing(value)):
                self._seen[id(value)] = value
                self._undo.append(undo)

    def add_find(self, places: Iterable[Place]) -> None:
        """What was overlooked, and hasn't changed since."""
        self._keep(places, lambda _: True)

    def holds(self, thing: Tensor | torch.Generator) -> bool:
        return storage_of(thing) in self._bytes if isinstance(thing, Tensor) else id(thing) in self._seen

    def restore(self) -> None:
        # Last first, so that what was kept twice ends with its earlier value.
        for undo in reversed(self._undo):
            undo()

    def restore_later_finds(self) -> None:
        for undo in reversed(self._undo[self._first_find :]):
            undo()

    def _keep_chance(self) -> None:
        self._undo.append(partial(random.setstate, random.getstate()))
        self._undo.append(partial(np.random.set_state, np.random.get_state()))  # noqa: NPY002
        self._undo.append(partial(torch.set_rng_state, torch.get_rng_state()))
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            self._undo.append(partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))

    def _keep_tensor(self, tensor: Tensor, precious: bool) -> None:
        if tensor.is_sparse:
            kept = tensor.detach().clone()
            self._undo.append(lambda: tensor.detach().copy_(kept))
        elif is_plain(tensor):
            if tensor.is_leaf and id(tensor) not in self.tensors:
                self._undo.append(partial(_rebind, tensor, tensor.data, tensor.grad, tensor.requires_grad))
            self.tensors[id(tensor)] = tensor
            if precious or tensor.untyped_storage().nbytes() <= _DATA_SET:
                self._keep_storage(tensor)

    def _keep_storage(self, tensor: Tensor) -> None:
        if (key := storage_of(tensor)) in self._bytes:
            return
        live, kept = whole(tensor, torch.uint8), self._shared.get(key)
        self._bytes[key] = kept if kept is not None and torch.equal(kept, live) else live.clone()
        self._undo.append(partial(_rewrite, live, self._bytes[key]))


def _rebind(tensor: Tensor, data: Tensor, grad: Tensor | None, requires_grad: bool) -> None:
    if not tensor.is_leaf:
        tensor.detach_()
    if not tensor.is_set_to(data) or tensor.dtype != data.dtype:
        tensor.data = data
    if tensor.requires_grad != requires_grad:
        tensor.requires_grad_(requires_grad)
    if tensor.grad is not grad:
        tensor.grad = grad


def _rewrite(live: Tensor, kept: Tensor) -> None:
    if not torch.equal(live, kept):  # What wasn't written may not be writable.
        live.copy_(kept)


def _undoing(value: Any) -> Callable[[], Any] | None:
    """What puts this one object back as it is now, without regard to what it refers to."""
    match value:
        case Global(namespace, name):
            return partial(_reassign, namespace, name, namespace.get(name, _ABSENT))
        case CellType():
            return partial(_refill_cell, value, contents(value))
        case dict():
            return partial(_refill_dict, value, dict(value.items()))
        case list() | deque() | set():
            return partial(_refill, value, list(value))
        case np.ndarray() if value.flags.writeable and value.nbytes <= _DATA_SET:
            return partial(np.copyto, value, value.copy())
        case np.random.Generator():
            return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
        case np.random.RandomState() | torch.Generator():
            return partial(value.set_state, value.get_state())  # type: ignore[arg-type]
        case random.Random() if not isinstance(value, random.SystemRandom):
            return partial(value.setstate, value.getstate())
    return None


def _reassign(namespace: dict[str, Any], name: str, value: Any) -> None:
    if value is _ABSENT:
        namespace.pop(name, None)
    else:
        namespace[name] = value


def _refill_cell(cell: CellType, value: Any) -> None:
    if contents(cell) is not value:
        cell.cell_contents = value


def _same(now: Any, then: Any) -> bool:
    return len(now) == len(then) and all(a is b for a, b in zip(now, then, strict=True))


def _refill_dict(live: dict[Any, Any], kept: dict[Any, Any]) -> None:
    if not (_same(live, kept) and _same(live.values(), kept.values())):
        live.clear()
        live.update(kept)


def _refill(live: Any, kept: list[Any]) -> None:
    if not _same(live, kept):
        live.clear()
        (live.update if isinstance(live, set) else live.extend)(kept)
