"""A step as a list of operations on storages, and its replay.

A tensor is a view of a numbered storage, so views and `.data` need no operations of their own. Whatever doesn't
depend on the state, such as a batch or a random draw, is a constant.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...reasons import Reason
from ..run import NoJacobian
from .snapshot import whole

Storages = dict[int, Tensor]


@dataclass(frozen=True, slots=True)
class View:
    storage: int
    size: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    dtype: torch.dtype
    conjugate: bool


@dataclass(frozen=True, slots=True)
class Constant:
    value: Tensor
    branch: bool = False
    """It depends on the state, but only through which side of a kink something is on."""
    single: bool = False
    """It must keep its precision."""


@dataclass(frozen=True, slots=True)
class Sparse:
    indices: Tensor
    values: View
    size: tuple[int, ...]
    coalesced: bool


@dataclass(frozen=True, kw_only=True)
class Operation:
    func: Callable[..., Any]
    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    results: list[View | None]
    """The new storages, in the order of the tensors that it returns."""
    writes: list[View]
    erases: frozenset[int] = frozenset()
    """Storages of the state whose values it wholly replaces."""
    where: str = ""
    """The line of the user's code."""

    @property
    def reads(self) -> set[int]:
        return {leaf.storage for leaf in leaves([self.args, *self.kwargs.values()]) if isinstance(leaf, View)}

    @property
    def changes(self) -> set[int]:
        return {view.storage for view in (*self.results, *self.writes) if view}

    def mapped(self, change: Callable[[Any], Any]) -> "Operation":
        def each(item: Any) -> Any:
            return [each(part) for part in item] if isinstance(item, list) else change(item)

        return replace(self, args=each(self.args), kwargs={key: each(item) for key, item in self.kwargs.items()})


def leaves(item: Any) -> Iterator[Any]:
    if isinstance(item, list | tuple):
        for part in item:
            yield from leaves(part)
    else:
        yield item.values if isinstance(item, Sparse) else item


def needed(operations: Sequence[Operation], wanted: Iterable[int]) -> tuple[list[Operation], set[int]]:
    """The operations that bear on these storages at the end, and the storages whose first values do."""
    live, kept = set(wanted), []
    for operation in reversed(operations):
        if operation.changes & live:
            kept.append(operation)
            live |= operation.reads
            live -= operation.erases
    return kept[::-1], live


def widest(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


class Replay:
    def __init__(self, operations: Sequence[Operation], results: Iterable[int], precise: bool) -> None:
        """If `precise`, everything runs in float64. The storages in `results` are kept to the end."""
        self._dtype: Callable[[torch.dtype], torch.dtype] = widest if precise else lambda dtype: dtype
        self._constants: dict[int, Tensor] = {}
        self._operations = [operation.mapped(self._prepared) for operation in operations]
        last = {storage: i for i, operation in enumerate(operations) for storage in operation.reads | operation.changes}
        self._spent: list[list[int]] = [[] for _ in operations]
        for storage in last.keys() - set(results):
            self._spent[last[storage]].append(storage)

    def _prepared(self, item: Any) -> Any:
        if isinstance(item, Constant):
            if id(item) not in self._constants:
                self._constants[id(item)] = item.value if item.single else item.value.to(self._dtype(item.value.dtype))
            return self._constants[id(item)]
        return self._dtype(item) if isinstance(item, torch.dtype) else item

    def start(self, initial: Mapping[int, Tensor]) -> Storages:
        return {storage: values.to(self._dtype(values.dtype), copy=True) for storage, values in initial.items()}

    def tensor(self, item: Any, storages: Storages) -> Any:
        kind = type(item)
        if kind is View:
            base, dtype = storages[item.storage], self._dtype(item.dtype)
            view = (base if base.dtype == dtype else whole(base, dtype)).as_strided(item.size, item.stride, item.offset)
            return view.conj() if item.conjugate else view
        if kind is list:
            return [self.tensor(part, storages) for part in item]
        if kind is Sparse:
            values = self.tensor(item.values, storages)
            return torch.sparse_coo_tensor(
                item.indices, values, item.size, is_coalesced=item.coalesced, check_invariants=False
            )
        return self._prepared(item) if kind is Constant else item

    def __len__(self) -> int:
        return len(self._operations)

    def release(self, position: int, storages: Storages) -> None:
        """Free what no later operation needs."""
        for storage in self._spent[position]:
            del storages[storage]

    def apply(self, position: int, storages: Storages) -> None:
        operation = self._operations[position]
        kwargs = {key: self.tensor(item, storages) for key, item in operation.kwargs.items()}
        try:
            returned = operation.func(*self.tensor(operation.args, storages), **kwargs)
        except RuntimeError as error:
            raise NoJacobian(Reason("no-replay", detail=f"{operation.name} at {operation.where}")) from error
        for view, result in zip(operation.results, leaves(returned), strict=False):
            if view is None:
                continue
            values = result._values() if result.is_sparse else result
            if values.stride() != view.stride or values.storage_offset() != view.offset:
                # Another precision may choose another layout, and later views assume the recorded one.
                extent = view.offset + 1 + sum((n - 1) * step for n, step in zip(view.size, view.stride, strict=True))
                values = values.new_empty(extent).as_strided(view.size, view.stride, view.offset).copy_(values)
            storages[view.storage] = values
