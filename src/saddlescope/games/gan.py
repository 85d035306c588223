"""The one-layer GAN: L = E log D(u) + E log(1 − D(g + e)) + (α/2)(‖g‖² − ‖d‖²), with D(u) = 1/(1 + exp(dᵀu)).

The data u is centred and the noise e standard normal; `scale` multiplies both.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from ..errors import InputError, positive, require

with require("jax"):
    import jax
    import jax.numpy as jnp
    from jax.scipy.stats import norm

from ..engines.base import Array
from ..expressions.parser import constant
from ..numerics.arrays import Floats
from .datasets import samples

_HERMITE, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(48)
_ORDERS = 26  # enough for twelve derivatives in the variance
_GRID = np.arange(-96, 97) * 0.375


def softplus(t: Array) -> Array:
    """With the right derivatives of every order at 0."""
    side = jnp.where(t < 0, -1.0, 1.0)
    return (1 + side) / 2 * t + jnp.log1p(jnp.exp(-side * t))


def _polynomials() -> Floats:
    """The derivatives of softplus, from the first on, as polynomials in the sigmoid."""
    found = [Polynomial([0, 1])]
    for _ in range(_ORDERS - 2):
        found.append(found[-1].deriv() * Polynomial([0, 1, -1]))
    return np.array([np.pad(p.coef, (0, _ORDERS - len(p))) for p in found])


def _derivatives(t: Any, xp: Any) -> Any:
    """Those derivatives at each t. They are evaluated at −|t|, where the sigmoid's powers are small, and reflected."""
    left = _polynomials() @ (1 + xp.exp(xp.abs(t))) ** -np.arange(_ORDERS, dtype=float)[:, None]
    return xp.where(t > 0, np.eye(_ORDERS - 1, 1) - (-1.0) ** np.arange(_ORDERS - 1)[:, None] * left, left)


@jax.custom_jvp
@jax.jit
def smoothed(mean: Array, variance: Array) -> Array:
    """The means of softplus(t) and of its derivatives, for a normal t."""
    deviation = jnp.sqrt(variance)
    nodes = mean + deviation * _HERMITE
    narrow = jnp.vstack([softplus(nodes), _derivatives(nodes, jnp)]) @ _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
    # A wide normal sees softplus as a kink. But softplus is a ramp blurred by its own second derivative.
    gaps, bumps = (mean - _GRID) / deviation, _derivatives(_GRID, np)[1:] * (_GRID[1] - _GRID[0])
    ramp = jnp.stack([deviation * (gaps * norm.cdf(gaps) + norm.pdf(gaps)), norm.cdf(gaps)]) @ bumps[0]
    return jnp.where(variance < 0.5, narrow, jnp.concatenate([ramp, bumps @ norm.pdf(gaps) / deviation]))


@smoothed.defjvp
def _smoothed_change(at: tuple[Array, Array], change: tuple[Array, Array]) -> tuple[Array, Array]:
    """By the heat equation. The root of the variance, which has no derivative at 0, is never differentiated."""
    means = smoothed(*at)
    higher = jnp.pad(means, (0, 2))
    return means, higher[1:-1] * change[0] + higher[2:] * change[1] / 2


def _fake(g: Array, d: Array, scale: Array) -> Array:
    return smoothed(-d @ g, scale**2 * (d @ d))[0]


def _minibatch(g: Array, d: Array, real: Array, key: Array, alpha: Array, scale: Array) -> Array:
    fake = g + scale * jax.random.normal(key, real.shape)
    return -softplus(scale * (real @ d)).mean() - softplus(-fake @ d).mean() + alpha / 2 * (g @ g - d @ d)


def _on_samples(g: Array, d: Array, alpha: Array, scale: Array, data: Array, key: Array) -> Array:
    return _minibatch(g, d, data, key, alpha, scale)


def _over_samples(g: Array, d: Array, alpha: Array, scale: Array, data: Array) -> Array:
    return -softplus(scale * (data @ d)).mean() - _fake(g, d, scale) + alpha / 2 * (g @ g - d @ d)


def _gaussian(variances: Any) -> tuple[Callable[..., Array], Callable[..., Array]]:
    def drawn(g: Array, d: Array, alpha: Array, scale: Array, key: Array, batch: int) -> Array:
        for_data, key = jax.random.split(key)
        return _minibatch(g, d, np.sqrt(variances) * jax.random.normal(for_data, (batch, d.size)), key, alpha, scale)

    def exact(g: Array, d: Array, alpha: Array, scale: Array) -> Array:
        real = smoothed(jnp.zeros(()), scale**2 * (variances * d) @ d)[0]
        return -real - _fake(g, d, scale) + alpha / 2 * (g @ g - d @ d)

    return drawn, exact


def ingredients(source: Any) -> tuple[Callable[..., Array], Callable[..., Array], Any, int, str]:
    """The minibatch objective, its expectation, the data, the dimension, and the data in words."""
    if isinstance(source, str) and source.lower().partition(":")[0] == "gaussian":
        listed = source.partition(":")[2] or "1,2,3"
        variances = np.array([positive(constant(item, "A variance"), "A variance") for item in listed.split(",")])
        return *_gaussian(variances), None, len(variances), f"Gaussian data with variances {listed[:60]}"
    rows = samples("cifar10" if source is None else source)
    if (
        rows.dtype.kind in "iu"
        and rows.dtype != np.uint8
        and rows.min() >= 0
        and 16 < rows.max() <= 255
        and rows.shape[1] >= 784
    ):
        raise InputError(
            "The data looks like pixels, but is not uint8. Convert it to uint8, or to floats on the scale you want."
        )
    unit, mean = 255.0 if rows.dtype == np.uint8 else 1.0, rows.mean(axis=0, dtype=float)
    with jax.enable_x64(True):  # Converted by JAX in one pass, so that there is only ever one large copy.
        data = jax.jit(lambda rows, mean: (rows - mean) / unit)(rows, mean)
    return _on_samples, _over_samples, data, rows.shape[1], f"{len(rows):,} samples of dimension {rows.shape[1]:,}"
