"""A game: its players' variables, and the field F whose zeros they look for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engines.base import Array, Compiled, Engine
from ..engines.graph import GRAPH
from ..errors import InputError, suggest
from ..expressions.tokens import canonical
from ..expressions.tree import show
from ..numerics.arrays import Bools, Floats
from ..reasons import Reason
from .catalog import CATALOG, ONE_LAYER, Defaults
from .constraints import Bounds, Constraint
from .layout import Layout
from .parameters import Params, Sizes, only_numbers, read_parameters
from .singularities import from_differences, from_trees
from .sources import Groups, Names, read_formula, read_function
from .symbolic import Structure, Symbolic

if TYPE_CHECKING:
    from .vector_formula import VectorFormula

_ROUNDING = 1e-14  # A point is never known better than this share of its size.
_LEAST_RADIUS = (
    1e-100  # At an exact zero, this still shows whether a hazard depends on z; its square doesn't underflow.
)


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """x minimises and y maximises; z = (x, y), and gradient flow is ż = −F(z). Build one with `from_…`."""

    text: str
    structure: Structure
    variables: Sequence[str]
    players: Layout
    """Which of the variables each player has."""
    params: Mapping[str, float]
    engine: Engine
    raw_field: Compiled
    """F(z, parameter values), without regard to bounds."""
    symbolic: Symbolic | None = None
    defaults: Defaults = field(default_factory=Defaults)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """As the user gave them. Analysis goes by `constraint`."""
    sets: Mapping[str, str] = field(default_factory=dict)
    """By player, as are the non-smooth terms in `prox`."""
    prox: Mapping[str, str] = field(default_factory=dict)
    sampler: Callable[..., Array] | None = None
    """(z, parameter values, batch size, *whole numbers) → F on the minibatch that those numbers name, when traced."""
    draws: float = np.inf
    """How many random draws F is the mean of, if it is not exact."""
    vector_formula: VectorFormula | None = None
    losses: Callable[[Array, Array], Array] | None = None
    """(z, parameter values) → what each player minimises, when traced. A field has none."""

    @classmethod
    def from_formula(
        cls,
        text: str,
        params: Params = None,
        *,
        min: Names = None,
        max: Names = None,
        size: Sizes = None,
        players: Groups = None,
    ) -> Game:
        """The objective L. Unless named, the players' variables are x, x1, x2… and y, y1, y2…

        A parameter may be a vector or a matrix, or the path of one, as in x'Ay. `size` gives the lengths of any
        vectors that don't follow from those.
        """
        return cls._from_text(text, "objective", params, min, max, size, players)

    @classmethod
    def from_losses(
        cls,
        losses: str | Sequence[str],
        params: Params = None,
        *,
        min: Names = None,
        max: Names = None,
        size: Sizes = None,
        players: Groups = None,
    ) -> Game:
        """A loss for each player to minimise, in a list or separated by `;`.

        There are two, unless `players` lists each one's variables, as in `["q1", "q2", "a, b"]`.
        """
        text = losses if isinstance(losses, str) else ";".join(losses)
        return cls._from_text(text, "losses", params, min, max, size, players)

    @classmethod
    def from_field(
        cls,
        parts: str | Sequence[str],
        params: Params = None,
        *,
        min: Names = None,
        max: Names = None,
        size: Sizes = None,
        players: Groups = None,
    ) -> Game:
        """The components of F, where ż = −F."""
        text = parts if isinstance(parts, str) else ";".join(parts)
        return cls._from_text(text, "field", params, min, max, size, players)

    @classmethod
    def from_catalog(cls, name: str, data: Any = None) -> Game:
        """A published example, with its default parameters, method, step and start.

        `data` is for gan-one-layer: "cifar10" (the default), "gaussian", "gaussian:1,2,3", a path or an array.
        """
        if name not in CATALOG:
            raise InputError(f"The catalog has no {name}. {suggest(name, CATALOG)}")
        entry = CATALOG[name]
        if name == ONE_LAYER:
            return cls._one_layer(data)
        if data is not None:
            raise InputError(f"Only {ONE_LAYER} takes data.")
        game = cls._from_text(entry.formula, entry.structure, entry.params, None, None, None, entry.players)
        if entry.sets or entry.prox:
            game = game.with_sets(entry.sets).with_prox(entry.prox)
        return replace(game, defaults=entry.defaults)

    @classmethod
    def from_function(cls, function: Callable[..., Any], x: Any, y: Any, params: Params = None) -> Game:
        """L(x, y, **params), or two losses, in NumPy operations. x and y give the shapes and the start."""
        values = only_numbers(params)
        try:
            x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        except (TypeError, ValueError):
            raise InputError("x and y must each be a number or an array. For pytrees, use Game.from_jax.") from None
        if not (x.size and y.size):
            raise InputError("Each player needs at least one variable.")
        source = read_function(function, x, y, dict(zip(params or {}, values.values(), strict=True)))
        game = cls._from_trees(source, f"{getattr(function, '__name__', 'function')}(x, y)", values)
        return replace(game, defaults=Defaults(start=np.r_[x.ravel(), y.ravel()]))

    @classmethod
    def from_jax(
        cls,
        function: Callable[..., Any],
        x: Any,
        y: Any,
        params: Params = None,
        *,
        data: Any = None,
        expectation: Callable[..., Any] | None = None,
    ) -> Game:
        """L(x, y, **params), or two losses, over pytrees. x and y give the shapes and the start.

        With `data` (arrays with a row for each sample), L also gets `data`: all of it, or a minibatch. If L has
        arguments named `key` or `batch`, it gets a random key and the batch size. Analysis then uses the mean over
        64 fixed keys, or the exact mean if that is given as `expectation`, a function like L but without a key.
        """
        from .pytrees import PytreeGame

        values = only_numbers(params)
        source = PytreeGame(function, x, y, dict(zip(params or {}, values.values(), strict=True)), data, expectation)
        text, defaults = f"{getattr(function, '__name__', 'function')}(x, y)", Defaults(start=source.start)
        if trees := source.trees():
            return replace(cls._from_trees(trees, text, values), defaults=defaults)
        return cls(
            text=text,
            structure=source.structure,
            variables=source.variables,
            players=source.players,
            params=values,
            engine=source.engine,
            raw_field=source.field(),
            defaults=defaults,
            sampler=source.sample if source.random else None,
            draws=source.draws,
            losses=source.losses,
        )

    @classmethod
    def _one_layer(cls, source: Any) -> Game:
        from .gan import ingredients

        entry, (drawn, exact, data, size, about) = CATALOG[ONE_LAYER], ingredients(source)
        first = np.eye(1, size)[0]
        game = cls.from_jax(drawn, first, first, entry.params, data=data, expectation=exact)
        defaults = replace(entry.defaults, start=game.defaults.start, guess=np.zeros(game.size))
        return replace(game, text=f"{entry.formula}, on {about}", defaults=defaults)

    @classmethod
    def _from_text(
        cls, text: str, structure: Structure, params: Params, min: Names, max: Names, size: Sizes, players: Groups
    ) -> Game:
        parameters = read_parameters(params)
        values = parameters.numbers
        if parameters.arrays or size:
            from .vector_formula import read_vectors

            return cls._from_vectors(read_vectors(text, structure, parameters, size, min, max, players), values)
        source = read_formula(text, structure, list(values), min, max, players)
        return cls._from_trees(source, "; ".join(map(show, source.written)), values)

    @classmethod
    def _from_vectors(cls, formula: VectorFormula, params: Mapping[str, float]) -> Game:
        source = formula.in_scalars()
        text = "; ".join(map(show, formula.shaped.trees))
        if source:
            return replace(cls._from_trees(source, text, params), vector_formula=formula)
        from .whole_matrices import WholeField, WholeMatrices

        whole = WholeMatrices(formula)
        return cls(
            text=text,
            structure=formula.structure,
            variables=formula.variables,
            players=formula.players,
            params=params,
            engine=whole.engine,
            raw_field=WholeField(whole),
            losses=None if formula.structure == "field" else whole.losses,
            vector_formula=formula,
        )

    @classmethod
    def _from_trees(cls, source: Symbolic, text: str, params: Mapping[str, float]) -> Game:
        return cls(
            text=text,
            structure=source.structure,
            variables=source.variables,
            players=source.players,
            params=params,
            engine=GRAPH,
            raw_field=source.field,
            symbolic=source,
            losses=None if source.structure == "field" else source.losses,
        )

    def with_params(self, params: Params = None, /, **named: Any) -> Game:
        """The same game at other parameter values."""
        values, arrays = read_parameters({**(params or {}), **named})
        for name in (*values, *arrays):
            if name not in self.params and name not in self.arrays:
                raise InputError(f"The game has no parameter {name}. {suggest(name, [*self.params, *self.arrays])}")
            if (name in arrays) != (name in self.arrays):
                raise InputError(f"The parameter {name} must be {'a number' if name in arrays else 'an array'}.")
        game = replace(self, params={**self.params, **values})
        if not (arrays and self.vector_formula):
            return game
        new = self._from_vectors(self.vector_formula.with_arrays(arrays), game.params)
        return replace(
            game,
            engine=new.engine,
            raw_field=new.raw_field,
            symbolic=new.symbolic,
            vector_formula=new.vector_formula,
            losses=new.losses,
        )

    def for_runs(self) -> Game:
        """The same game in scalars, if its matrices stay matrices but are small enough to compile entry by entry."""
        if self.symbolic or not self.vector_formula:
            return self
        from .whole_matrices import WholeField

        source = isinstance(self.raw_field, WholeField) and self.vector_formula.in_scalars(for_runs=True)
        if not source:
            return self
        return replace(
            self, engine=GRAPH, raw_field=source.field, symbolic=source, losses=self.losses and source.losses
        )

    def with_bounds(self, bounds: Mapping[str, tuple[float, float]]) -> Game:
        """The same game, with each named variable kept in [low, high] by projection.

        `x` or `y` stands for all of that player's variables, if none has that name.
        """
        checked = dict(self.bounds)
        players = {player: self.variables[self.players[player]] for player in self.players}
        if self.vector_formula:
            vectors = self.vector_formula.vectors
            players |= {name: self.variables[vectors[name]] for name in vectors}
        for given, pair in bounds.items():
            name = canonical(given)
            names = [name] if name in self.variables else players.get(name)
            if not names:
                raise InputError(f"The game has no variable {name} to bound. {suggest(name, self.variables)}")
            try:
                low, high = (float(limit) for limit in pair)
            except (TypeError, ValueError):
                raise InputError(f"The bounds of {name} must be two numbers, as in (0, inf).") from None
            if not low < high:
                raise InputError(f"The lower bound of {name} must be below the upper one, not {low:g}:{high:g}.")
            checked |= dict.fromkeys(names, (low, high))
        return replace(self, bounds=checked)._checked()

    def with_sets(self, sets: str | Mapping[str, str]) -> Game:
        """The same game with every player on a "simplex" or in a "ball(RADIUS)", or only those that are named."""
        from .sets import by_player

        return replace(self, sets={**self.sets, **by_player(self, sets)})._checked()

    def with_prox(self, terms: Mapping[str, str]) -> Game:
        """The same game with a non-smooth term added to what each named player minimises, as in {"x": "abs(x)/2"}."""
        from .sets import by_player

        return replace(self, prox={**self.prox, **by_player(self, terms)})._checked()

    def _checked(self) -> Game:
        _ = self.constraint
        return self

    @property
    def size(self) -> int:
        return len(self.variables)

    @property
    def arrays(self) -> Mapping[str, Floats]:
        """The parameters that are vectors or matrices. Unlike `params`, they are constants of the compiled code."""
        return self.vector_formula.arrays if self.vector_formula else {}

    @property
    def smooth(self) -> bool:
        """Whether it is known to have no constraint and no kinks."""
        kinked = not self.symbolic or any(hazard.kind == "kink" for hazard in self.symbolic.hazards)
        return not (kinked or self.constraint.binds)

    @cached_property
    def values(self) -> Floats:
        return np.array(list(self.params.values()), dtype=float)

    @cached_property
    def constraint(self) -> Constraint:
        if self.sets or self.prox:
            from .sets import constraint_of

            return constraint_of(self)
        if not self.bounds:
            return Constraint(self.size)
        return Bounds(np.array([self.bounds.get(name, (-np.inf, np.inf)) for name in self.variables]).T)

    @property
    def guess(self) -> Floats:
        """Where to look for a stationary point when no start is given."""
        given = self.defaults.start if self.defaults.guess is None else self.defaults.guess
        return np.zeros(self.size) if given is None else self.point(given)

    def field(self, z: Any) -> Floats:
        """F at a point."""
        return self.raw_field(self.point(z, "The point"), self.values)

    def point(self, z: Any, what: str = "The start") -> Floats:
        """`z` as a checked vector, the minimiser's variables first. In a game of vectors, one value serves for all."""
        try:
            vector = np.concatenate(
                [np.ravel(np.asarray(part, dtype=float)) for part in ([z] if hasattr(z, "shape") else z)]
            )
        except (TypeError, ValueError):
            raise InputError(f"{what} must be a list of numbers, one for each variable.") from None
        if vector.size == 1 and self.vector_formula:
            vector = vector.repeat(self.size)
            vector = self.constraint.project(vector) if self.sets and np.isfinite(vector[0]) else vector
        if vector.size != self.size:
            names = ", ".join(self.variables[:8]) + ("…" if self.size > 8 else "")
            raise InputError(f"{what} has {vector.size} values, but the game has {self.size} variables ({names}).")
        if not np.isfinite(vector).all():
            raise InputError(f"{what} must be finite.")
        return vector

    def singularities(
        self, z: Floats, values: Floats, radius: Floats | float = 0.0, flat: Bools | bool = False
    ) -> list[Reason | None]:
        """For each row of z, why the game is not smooth or not finite there; with `flat`, also why it underflows."""
        if self.symbolic:
            found = from_trees(self.symbolic, z, values, radius + _ROUNDING * np.abs(z) + _LEAST_RADIUS, flat)
        else:
            found = from_differences(self.raw_field, z, values)
        for row in np.flatnonzero(~np.isfinite(self.raw_field(z, values)).all(axis=1)):
            found[row] = found[row] or Reason("gradient-not-finite")
        return found

    def singularity(self, z: Floats, values: Floats, radius: Floats | float = 0.0, flat: bool = False) -> Reason | None:
        return self.singularities(z[None], values, radius, flat)[0]

    def __repr__(self) -> str:
        return f"Game({self.text[:200]!r}, params={dict(self.params)})"
