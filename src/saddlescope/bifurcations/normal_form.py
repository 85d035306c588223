"""The first Lyapunov coefficient of a Hopf, Neimark-Sacker or flip point, in any dimension."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..numerics.arrays import Complexes
from ..stability.local import Local


@dataclass(frozen=True)
class Mode:
    """A critical eigenvalue of the motion's Jacobian, with ‖q‖ = 1 on the variables and pᴴq = 1."""

    eigenvalue: complex
    q: Complexes
    p: Complexes

    @classmethod
    def nearest(cls, local: Local, eigenvalue: complex) -> "Mode":
        value, q, left = local.linearisation.eigenvectors(eigenvalue)
        q = q / (np.linalg.norm(local.linearisation.moving.embed(q)[: local.system.n]) or 1)
        return cls(value, q, (left / (left @ q)).conj())


def _multilinear(local: Local, *vectors: Complexes) -> Complexes:
    """A derivative of the motion along complex directions, from its values along real ones."""
    system, free = local.system, local.linearisation.moving
    choices = np.array(list(product((0, 1), repeat=len(vectors))))
    directions = np.zeros((len(vectors), len(choices), system.size))
    for k, vector in enumerate(vectors):
        directions[k] = free.embed(np.array([vector.real, vector.imag])[choices[:, k]])
    values = system.directional(len(vectors))(local.state, system.p, *directions)
    return 1j ** choices.sum(axis=1) @ free.coordinates(values)


@np.errstate(all="ignore")
def quadratic_terms(local: Local, mode: Mode) -> tuple[Complexes, Complexes]:
    """h11 and h20: how a small oscillation shifts its centre, and its second harmonic."""
    mu, q = mode.eigenvalue, mode.q
    twice = 2 * mu + mu * mu if local.system.model == "map" else 2 * mu
    return local.linearisation.response(0, _multilinear(local, q, q.conj())), local.linearisation.response(
        twice, _multilinear(local, q, q)
    )


@np.errstate(all="ignore")
def lyapunov(local: Local, mode: Mode) -> tuple[float, float]:
    """The coefficient (negative is supercritical), and the size of the terms that were added to get it."""
    discrete, mu, q = local.system.model == "map", mode.eigenvalue, mode.q
    h11, h20 = quadratic_terms(local, mode)
    terms = [
        _multilinear(local, q, q, q.conj()),
        2 * _multilinear(local, q, h11),
        _multilinear(local, q.conj(), h20),
    ]
    # For a real multiplier h20 = h11, and the same sum is three times the cubic coefficient.
    unit = (1 + mu if discrete else mu.imag) * (2 if mu.imag else 6)
    return float((np.vdot(mode.p, sum(terms)) / unit).real), float(
        np.abs(mode.p) @ np.abs(terms).sum(axis=0) / abs(unit)
    )
