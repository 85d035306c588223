"""Points, their stability and their bifurcations: exactly for planar polynomials, otherwise by multistart."""

from collections.abc import Callable
from fractions import Fraction
from itertools import combinations, product

import flint
import numpy as np

from .case import Case
from .model import COEFFICIENT, Model

SAME = 1e-7  # of the box
Equations = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _rational(text: str) -> flint.fmpq:
    return flint.fmpq(*Fraction(text).as_integer_ratio())


def _real_roots(polynomial: flint.fmpq_mpoly, axis: int) -> list[flint.arb]:
    terms = {powers[axis]: value for powers, value in polynomial.terms()}
    dense = flint.fmpq_poly([terms.get(k, 0) for k in range(max(terms) + 1)])
    return [root.real for root, _ in dense.numer().complex_roots() if root.imag == 0]


def exact_points(case: Case) -> np.ndarray | None:
    """Every real zero of a planar polynomial field, by resultants and root isolation; None if they aren't isolated."""
    x, y = flint.fmpq_mpoly_ctx.get(("x", "y"), "lex").gens()
    text = COEFFICIENT.sub(r"q('\1')", case.formula).replace("^", "**")
    parts = [eval(part, {"x": x, "y": y, "a": _rational(str(case.a)), "q": _rational}) for part in text.split(";")]
    f, g = parts if case.is_field else (parts[0].derivative("x"), parts[0].derivative("y"))
    in_x, in_y = f.resultant(g, "y"), f.resultant(g, "x")
    if in_x == 0 or in_y == 0:
        return None

    def vanishes(part: flint.fmpq_mpoly, u: flint.arb, v: flint.arb) -> bool:
        return sum((value * u ** int(i) * v ** int(j) for (i, j), value in part.terms()), flint.arb(0)).contains(0)

    with flint.ctx.workprec(300):
        pairs = product(_real_roots(in_x, 0), _real_roots(in_y, 1))
        zeros = [(float(u), float(v)) for u, v in pairs if vanishes(f, u, v) and vanishes(g, u, v)]
    return np.reshape(zeros, (-1, 2))


@np.errstate(all="ignore")
def newton(equations: Equations, u: np.ndarray, width: np.ndarray, rounds: int = 50) -> np.ndarray:
    """The rows at which Newton's method, with its steps capped, comes to rest."""
    done = [u[:0]]
    for _ in range(rounds):
        values, matrices = equations(u)
        sound = np.isfinite(values).all(axis=1) & (np.abs(np.linalg.det(matrices)) > 0)
        moves = np.linalg.solve(matrices[sound], values[sound, :, None])[..., 0]
        lengths = np.abs(moves / width).max(axis=1)
        u = u[sound] - moves * np.minimum(1, 0.1 / lengths)[:, None]
        done.append(u[lengths < 1e-10])
        u = u[lengths >= 1e-10]
    return np.vstack(done)


def distinct(u: np.ndarray, width: np.ndarray) -> np.ndarray:
    kept = []
    while len(u):
        kept.append(u[0])
        u = u[(np.abs(u - u[0]) > SAME * width).any(axis=1)]
    return np.reshape(kept, (-1, len(width)))


def solutions(model: Model, starts: np.ndarray) -> np.ndarray:
    """Those reached from these starts on each face of the bounds, where F must push against the bound."""
    case, found = model.case, []
    sides = [[np.nan, *filter(np.isfinite, pair)] for pair in case.limits.T]
    for face in map(np.array, product(*sides)):
        free = np.isnan(face)

        def equations(z: np.ndarray, free: np.ndarray = free) -> tuple[np.ndarray, np.ndarray]:
            field, jacobian = model.derivatives(z)
            return np.where(free, field, 0), np.where(free & free[:, None], jacobian, np.eye(model.n))

        z = newton(equations, np.where(free, starts, face)[:: 1 if free.all() else 1 + len(starts) // 256], case.width)
        field = model.derivatives(z)[0]
        pushed = np.where(face == case.limits[0], field > 0, field < 0)
        found.append(z[np.where(free, (case.limits[0] < z) & (z < case.limits[1]), pushed).all(axis=1)])
    return distinct(np.vstack(found), case.width)


def growth(model: Model, rest: np.ndarray) -> tuple[float, float]:
    """The leading growth in one step at a solution's row, and its error, from differences of the step itself."""
    case, n = model.case, model.n
    if model.method == "flow":
        rates = -np.linalg.eigvals(model.derivatives(rest[:, :n], rest[:, 3 * n + 1])[1][0])
        return rates.real.max(), 1e-9 * np.abs(rates).max()
    size = 2 * n if model.method in ("ogda", "momentum") else n
    radii = []
    for share in (1e-6, 3e-6):
        gaps = share * np.resize(case.width, size)
        moves = np.eye(size, rest.shape[1]) * gaps[:, None]
        change = model.iterate(rest + moves, 1).rows - model.iterate(rest - moves, 1).rows
        matrix = change[:, :size] / (2 * gaps[:, None])
        if not np.isfinite(matrix).all():
            return 0.0, np.inf
        radii.append(np.abs(np.linalg.eigvals(matrix)).max())
    rounding = 10 * (np.spacing(np.abs(rest[0, :n])) / (1e-6 * case.width)).max()
    return radii[0] - 1, rounding + 1e-8 * radii[0] + 10 * abs(radii[0] - radii[1])


def _test(model: Model, kind: str, jacobian: np.ndarray) -> np.ndarray:
    """A function of J that changes sign at this kind of bifurcation of the flow, or of GDA's map."""
    identity, step = np.eye(model.n), model.case.step
    if kind == "fold":
        return np.linalg.det(jacobian)
    if kind == "flip":
        return np.linalg.det(2 * identity - step * jacobian)
    values = np.linalg.eigvals(np.nan_to_num(jacobian, posinf=0, neginf=0)).T
    curvature = 0 if model.method == "flow" else step
    return np.prod([u + v - curvature * u * v for u, v in combinations(values, 2)], axis=0).real


def _rotates(model: Model, u: np.ndarray) -> bool:
    """Whether the pair that makes the test vanish is complex: a real pair is no bifurcation."""
    values = np.linalg.eigvals(model.derivatives(u[None, :-1], u[-1])[1][0])
    curvature = 0 if model.method == "flow" else model.case.step
    critical = np.abs(2 * values.real - curvature * np.abs(values) ** 2) < 1e-6 * np.abs(values)
    return bool((critical & (values.imag > 0)).any())


def bifurcations(model: Model, kind: str, starts: np.ndarray) -> np.ndarray:
    """The rows (z, a) that Newton's method reaches on F = 0 and the test of this kind."""
    width = np.r_[model.case.width, np.ptp(model.case.span)]

    def values(u: np.ndarray) -> np.ndarray:
        field, jacobian = model.derivatives(u[:, :-1], u[:, -1])
        return np.column_stack([field, _test(model, kind, jacobian)])

    def equations(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        here = values(u)
        return here, np.stack([(values(u + move) - here) / move.sum() for move in np.diag(1e-8 * width)], axis=2)

    found = distinct(newton(equations, starts, width, 25), width)
    return found[[kind != "rotation" or _rotates(model, u) for u in found]] if len(found) else found


def on_branches(model: Model, random: np.random.Generator, count: int) -> np.ndarray:
    """Rows (z, a) with F = 0, from starts all over the box and the parameter's range."""
    case, n = model.case, model.n

    def equations(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        field, jacobian = model.derivatives(u[:, :-1], u[:, -1])
        matrices = np.tile(np.eye(n + 1), (len(u), 1, 1))
        matrices[:, :n, :n] = jacobian
        return np.pad(field, [(0, 0), (0, 1)]), matrices

    low, high = np.column_stack([case.box, case.span])
    return newton(equations, random.uniform(low, high, (count, n + 1)), high - low, 30)
