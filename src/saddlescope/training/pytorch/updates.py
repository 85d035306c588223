"""Which operations on a tape are updates: additions to a weight, whichever optimiser or hand made them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .operations import ADDITIVE, PASSING
from .tape import Operation, View, leaves

_DECAY = 0.5  # Multiplying a weight by a number this near to 1 is a decay, and by any other a mixing.


class Update(NamedTuple):
    position: int
    before: View
    after: View


class Lineage(NamedTuple):
    updates: set[Update]
    accumulates: bool
    """It ends as what it was plus updates, as a multiplier does and a running average doesn't."""


class Lineages:
    def __init__(self, operations: Sequence[Operation], state: set[int]) -> None:
        """`state` holds the storages with which the step starts."""
        self._operations, self._state = operations, state
        self._links: dict[int, list[Update]] = defaultdict(list)
        for position, operation in enumerate(operations):
            for before, after in self._pairs(operation):
                self._links[after.storage].append(Update(position, before, after))

    def _pairs(self, operation: Operation) -> Iterator[tuple[View, View]]:
        """Each tensor that it makes or changes, after the argument that this takes over from."""
        if not operation.args:
            return
        first, *others = operation.args
        targets = list(leaves(first if operation.writes else operation.results))
        swapped = operation.name == "add" and not operation.writes and self._starts(others[0]) > self._starts(first)
        sources = others[0] if operation.name == "copy" or swapped else first
        for before, after in zip(leaves(sources), targets, strict=False):
            if isinstance(before, View) and isinstance(after, View) and before.size == after.size:
                yield before, after

    def _starts(self, item: object) -> bool:
        return isinstance(item, View) and item.storage in self._state

    def of(self, first: int, last: int) -> Lineage:
        """Of the tensor that starts in one storage and ends in another, or in the same."""
        updates, mixed, driven = set[Update](), False, False
        waiting, seen = [last], {last}
        while waiting:
            for link in self._links[waiting.pop()]:
                operation, source = self._operations[link.position], link.before.storage
                if operation.name in ADDITIVE or _is_decay(operation):
                    updates.add(link)
                    driven |= len(operation.reads) > 1
                elif operation.name not in PASSING:
                    mixed = True
                    continue
                mixed |= operation.name == "mul"
                if source not in seen and (source == first or source not in self._state):
                    seen.add(source)
                    waiting.append(source)
        return Lineage(updates, driven and not mixed) if first in seen else Lineage(set(), False)


def _is_decay(operation: Operation) -> bool:
    if operation.name != "mul":
        return False
    return all(isinstance(factor, float) and abs(factor - 1) < _DECAY for factor in leaves(operation.args[1]))
