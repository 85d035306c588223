"""The smallest changes that make a point attract, each confirmed by a run."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..bifurcations.branches import Branch, Family
from ..bifurcations.events import Along
from ..games.game import Game
from ..methods import BUILT_IN
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..stability.local import Interval, Local
from ..stability.stationary import Stationary
from ..systems import Flow, Map, primary, shared
from ..systems.linear import field_jacobian
from ..systems.orbits import Stepper
from ..systems.ranges import Range

_PENALTY = "L2 penalty"  # no formula can have a parameter of this name


@dataclass(frozen=True)
class Remedy:
    change: Literal["step", "ratio", "regularisation"]
    threshold: float
    """The nearest value at which the point turns attracting."""
    value: float
    """A round value just beyond it, with which the run converged."""
    rate: float
    point: Floats
    """Regularisation adds value·z to F, which moves the point to here."""


def confirmed(local: Local) -> bool:
    """Whether a run from near the point closes in on it."""
    system = local.system
    assert isinstance(system, Map | Flow)
    if local.spectrum.verdict != "attracting" or local.judgement[0] != "attracting":  # The first is cheaper.
        return False
    z, direction = local.point.z, np.random.default_rng(0).normal(size=system.n)
    for size in (1e-3, 1e-7):
        start = np.clip(z + (size + 1e-9 * np.abs(z)) * direction, *system.game.limits)
        distance, w = np.abs(start - z).max(), system.start(start)
        stepper = Stepper(system, w, operations=4e8)
        ticks = int(np.clip(3 / (-local.spectrum.rate * stepper.tick), 16, stepper.budget / 2))
        for _ in range(10):
            path = stepper(w, 16, -(-ticks // 16))
            w, reach = path[-1], np.abs(path[-4:, : system.n] - z).max()
            if reach <= distance / 20:
                return True
            if stepper.left <= 0 or not reach < 1e6 * distance:
                break
    return False


def _just_inside(edge: float, far: float) -> float:
    """A short number about a tenth of the way beyond `edge`, towards the interval's `far` end."""
    room = min(0.2 * edge, abs(far - edge))
    target = edge + np.sign(far - edge) * room / 2
    return next(v for v in (float(f"{target:.{d}e}") for d in range(17)) if abs(v - target) <= room / 4)


def _nearest(local: Local, change: Literal["step", "ratio"], intervals: list[Interval]) -> Remedy | None:
    index = local.system.step_index + (change == "ratio")
    edges = [pair for low, high in intervals for pair in ((low, high), (high, low)) if 0 < pair[0] < np.inf]
    for edge, far in sorted(edges, key=lambda pair: abs(np.log(pair[0] / local.system.p[index]))):
        value = _just_inside(edge, far)
        changed = Local(local.system.changed(index, value), local.point)
        if confirmed(changed):
            return Remedy(change, edge, value, changed.spectrum.rate, local.point.z)
    return None


def regularised(game: Game) -> Game:
    """The game with ρz added to F, as by (ρ/2)(‖x‖² − ‖y‖²), and ρ as its last parameter."""

    def build() -> Game:
        count = len(game.params)
        field = game.engine.compile(
            lambda z, p: game.raw_field.trace(z, p[:count]) + p[count] * z, game.size, count + 1
        )
        return replace(game, raw_field=field, symbolic=None)

    return replace(shared(game, _PENALTY, build), params={**game.params, _PENALTY: 0.0})


def penalty_branch(game: Game, point: Stationary, box: Floats) -> Branch | None:
    """The point as the penalty grows from zero, until it folds away or the penalty swamps the game."""
    size = np.linalg.norm(field_jacobian(game)(point.z, game.values), 2)
    if point.degenerate or not 0 < size < np.inf:
        return None
    family = Family(regularised(game), Range(_PENALTY, 0.0, 4 * size), len(game.params), box)
    branch = family.branch(family.seed(point.z, 0.0), confined=False, forward=True)
    if branch is None:
        return None
    onward = np.cumprod([node.tangent[-1] > 0 for node in branch.nodes]).sum()
    return Branch(family, branch.nodes[: onward + 1])


def _penalty(method: Method, branch: Branch) -> Remedy | None:
    family = branch.family
    along = Along(method.name, primary(family.game, method), len(family.game.params) - 1, branch, leading=True)
    stable = along.stable()
    if not stable:
        return None
    edge, far = stable[0]
    if edge < 1e-12 * far or along.scan.spectrum.signs[0, 0] == 0:  # neutral as it is, so any penalty will do
        edge = 0.0
    value = _just_inside(edge, far) if edge else float(f"{far / 100:.0e}")
    values, points, _ = along.curve()
    rising = np.cumprod(np.r_[True, np.diff(values) > 0]).astype(bool)
    if value > values[rising][-1]:
        return None
    guess = np.array([np.interp(value, values[rising], column) for column in points[rising].T])
    point = family.at(family.span.place(value)).near(guess)
    changed = point and Local(along.system.changed(along.index, value), point)
    if changed and confirmed(changed):
        return Remedy("regularisation", edge, value, changed.spectrum.rate, changed.point.z)
    return None


def remedies(local: Local, branch: Branch | None) -> list[Remedy]:
    system, found = local.system, []
    if system.model == "map":
        found.append(_nearest(local, "step", local.steps.intervals))
    if system.game.n_min < system.n:
        ratio = system.method.ratio
        found.append(_nearest(local, "ratio", local.scan(system.step_index + 1, (ratio / 10, ratio * 30)).intervals))
    if branch:
        found.append(_penalty(system.method, branch))
    return [remedy for remedy in found if remedy]


def alternatives(game: Game, point: Stationary, step: float, ratio: float) -> list[str]:
    """The built-in methods, with their default options, that the point attracts at this step and ratio."""
    methods = [rule(step, ratio) for rule in BUILT_IN.values() if not (rule.continuous or rule.assumes)]
    return [str(method) for method in methods if confirmed(Local(Map(game, method), point))]
