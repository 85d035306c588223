"""Methods that carry a state."""

from .contract import Oracle, Vector, method

_AT_REST = "the second moments have decayed to zero, as they do at an equilibrium, so the step acts as step/eps"
_FRACTION = (0.0, 1.0)
_NON_NEGATIVE = (0.0, float("inf"))


@method(start=lambda game, z: game.field(z))
def ogda(game: Oracle, z: Vector, step: Vector, previous: Vector) -> tuple[Vector, Vector]:
    """Optimistic GDA, z⁺ = z − 2sF(z) + sF(z⁻) (Popov, 1980; Daskalakis et al., 2018)."""
    present = game.field(z)
    return -step * (2 * present - previous), present


@method
def momentum(
    game: Oracle, z: Vector, step: Vector, velocity: Vector, beta: float = 0.5, alternating: bool = False
) -> tuple[Vector, Vector]:
    """Heavy ball, z⁺ = z − sF(z) + β(z − z⁻), with β of either sign (Polyak, 1964; Gidel et al., 2019)."""
    move = beta * velocity - step * game.field(z)
    if alternating:
        move = game.x(move) + game.y(beta * velocity - step * game.field(z + game.x(move)))
    move = game.project(z, move)
    return move, move


def _root(v: Vector) -> Vector:
    """√v. The shift, far below any eps, gives it a finite derivative at 0."""
    return (v + 1e-200) ** 0.5


@method(assumes=_AT_REST, limits={"beta1": _FRACTION, "beta2": _FRACTION, "eps": _NON_NEGATIVE})
def adam(
    game: Oracle,
    z: Vector,
    step: Vector,
    mean: Vector,
    square: Vector,
    mean_weight: Vector,
    square_weight: Vector,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
) -> tuple[Vector, ...]:
    """Adam, z⁺ = z − s m̂/(√v̂ + ε), for bias-corrected averages of F and F² (Kingma and Ba, 2015)."""
    f = game.field(z)
    mean, mean_weight = beta1 * mean + (1 - beta1) * f, beta1 * mean_weight + (1 - beta1)
    square, square_weight = beta2 * square + (1 - beta2) * f * f, beta2 * square_weight + (1 - beta2)
    move = -step * (mean / mean_weight) / (_root(square / square_weight) + eps)
    return move, mean, square, mean_weight, square_weight


@method(assumes=_AT_REST, limits={"alpha": _FRACTION, "eps": _NON_NEGATIVE})
def rmsprop(
    game: Oracle, z: Vector, step: Vector, square: Vector, alpha: float = 0.99, eps: float = 1e-8
) -> tuple[Vector, Vector]:
    """RMSprop, z⁺ = z − sF/(√v + ε), for a running average v of F² (Tieleman and Hinton, 2012)."""
    f = game.field(z)
    square = alpha * square + (1 - alpha) * f * f
    return -step * f / (_root(square) + eps), square
