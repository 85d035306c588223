"""A Jacobian of two players as independent blocks, with at most one direction of each player.

In the singular vectors of its coupling, J = [[P, B], [C, Q]] has a diagonal B. In a bilinear game, with or without
penalties on the players' norms, so are P, C and Q.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats
from .tolerances import EPS

_COMMUTES = 1e-9  # Of a product's size: far above its rounding, and far below the commutator of unrelated matrices.
_ROUNDING = 8 * EPS  # Times √size and a quadrant's norm: what the SVD and two products leave in an entry.


@dataclass(frozen=True, eq=False)
class Decoupled:
    bases: tuple[Floats, Floats]
    """Each player's directions, as columns."""
    blocks: Floats
    """2 by 2. The longer player's spare directions come last, each with a copy in place of a partner."""
    error: Floats
    """Of each of a block's four entries."""

    @property
    def pairs(self) -> int:
        return min(map(len, self.bases))

    @property
    def longer(self) -> int:
        """The player with directions to spare."""
        return int(len(self.bases[1]) > len(self.bases[0]))

    def parts(self, matrices: Floats) -> list[Floats]:
        """A matrix for each block, whose rows alternate between the players, without the copies.

        There is a stack for the pairs, and one for any spare directions.
        """
        own = slice(self.longer, None, 2)
        stacks = matrices[..., : self.pairs, :, :], matrices[..., self.pairs :, own, own]
        return [stack for stack in stacks if stack.shape[-3]]

    @cached_property
    def singular_values(self) -> Floats:
        """Of J, largest first. Those within their error of zero are zero."""
        sizes = np.concatenate([np.linalg.svd(part, compute_uv=False).ravel() for part in self.parts(self.blocks)])
        return np.sort(np.where(sizes > self.error.max(), sizes, 0))[::-1]

    @property
    def nullity(self) -> int:
        return int((self.singular_values == 0).sum())

    def least_squares(self, b: Floats) -> Floats:
        """The shortest u that brings Ju nearest to b."""
        modes = np.zeros((len(self.blocks), 2))
        for player, (basis, part) in enumerate(zip(self.bases, np.split(b, [len(self.bases[0])]), strict=True)):
            modes[: len(basis), player] = part @ basis
        sizes = np.linalg.norm(self.blocks, 2, axis=(1, 2))
        solved = (np.linalg.pinv(self.blocks, self.error.max() / np.where(sizes, sizes, 1)) @ modes[..., None])[..., 0]
        return np.concatenate([basis @ solved[: len(basis), player] for player, basis in enumerate(self.bases)])


def may_decouple(product: Callable[[Floats], Floats], first: int, size: int) -> bool:
    """A few products rule most games out: P must commute with BC, and Q with CB."""
    random = np.random.default_rng(0).normal(size=size)
    for own in (np.arange(size) < first, np.arange(size) >= first):
        v = random * own
        image = product(v)
        there_and_back = own * product(~own * image)
        one_way = own * product(there_and_back)
        other_way = own * product(~own * product(own * image))
        if not np.abs(one_way - other_way).max() <= _COMMUTES * np.abs(one_way).max():
            return False
    return True


def decoupled(jacobian: Floats, first: int, uncertainty: Floats) -> Decoupled | None:
    """None if more than rounding is left between the blocks. The first player has `first` variables.

    `uncertainty` is how much J may differ at the exact point.
    """
    players = slice(first), slice(first, None)
    if not (np.isfinite(jacobian).all() and np.isfinite(uncertainty).all()):
        return None
    left, _, right = np.linalg.svd(jacobian[players])
    bases = left, right.T
    blocks = np.zeros((max(map(len, bases)), 2, 2))
    error = np.zeros((2, 2))
    for i, j in np.ndindex(2, 2):
        quadrant = jacobian[players[i], players[j]]
        rotated = bases[i].T @ quadrant @ bases[j] if quadrant.any() else quadrant.copy()
        diagonal = rotated.diagonal().copy()
        np.fill_diagonal(rotated, 0)
        rounding = _ROUNDING * np.sqrt(len(jacobian)) * np.abs(diagonal).max()
        if np.abs(rotated).max() > rounding:
            return None
        blocks[: len(diagonal), i, j] = np.where(np.abs(diagonal) > rounding, diagonal, 0)
        error[i, j] = rounding + 4 * np.linalg.norm(uncertainty[players[i], players[j]])
    spare = blocks[min(map(len, bases)) :]
    spare[:] = np.trace(spare, axis1=1, axis2=2)[:, None, None] * np.eye(2)
    return Decoupled(bases=bases, blocks=blocks, error=error)
