"""Every branch in a box, and each system's bifurcations on them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import InputError
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..records import unlisted
from ..stability.search import find_points
from ..systems import Flow, Map, NoSuchParameter, ode_of, primary
from ..systems.linear import field_jacobian
from ..systems.ranges import Range
from .branches import Branch, Family
from .events import Along, Bifurcation

Systems = list[tuple[str, Map | Flow]]
_SLICES = (0.0, 1.0, 0.509, 0.263, 0.757, 0.127, 0.383, 0.631, 0.881)  # off the round values where points merge


@dataclass(frozen=True)
class Track:
    """One branch under one system."""

    method: str
    model: Literal["map", "ode"]
    branch: int
    stable: list[tuple[float, float]]
    """The stretches of the parameter over which the point attracts."""
    values: Floats = unlisted()
    points: Floats = unlisted()
    growth: Floats = unlisted()
    """The leading rate per unit of time, of which a step takes s; 0 where it is within its error of zero."""


def systems_for(game: Game, methods: dict[str, Method], order: int) -> tuple[Systems, list[str]]:
    """Each method and its ODE, with a note for each ODE that doesn't exist."""
    systems: Systems = []
    notes: list[str] = []
    for label, method in methods.items():
        systems.append((label, primary(game, method)))
        flow, obstacle = ode_of(game, method, order)
        if flow and not method.rule.continuous:
            systems.append((label, flow))
        notes += [obstacle] if obstacle else []
    return systems, notes


def having(systems: Systems, spans: list[Range], notes: list[str]) -> Systems:
    """The systems that have what is varied. One that lacks it is left out with a note, unless all do."""
    kept, errors = [], []
    for label, system in systems:
        try:
            for span in spans:
                span.index(system)
            kept.append((label, system))
        except NoSuchParameter as error:
            errors.append(error)
            notes.append(f"{label} is left out: it doesn't have what is varied.")
    if not kept:
        raise errors[0]
    return kept


class Survey:
    """The branches in a box, and each system's bifurcations on them."""

    def __init__(
        self, game: Game, systems: Systems, span: Range, box: Floats, guess: Floats | None, slices: int = len(_SLICES)
    ) -> None:
        """Branches are looked for at so many `slices` of the range."""
        index = span.index(systems[0][1])
        family, self._along = Family, Along
        if not systems[0][1].algebra.dense:
            from .matrix_free import KrylovAlong, KrylovFamily

            if game.bounds:
                raise InputError("With bounds, a point can be followed only in a game of up to 200 variables.")
            family, self._along, guess = KrylovFamily, KrylovAlong, game.guess if guess is None else guess
        self.family = family(systems[0][1], span, index if index < len(game.params) else None, box)
        self.events: list[Bifurcation] = []
        self.tracks: list[Track] = []
        self.notes: list[str] = []
        self._systems, self._confined = systems, guess is None
        branches: list[Branch] = []
        seeds = deque(self._seeds(guess, span.covering(_SLICES[:slices], 0.06) if index < len(game.params) else (0.5,)))
        while seeds:
            seed = seeds.popleft()
            if any(branch.holds(seed) for branch in branches):
                continue
            if len(branches) >= max(8, 200 // game.size):
                self.notes.append(f"Only {len(branches)} branches were followed. Narrow the box, or give a start.")
                break
            if branch := self.family.branch(seed, self._confined):
                seeds += self._examine(branch, len(branches))
                branches.append(branch)
                self.notes += self._ends(branch)
        if not branches:
            self.notes.append("No isolated, smooth stationary point was found to follow. Try another box or start.")
        self.events.sort(key=lambda e: ([label for label, _ in systems].index(e.method), e.value))

    def _seeds(self, guess: Floats | None, slices: tuple[float, ...]) -> list[Floats]:
        family, game, seeds = self.family, self.family.game, []
        if guess is not None and len(slices) > 1:
            # The guess is for the parameter's own value if that is in the range, and otherwise for the low end.
            own = float(family.span.place(game.values[family.span.index(self._systems[0][1])]))
            slices = (own, *slices) if 0 <= own <= 1 else slices
        for t in slices if game.size <= 10 else slices[:3]:
            seeds += [family.seed(z, t) for z in self._points(guess, t, 1 / 64 if len(slices) > 1 else 1 / 16)]
            if guess is not None and seeds:
                break
        return seeds

    def _points(self, guess: Floats | None, t: float, effort: float) -> list[Floats]:
        game, values = self.family.game, self.family.values(t)
        search = find_points(self.family.system_at(t), self.family.box, guess, effort)
        points = search.points
        regular = [point.z for point in points if not (point.degenerate or point.obstacle)]
        # Where there are several, some are hard for Newton's method to find.
        if len(regular) > 1 and effort < 1 and not search.complete:
            return self._points(guess, t, 1)
        if len(regular) < len(points) and t not in (0, 1):
            self.notes.append("Degenerate or non-smooth points can't be followed; analyze describes them.")
        if len(regular) > 8:
            self.notes.append("The branches come from many starts of Newton's method, which can miss some.")
            # If not all are followed, those that may attract matter most.
            regular.sort(key=lambda z: (np.linalg.eigvals(field_jacobian(game)(z, values)).real < 0).sum())
        return regular

    def _examine(self, branch: Branch, number: int) -> list[Floats]:
        """Record each system's events on a branch, and return seeds on the branches that split off it."""
        span, seeds, switched = self.family.span, [], list[Floats]()
        for label, system in self._systems:
            along = self._along(label, system, span.index(system), branch)
            events, notes = along.bifurcations()
            values, points, growth = along.curve()
            if system.model == "map":
                growth = growth / system.changed(along.index, values).step
            self.tracks.append(Track(label, system.model, number, along.stable(), values, points, growth))
            self.notes += notes
            if not growth.any():
                self.notes.append(f"{label} ({system.model}) is neutral all along a branch, so nothing crosses.")
            for event in events:
                if self._confined and not self.family.at(event.u[-1]).inside(event.point):
                    continue
                self._record(event)
                if (
                    event.type == "branch-point"
                    and self.family.batched
                    and not any(np.allclose(event.u, u) for u in switched)
                ):
                    switched.append(event.u)
                    seeds += branch.offshoots(event.u)
        return [s for s in seeds if 0 <= s[-1] <= 1 and self.family.at(s[-1]).inside(s[:-1] * self.family.scale)]

    def _ends(self, branch: Branch) -> Iterator[str]:
        family = self.family
        for u in () if branch.nodes[0] is branch.nodes[-1] else (branch.nodes[0].u, branch.nodes[-1].u):
            if 1e-4 < u[-1] < 1 - 1e-4:
                at_zero = abs(u[-1] - family.span.place(0)) < 1e-6
                where = f"near {family.span.name} = {0 if at_zero else family.span.value(u[-1]):.4g}"
                inside = family.at(u[-1]).inside(u[:-1] * family.scale) or not self._confined
                touching = (np.abs(u[:-1] * family.scale - family.game.constraint.hull) < 1e-4 * family.scale).any(
                    axis=0
                )
                if touching.any():
                    yield f"{family.game.variables[int(touching.argmax())]} meets its bound {where}."
                else:
                    yield ("A branch can't be followed further" if inside else "A branch leaves the box") + f" {where}."

    def _record(self, event: Bifurcation) -> None:
        """Branches that meet report the same event; the fullest and sharpest account of it is kept."""

        def merit(e: Bifurcation) -> tuple[int, bool, float]:
            return e.multiplicity, e.type == "branch-point", -np.abs(self.family.at(e.u[-1]).f(e.u[:-1] * scale)).max()

        scale, twins = self.family.scale, [other for other in self.events if _same_event(event, other)]
        self.events = [other for other in self.events if not any(other is twin for twin in twins)]
        self.events.append(max(*twins, event, key=merit) if twins else event)


def _same_event(a: Bifurcation, b: Bifurcation) -> bool:
    gaps, types = np.abs(a.u - b.u), {a.type, b.type}
    if (a.method, a.model) != (b.method, b.model):
        return False
    if not types <= {"fold", "branch-point"}:
        return bool(len(types) == 1 and gaps.max() < 1e-10)
    # On the side branch of a pitchfork a rate only touches zero, so it is located to half the digits.
    return bool(gaps.max() < 1e-6 or ("branch-point" in types and gaps.max() < 1e-4 and gaps[-1] < 1e-7))
