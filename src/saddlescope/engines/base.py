"""What every engine offers. Everything above this layer is written against it alone."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from ..numerics.arrays import Floats

Array: TypeAlias = Any
"""An engine's own scalar or vector, while a function is being traced."""

Function: TypeAlias = Callable[[Array], Array]


class Compiled(Protocol):
    """A function of vectors, traced once."""

    @property
    def cost(self) -> int:
        """Roughly the arithmetic operations in one evaluation."""

    @property
    def affine(self) -> bool:
        """Whether it is known to be affine in its first argument."""

    @property
    def total(self) -> bool:
        """Whether it is known to be defined everywhere, so that only overflow can make it not finite."""

    def __call__(self, *arguments: Floats) -> Floats:
        """Evaluate. Arguments with a leading axis are a batch; a failure gives NaN."""

    def trace(self, *arguments: Array) -> Array:
        """Call from inside another traced function."""


class Iterator(Protocol):
    """A step, compiled for repetition."""

    @property
    def cost(self) -> int:
        """Roughly the arithmetic operations in one step, with each inner loop counted once."""

    def __call__(self, starts: Floats, p: Floats, samples: int, stride: int, lead: int = 1) -> Floats:
        """Every `stride`-th iterate, shaped (starts, samples, size); with `lead` 0, the first is the start.

        `p` is one vector for all the starts, or one for each.
        """


class Engine(Protocol):
    def compile(self, f: Callable[..., Array], *sizes: int, matrix: bool = False) -> Compiled:
        """Trace `f` on vectors of these sizes. It returns a vector, or else a `matrix`."""

    def iterator(self, step: Callable[[Array, Array], Array], size: int, parameters: int, wide: bool) -> Iterator:
        """A `wide` iterator is built for many orbits at once."""

    def outline(self, f: Compiled) -> Callable[..., Array]:
        """`f.trace` for an iterator that calls it many times: one copy, with no derivatives."""

    def rounding(self, f: Compiled) -> Compiled | None:
        """A bound on the rounding error of each of f's entries, if one is known."""

    def switches(self, f: Compiled) -> Compiled | None:
        """The quantities at whose zeros f has a kink or a jump, if any are known."""

    def jvp(self, f: Function, x: Array, v: Array) -> Array: ...

    def vjp(self, f: Function, x: Array, v: Array) -> Array: ...

    def jacobian(self, f: Function, x: Array) -> Array: ...

    def solve(self, product: Function, b: Array) -> Array:
        """The u with product(u) = b; not finite if there is none."""

    def root(self, residual: Callable[[Array, Array], Array], given: Array) -> Array:
        """A differentiable u, found from 0, with residual(u, given) = 0. The caller checks it."""

    def loop(self, body: Callable[..., tuple[Array, Array]], state: Array, given: Array) -> Array:
        """Repeat `state, more = body(state, given)` until `more` is false. For iterators only."""

    def constant(self, values: Floats) -> Array: ...

    def concat(self, parts: Sequence[Array]) -> Array: ...

    def apply(self, name: str, *arguments: Array) -> Array:
        """An elementary function, such as exp or fmin, of each entry."""

    def where(self, condition: Array, a: Array, b: Array) -> Array: ...

    def clip(self, x: Array, low: Array, high: Array) -> Array:
        """NaN stays NaN, and a value on a bound keeps its derivative."""

    def sizes(self, x: Array) -> Array:
        """|xᵢ|."""

    def largest(self, x: Array) -> Array:
        """max |xᵢ|; NaN if any entry is not finite."""
