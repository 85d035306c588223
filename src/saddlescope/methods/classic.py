"""The methods of the paper, and others built from evaluations of F alone."""

from .contract import Method, Oracle, Vector, method


@method(continuous=True)
def flow(game: Oracle, z: Vector, step: Vector) -> Vector:
    """Gradient flow, ż = −F(z)."""
    return -step * game.field(z)


@method
def gda(game: Oracle, z: Vector, step: Vector) -> Vector:
    """Gradient descent-ascent, z⁺ = z − sF(z) (Arrow, Hurwicz and Uzawa, 1958)."""
    return game.prox(z, -step * game.field(z), step)


def _conserved(game: Oracle, z: Vector, step: Vector, v: Vector) -> Vector:
    """P = [[I, −sB/2], [−sBᵀ/2, I/τ]], whose norm AGDA conserves on a bilinear game."""
    coupling, earlier, later = 0 * v, 0 * v, v
    for own in game.players:
        later = later - own(v)
        coupling = coupling + own(game.jvp(z, later) + game.vjp(z, earlier))
        earlier = earlier + own(v)
    return game.base_step * (v / step - coupling / 2)


@method(norm=_conserved)
def agda(game: Oracle, z: Vector, step: Vector) -> Vector:
    """Alternating GDA, x⁺ = x − s∇ₓL(x, y), y⁺ = y + s∇ᵧL(x⁺, y) (Bailey, Gidel and Piliouras, 2020)."""
    first, *others = game.players
    move = first(game.prox(z, -step * game.field(z), step))
    for own in others:
        move = move + own(game.prox(z, -step * game.field(z + move), step))
    return move


@method
def egm(game: Oracle, z: Vector, step: Vector) -> Vector:
    """Extragradient, z⁺ = z − sF(z − sF(z)) (Korpelevich, 1976)."""
    ahead = z + game.prox(z, -step * game.field(z), step)
    return game.prox(z, -step * game.field(ahead), step)


@method
def egplus(game: Oracle, z: Vector, step: Vector, damping: float = 0.5) -> Vector:
    """EG+, z⁺ = z − κsF(z − sF(z)) (Diakonikolas, Daskalakis and Jordan, 2021)."""
    ahead = z + game.prox(z, -step * game.field(z), step)
    return game.prox(z, -damping * step * game.field(ahead), damping * step)


@method
def ppm(game: Oracle, z: Vector, step: Vector) -> Vector:
    """Proximal point, z⁺ = z − sF(z⁺) (Rockafellar, 1976)."""
    return game.implicit(lambda ahead: game.prox(z, -step * game.field(ahead), step), z)


@method
def lookahead(
    game: Oracle,
    z: Vector,
    step: Vector,
    *state: Vector,
    k: int = 5,
    weight: float = 0.5,
    inner: Method = gda,  # type: ignore[assignment]
) -> list[Vector]:
    """Lookahead: k inner steps to z̃, then z⁺ = z + κ(z̃ − z) (Chavdarova et al., 2021)."""
    total, memory = 0 * z, list(state)
    for _ in range(k):
        move, *memory = inner.advance(game, z + total, step, *memory)
        total = total + move
    return [weight * total, *memory]
