"""Every branch in a box, and each system's bifurcations on them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..reasons import Reason
from ..records import unlisted
from ..stability.search import find_points
from ..systems import Flow, Map, NoSuchParameter, System, ode_of, primary
from ..systems.linear import field_jacobian
from ..systems.ranges import Range
from .along import Along, Stretch, merged
from .branches import Branch, Family
from .events import Bifurcation, bifurcations

Systems = list[tuple[str, Map | Flow]]

FEW_VARIABLES = 10
"""Up to so many, a search for points or cycles is cheap enough to repeat at many values of a parameter."""
_SLICES = (0.0, 1.0, 0.509, 0.263, 0.757, 0.127, 0.383, 0.631, 0.881)  # Off the round values where points merge.
_QUICK = 1 / 64  # The effort of a search that only asks whether there is more than one point.
_MANY_POINTS = 8
_AT_AN_END = 1e-4  # Of the range, or of the box: steps that creep up to an obstacle get far closer than this.


@dataclass(frozen=True, kw_only=True)
class Track:
    """One branch under one system."""

    method: str
    model: Literal["map", "ode"]
    branch: int
    stable: list[Stretch]
    """The stretches of the parameter over which the point attracts."""
    values: Floats = unlisted()
    points: Floats = unlisted()
    growth: Floats = unlisted()
    """The leading rate per unit of time, of which a step takes s; 0 where it is within its error of zero."""


@dataclass(frozen=True, kw_only=True)
class Attraction:
    """Where some branch attracts one system."""

    method: str
    model: Literal["map", "ode"]
    stable: list[Stretch]
    edges: list[float] = unlisted()
    """The ends of those stretches, in a game with bounds, at which there is no bifurcation."""


def systems_for(game: Game, methods: dict[str, Method], order: int) -> tuple[Systems, list[Reason]]:
    """Each method and its ODE, with a note for each ODE that doesn't exist."""
    systems: Systems = []
    notes: list[Reason] = []
    for label, method in methods.items():
        systems.append((label, primary(game, method)))
        flow, obstacle = ode_of(game, method, order)
        if flow and not method.rule.continuous:
            systems.append((label, flow))
        if obstacle:
            notes.append(obstacle)
    return systems, notes


def having(systems: Systems, spans: list[Range], notes: list[Reason]) -> Systems:
    """The systems that have what is varied. One that lacks it is left out with a note, unless all do."""
    kept, errors = [], []
    for label, system in systems:
        try:
            for span in spans:
                span.index(system)
            kept.append((label, system))
        except NoSuchParameter as error:
            errors.append(error)
            notes.append(Reason("lacks-what-is-varied", method=label))
    if not kept:
        raise errors[0]
    return kept


def _tools(system: System, guess: Floats | None) -> tuple[type[Family], type[Along], Floats | None]:
    """Without matrices a box can't be searched, so the game's own guess stands in for a missing one."""
    if system.algebra.dense:
        return Family, Along, guess
    from .matrix_free import KrylovAlong, KrylovFamily  # SciPy takes long to load, so small games go without.

    return KrylovFamily, KrylovAlong, system.game.guess if guess is None else guess


class Survey:
    """The branches in a box, or the one through a guess, and each system's bifurcations on them."""

    def __init__(
        self, systems: Systems, span: Range, box: Floats, guess: Floats | None, slices: Sequence[float] | None = None
    ) -> None:
        """Branches are looked for at these `slices` of the range's coordinate."""
        first = systems[0][1]
        family, self._along, self._guess = _tools(first, guess)
        self.family = family(first, span, box, confined=self._guess is None)
        self.events: list[Bifurcation] = []
        self.tracks: list[Track] = []
        self.notes: list[Reason] = []
        self._systems = systems
        self._branches: list[Branch] = []
        self._effort = _QUICK
        self._follow(self._seeds(self._slices() if slices is None else slices))
        if not self._branches:
            self.notes.append(Reason("nothing-to-follow"))
        labels = [label for label, _ in systems]
        self.events.sort(key=lambda event: (labels.index(event.method), event.value))

    @property
    def attractions(self) -> list[Attraction]:
        span = self.family.span
        stretches = defaultdict[tuple[str, Literal["map", "ode"]], list[Stretch]](list)
        for track in self.tracks:
            stretches[track.method, track.model] += track.stable
        found = []
        for (method, model), own in stretches.items():
            stable = merged(own, span)
            known = [0, 1, *(span.place(e.value) for e in self.events if (e.method, e.model) == (method, model))]
            ends = np.ravel(stable).tolist() if self.family.system.constraint.binds else []
            edges = [end for end in ends if np.abs(span.place(end) - np.array(known)).min() > _AT_AN_END]
            found.append(Attraction(method=method, model=model, stable=stable, edges=edges))
        return found

    def _slices(self) -> Sequence[float]:
        family = self.family
        if family.index is None:
            return (0.5,)
        places = _SLICES if family.system.n <= FEW_VARIABLES else _SLICES[:3]
        slices = family.span.covering(places, gap=0.54 / len(places))
        # A guess is for the parameter's own value if that is in the range, and otherwise for the low end.
        own = float(family.span.place(family.system.p[family.index]))
        return (own, *slices) if self._guess is not None and 0 <= own <= 1 else slices

    def _seeds(self, slices: Sequence[float]) -> list[Floats]:
        seeds: list[Floats] = []
        for t in slices if self.family.index is not None else slices[:1]:
            seeds += [self.family.seed(z, t) for z in self._points(t)]
            if self._guess is not None and seeds:
                break
        return seeds

    def _points(self, t: float) -> list[Floats]:
        system = self.family.system_at(t)
        search = find_points(system, self.family.box, self._guess, self._effort)
        points = search.points
        regular = [point.z for point in points if not (point.degenerate or point.obstacle)]
        # In a game with several, some are hard for Newton's method to find.
        if len(regular) > 1 and self._effort < 1 and not search.complete:
            self._effort = 1
            return self._points(t)
        if len(regular) < len(points) and t not in (0, 1):
            self.notes.append(Reason("degenerate-not-followed"))
        if len(regular) > _MANY_POINTS:
            self.notes.append(Reason("branches-from-starts"))
            # If not all are followed, those that may attract matter most.
            jacobian = field_jacobian(system.game)
            regular.sort(key=lambda z: (np.linalg.eigvals(jacobian(z, system.values)).real < 0).sum())
        return regular

    def _follow(self, seeds: list[Floats]) -> None:
        waiting = deque(seeds)
        most = max(8, 200 // self.family.system.n)
        while waiting:
            seed = waiting.popleft()
            if any(branch.holds(seed) for branch in self._branches):
                continue
            if len(self._branches) >= most:
                self.notes.append(Reason("too-many-branches", count=most))
                break
            if branch := self.family.branch(seed):
                waiting += self._side_branches(self._examine(branch))
                self._branches.append(branch)
                self.notes += self._ends(branch)

    def _examine(self, branch: Branch) -> list[Bifurcation]:
        """Record each system's track and events on a branch."""
        found = []
        for label, system in self._systems:
            along = self._along(label, system, branch)
            events, notes = bifurcations(along)
            found += [event for event in events if self.family.inside(event.u) or not self.family.confined]
            self.notes += notes
            self.tracks.append(_track(along, len(self._branches)))
            if not self.tracks[-1].growth.any():
                self.notes.append(Reason("neutral-all-along", method=label, model=system.model))
        for event in found:
            self._record(event)
        return found

    def _side_branches(self, events: list[Bifurcation]) -> Iterator[Floats]:
        family = self.family
        switched: list[Floats] = []
        for event in events:
            if event.type == "branch-point" and family.switches and not any(np.allclose(event.u, u) for u in switched):
                switched.append(event.u)
                yield from (u for u in family.switch_branches(event.u) if 0 <= u[-1] <= 1 and family.inside(u))

    def _ends(self, branch: Branch) -> Iterator[Reason]:
        """A note for each end that is inside the range."""
        family, span = self.family, self.family.span
        for u in (branch.nodes[0].u, branch.nodes[-1].u):
            if branch.closed or not _AT_AN_END < u[-1] < 1 - _AT_AN_END:
                continue
            value = 0.0 if abs(u[-1] - span.place(0)) < _AT_AN_END / 100 else float(span.value(u[-1]))
            touching = family.constraint.clearance(family.lifted(u)) < _AT_AN_END * family.scale
            if touching.any():
                variable = family.game.variables[int(touching.argmax())]
                yield Reason("meets-bound", variable=variable, name=span.name, value=value)
            elif family.confined and not family.inside(u):
                yield Reason("branch-leaves-box", name=span.name, value=value)
            else:
                yield Reason("branch-stuck", name=span.name, value=value)

    def _record(self, event: Bifurcation) -> None:
        """Branches that meet report the same event; the fullest and sharpest account of it is kept."""

        def merit(account: Bifurcation) -> tuple[int, bool, float]:
            residual = self.family.at(account.u[-1]).f(self.family.lifted(account.u))
            return account.multiplicity, account.type == "branch-point", -np.abs(residual).max()

        twins = [other for other in self.events if _same_event(event, other)]
        self.events = [other for other in self.events if not any(other is twin for twin in twins)]
        self.events.append(max(*twins, event, key=merit) if twins else event)


def _track(along: Along, number: int) -> Track:
    system = along.system
    samples = along.samples(along.scan.places)
    time = system.changed(along.index, samples.values).step if system.discrete else 1.0
    return Track(
        method=along.label,
        model=system.model,
        branch=number,
        stable=along.stable(),
        values=samples.values,
        points=samples.z,
        growth=along.growth() / time,
    )


def _same_event(a: Bifurcation, b: Bifurcation) -> bool:
    if (a.method, a.model) != (b.method, b.model):
        return False
    gaps, types = np.abs(a.u - b.u), {a.type, b.type}
    if not types <= {"fold", "branch-point"}:
        return bool(len(types) == 1 and gaps.max() < 10 * Family.tolerance)
    # On the side branch of a pitchfork a rate only touches zero, so it is located to half the digits.
    return bool(gaps.max() < 1e-6 or ("branch-point" in types and gaps.max() < 1e-4 and gaps[-1] < 1e-7))
