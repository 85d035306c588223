"""The set that z is kept in. Analysis knows it only through `Constraint`, and a point's place on it through `Face`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from ..engines.base import Array, Engine
from ..numerics.arrays import Bools, Floats, Ints
from .faces import Face as Face


class Constraint:
    """The whole space. A set overrides what differs; leading axes are a batch."""

    binds = False
    """Whether it rules any point out."""
    boxlike = True
    """Whether its hull says all that there is to know of it."""
    smooth_faces = True
    """Whether a projected step is the plain step of F's part along the face, as it is where that is flat."""
    proximal = False
    """Whether it has a non-smooth term, which a method must take by its prox."""
    mirror = False
    """Whether moves are made in the logarithms of some weights, which then never reach zero, nor leave it."""
    simplices: Sequence[slice] = ()

    def __init__(self, size: int) -> None:
        self.hull: Floats = np.broadcast_to([[-np.inf], [np.inf]], (2, size))
        """The lower and upper corners of the smallest box that holds the set."""

    @property
    def key(self) -> Hashable:
        """Equal for sets that compile to the same code."""
        return None

    def mirrored(self) -> Constraint:
        """The same set as a mirror method sees it."""
        return self

    def resolvent(self, step: float) -> Constraint:
        """The same set, with `project` taking the prox of its term at this step."""
        return self

    def only_at(self, z: Floats, free: Bools) -> Constraint:
        """The set as it is close to z: what doesn't hold z is left out."""
        return self

    # The projection, and the normal map F(z) + slope·(u − z) that is built on it.

    def project(self, u: Floats) -> Floats:
        return u

    def admit(self, z: Floats) -> Floats:
        """The point of the set that someone who typed z meant."""
        return self.project(z)

    def free(self, u: Floats) -> Bools:
        """`Face.free` for the projection of u."""
        return np.ones(u.shape, bool)

    def clearance(self, u: Floats) -> Floats:
        """How far each variable of u is from where its face would change."""
        return np.full(u.shape, np.inf)

    def derivative(self, u: Floats) -> Floats:
        return self.free(u)[..., None] * np.eye(u.shape[-1])

    def blur(self, u: Floats, error: Floats) -> Floats:
        """The error of the projection, where u has this one."""
        return error

    def normal_map_jacobian(self, u: Floats, jacobian: Floats, slope: float) -> Floats:
        """J D + slope·(I − D), for the projection's derivative D at u."""
        return jacobian

    def lifted(self, z: Floats, pushed: Floats) -> Floats:
        """The u for a z at or near a solution, which F has pushed to there."""
        return np.where(self.free(pushed), z, pushed)

    # Faces.

    def inner(self, z: Floats) -> Bools:
        """`Face.free` for a point of the set, if all that it touches holds it."""
        return np.ones(z.shape, bool)

    def face(self, z: Floats, free: Bools) -> Face:
        """Of one point, or of a batch in which the same variables are free."""
        return Face(free)

    def faces(self, z: Floats, free: Bools) -> list[tuple[Ints, Face]]:
        """The rows of a batch that share each face."""
        if (free == free[:1]).all():
            return [(np.arange(len(free)), self.face(z, free[0]))] if len(free) else []
        masks, owners = np.unique(free, axis=0, return_inverse=True)
        groups = [np.flatnonzero(owners.ravel() == i) for i in range(len(masks))]
        return [(rows, self.face(z[rows], mask)) for rows, mask in zip(groups, masks, strict=True)]

    def normal(self, z: Floats, free: Bools) -> tuple[Ints, Floats] | None:
        """For one player's set, if the face is not along the axes: the variables that span it, and its unit normal."""
        return None

    def released(self, free: Bools) -> Bools:
        """The free variables, and the weights that a flow only approaches."""
        return free

    def curvature(self, z: Floats, f: Floats) -> Floats:
        """What the set, or its term, adds to the diagonal of J at a solution where F is f."""
        return np.zeros(z.shape)

    def least(self, f: Floats) -> Floats:
        """The least f·z over the set; not finite if there is none."""
        with np.errstate(invalid="ignore"):
            return np.minimum(f * self.hull[0], f * self.hull[1]).sum(axis=-1)

    # Starts, and neighbours of an orbit.

    def region(self, box: Floats) -> Floats:
        """The corners of the part of a box in which to draw starts. They meet where the box misses the set."""
        return np.clip(box, *self.hull)

    def draw(self, random: np.random.Generator, count: int, box: Floats) -> Floats:
        """Uniformly, from such a region."""
        return box[0] + random.random((count, box.shape[1])) * (box[1] - box[0])

    def moved(self, z: Floats, move: Floats) -> Floats:
        """A point of the set, this far from z in the method's own coordinates."""
        return self.project(z + move)

    def offset(self, z: Floats, other: Floats) -> Floats:
        """The move that leads from z to the other."""
        return other - z

    def depth(self, z: Floats) -> Floats:
        """−log of each weight that a mirror method moves, and 0 for any other variable."""
        return np.zeros(z.shape)

    def encoded(self, z: Floats) -> Floats:
        """The point as a run's state holds it."""
        return z

    def decoded(self, z: Floats) -> Floats:
        return z

    # Inside a traced step.

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        return z

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        """The increment that the move comes to, without the rounding of forming z + move."""
        return move

    def traced_landing(self, engine: Engine, z: Array, move: Array) -> Array:
        """The point that the move comes to, without the rounding of forming the increment."""
        return self.traced_projection(engine, z + self.traced_move(engine, z, move))

    def traced_prox(self, engine: Engine, z: Array, move: Array, step: Array) -> Array:
        """The move, followed by the prox of the term at this step."""
        return move

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        """The velocity, without the parts that push out of the set."""
        return velocity

    def traced_series(self, engine: Engine, z: Array, move: Array) -> Array:
        """The increment as a smooth function of a short move, which such velocities have made."""
        return move

    def traced_chart(self, engine: Engine, z: Array) -> Array:
        """The coordinates in which a flow is integrated."""
        return z

    def traced_point(self, engine: Engine, u: Array, start: Array) -> Array:
        """The point with those coordinates, on an orbit from `start`."""
        return u

    def traced_rate(self, engine: Engine, z: Array, velocity: Array) -> Array:
        """The velocity in those coordinates."""
        return velocity


class Bounds(Constraint):
    """Each variable between its own two ends."""

    binds = True

    def __init__(self, corners: Floats) -> None:
        self.hull = corners

    @property
    def key(self) -> Hashable:
        return self.hull.tobytes()

    def project(self, u: Floats) -> Floats:
        return np.clip(u, *self.hull)

    def free(self, u: Floats) -> Bools:
        return self.project(u) == u

    def inner(self, z: Floats) -> Bools:
        return (z != self.hull[0]) & (z != self.hull[1])

    def clearance(self, u: Floats) -> Floats:
        return np.minimum(np.abs(u - self.hull[0]), np.abs(u - self.hull[1]))

    def normal_map_jacobian(self, u: Floats, jacobian: Floats, slope: float) -> Floats:
        return np.where(self.free(u)[..., None, :], jacobian, slope * np.eye(u.shape[-1]))

    def only_at(self, z: Floats, free: Bools) -> Constraint:
        if free.all():
            return Constraint(len(free))
        # The rows of a batch share a face, but perhaps not its side.
        holding = (np.atleast_2d(z)[:, None] == self.hull).any(axis=0) & ~free
        return Bounds(np.where(holding, self.hull, [[-np.inf], [np.inf]]))

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        return engine.clip(z, *map(engine.constant, self.hull))

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        low, high = map(engine.constant, self.hull)
        return engine.clip(move, low - z, high - z)

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        low, high = map(engine.constant, self.hull)
        return engine.clip(velocity, engine.where(z == low, 0.0, -np.inf), engine.where(z == high, 0.0, np.inf))
