"""Checks that the products are those of the losses' real Jacobian. Autograd gives no sign when they are not."""

import numpy as np
from numpy.linalg import norm

from ..errors import InputError
from ..numerics.arrays import Floats
from .checkpoint import Checkpoint


def check(at: Checkpoint) -> None:
    """Takes one product for each player, and one more."""
    players = sorted({layer.player for layer in at.layers})
    noise = np.random.default_rng(0).normal(size=len(at.point)).astype(at.point.dtype)
    probes = [noise * (at.player == player) for player in players]
    images = [at.gradient_product(probe) for probe in probes]
    _repeatable(at, probes[-1], images[-1])
    for mover, probe, image in zip(players, probes, images, strict=True):
        size = max(float(np.sqrt(np.mean(at.point[at.player == mover] ** 2))), 0.01)
        h = size * at.trainer.eps ** (1 / 3)
        wide, narrow = (_difference(at, probe, step) for step in (h, h / 3))
        for player in players:
            own = at.player == player
            rounding = 100 * at.trainer.eps * (norm(at.gradient[own]) / h + norm(image))
            if not min(norm(wide[own]), norm(narrow[own])) > rounding:
                continue
            # Differences across the kinks of a ReLU disagree with autograd, but also with each other.
            settled = norm((wide - narrow)[own]) < 0.02 * norm(narrow[own])
            if settled and norm((image - narrow)[own]) > 0.1 * norm(narrow[own]) + rounding:
                raise _cut(player, mover)
            if player != mover and not image[own].any():
                raise _cut(player, mover)


def on_a_kink(at: Checkpoint) -> bool:
    """Whether the gradient jumps right here: its change across the weights then doesn't shrink with the distance."""
    probe = np.zeros_like(at.point)
    probe[at.free] = np.random.default_rng(0).normal(size=len(at.free))
    h = max(float(np.sqrt(np.mean(at.point**2))), 0.01) * at.trainer.eps ** (1 / 3)
    wide, narrow = (step * norm(_difference(at, probe, step)) for step in (h, h / 100))
    return bool(narrow > 0.5 * wide)


def _repeatable(at: Checkpoint, probe: Floats, image: Floats) -> None:
    gradient, product = at.trainer.linearise()
    at.products += 1
    # Parallel sums may come out in another order, so equality is not asked for.
    floor = at.trainer.eps * norm(image) * norm(at.point) / norm(probe)
    for first, second in ((at.gradient, gradient), (image, product(probe))):
        if not norm(first - second) <= 1e3 * at.trainer.eps * norm(first) + 10 * floor:
            raise InputError(
                "The losses change between calls, so they have no one Jacobian. Draw the batch and the noise outside "
                "the function, and switch dropout off or seed it inside. To see the effect of sampling, pass batches."
            )


def _difference(at: Checkpoint, probe: Floats, h: float) -> Floats:
    return (at.trainer.gradient(at.point + h * probe) - at.trainer.gradient(at.point - h * probe)) / (2 * h)


def _cut(player: int, mover: int) -> InputError:
    whose = "its own weights" if player == mover else f"the weights of player {mover}"
    return InputError(
        f"The gradient of player {player} changes with {whose} in a way that automatic "
        "differentiation doesn't see. Remove any detach or no_grad from the losses (each is differentiated for its "
        "own player only), write a gradient reversal or a hook as two losses, and freeze a spectral norm's vectors "
        "with eval(). Otherwise the weights sit exactly on a kink, as zero weights behind a ReLU do: take a step first."
    )
