"""What a picture of a game needs beyond a result: the field on a plane, and a method's stability region."""

import numpy as np

from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import Spectrum
from ..systems import Map

_OFF_THE_AXIS = 1e-9  # Of the largest eigenvalue. The test games divide by the imaginary part.
_ALIKE = 1e-5  # Growth rates that differ by less would shade a picture the same.


def plane_of(game: Game) -> tuple[int, int]:
    """The first variable of each of the first two players."""
    firsts = [game.players.index(name) for name in game.players]
    return 0, firsts[1] if len(firsts) > 1 else min(1, game.size - 1)


def field_on_plane(game: Game, corners: Floats, through: Floats) -> tuple[Floats, Floats, Floats, Floats] | None:
    """A grid and −F on it, in the plane through a point; None for a large game, or one on sets."""
    if game.size > 100 or not game.constraint.boxlike:
        return None
    i, j = plane_of(game)
    a, b = np.meshgrid(*np.linspace(corners[0], corners[1], 40).T[[i, j]])
    z = np.tile(through, (a.size, 1))
    z[:, i], z[:, j] = a.ravel(), b.ravel()
    velocity = -game.raw_field(z, game.values)
    velocity /= np.abs(velocity).max(axis=1, keepdims=True)
    if not np.allclose(np.diff(a[0]), a[0, 1] - a[0, 0]) or not np.allclose(np.diff(b[:, 0]), b[1, 0] - b[0, 0]):
        return None
    u, v = np.ma.masked_invalid(velocity.T[[i, j]].reshape(2, *a.shape))
    return a, b, u, v


def stability_region(method: Method, eigenvalues: Complexes) -> Floats | None:
    """The growth rate that each eigenvalue of J would give; None unless J's eigenvalues alone decide it."""
    if method.rule.continuous:
        return -eigenvalues.real
    if method.ratios != 1 or method.seeks or method.schedule:
        return None
    # Both games have the eigenvalues a ± ib, but only the first is normal.
    game = Game.from_field("a x + c b y + d x; a y - b x/c - d y - d^2 x/(c b)", {"a": 1, "b": 1, "c": 1, "d": 0})
    system, flat = Map(game, method), eigenvalues.ravel()
    if system.clock or not system.differentiable:
        return None

    def growth(values: Complexes, skew: tuple[float, float]) -> Floats:
        p = np.tile(system.p, (len(values), 1))
        b = np.where(values.imag == 0, _OFF_THE_AXIS * np.abs(flat).max(), values.imag)
        p[:, :4] = np.c_[values.real, b, np.full(len(b), skew[0]), skew[1] * b]
        return Spectrum.of(system.at(p).jacobian(system.rest(np.zeros(2))), True).growth[:, 0]

    probes = flat[:: max(1, len(flat) // 23)]
    if not np.allclose(growth(probes, (1, 0)), growth(probes, (2, 0.5)), rtol=_ALIKE, atol=_ALIKE / 100):
        return None
    return growth(flat, (1, 0)).reshape(eigenvalues.shape)
