"""Games on simplices and balls, and with prox terms. The oracle is a NumPy loop, and Nashpy for the equilibria."""

import shlex
from dataclasses import dataclass

import nashpy
import numpy as np
from scipy.special import softmax

import saddlescope as ss

from .checks import RIGHT, SAID, SILENT, UNDECIDED, UNSURE, WRONG, Grade

MIRROR = ("mwu", "omwu", "mirrorprox", "replicator")
METHODS = {
    "simplices": (*MIRROR, *MIRROR, "gda", "egm", "ogda"),
    "balls": ("gda", "egm", "ogda", "pdhg"),
    "prox": ("gda", "egm", "ogda", "pdhg"),
}
FAMILIES = tuple(METHODS)
VERBS = ("run", "run", "analyze", "analyze", "basins")
_WEIGHT = 0.3  # of the L1 term
_STEPS = 2**13  # in each of the oracle's three stretches
_SAME = 1e-6
_FAR = 1e12


@dataclass(frozen=True)
class SetCase:
    """x minimises x'Ay + p|x|²/2 + c·x, and y minimises x'By + q|y|²/2 + d·y."""

    family: str
    params: dict[str, np.ndarray | float]
    verb: str
    method: str
    step: float
    start: np.ndarray
    losses = "x'Ay + p*norm(x)^2/2 + c'x; x'By + q*norm(y)^2/2 + d'y"

    @property
    def variables(self) -> range:
        return range(len(self.start))

    @property
    def options(self) -> dict:
        return {"run": {"start": self.start.tolist()}, "analyze": {}, "basins": {"samples": 32}}[self.verb]

    @property
    def method_text(self) -> str:
        return f"{self.method}(step={self.step})"

    @property
    def game(self) -> ss.Game:
        game = ss.Game.from_losses(self.losses, self.params)
        if self.family == "prox":
            return game.with_prox({player: f"{_WEIGHT}*abs({player})" for player in "xy"})
        return game.with_sets("ball" if self.family == "balls" else "simplex")

    @property
    def command(self) -> str:
        words = ["saddlescope", self.verb, self.losses, "--as", "losses", "--method", self.method_text]
        for name, value in self.params.items():
            words += ["--set", f"{name}={np.asarray(value).tolist()}"]
        words += [word for player, name in self.game.sets.items() for word in ("--on", f"{player}={name}")]
        words += [word for player, term in self.game.prox.items() for word in ("--prox", f"{player}={term}")]
        for option, value in self.options.items():
            words += [f"--{option}", ",".join(map(str, np.atleast_1d(value)))]
        return shlex.join(words)


def draw(seed: int, number: int, families: list[str], verbs: list[str]) -> SetCase:
    random = np.random.default_rng([seed, number, 1])
    family = str(random.choice(families))
    m, n = random.integers(2, 5, size=2)
    a, b = random.normal(size=(2, m, n)).round(4)
    p, q = random.uniform(-0.3, 1, 2).round(3).tolist() if family != "simplices" else (0.0, 0.0)
    c, d = (random.normal(size=size).round(3) / 2 for size in (m, n))
    start = np.r_[random.dirichlet(np.ones(m)), random.dirichlet(np.ones(n))]
    return SetCase(
        family=family,
        params={"A": a, "B": -a + random.choice([0, 0.3, 3]) * b, "c": c, "d": d, "p": p, "q": q},
        verb=str(random.choice([verb for verb in VERBS if verb in verbs])),
        method=str(random.choice(METHODS[family])),
        step=float(random.choice([0.1, 0.2, 0.5])),
        start=start,
    )


class Loop:
    """The method, on rows of states: the logarithms of the weights for a mirror method, and otherwise z."""

    def __init__(self, case: SetCase) -> None:
        self.case, values = case, case.params
        self.m, n = values["A"].shape
        self.matrix = np.block([[values["p"] * np.eye(self.m), values["A"]], [values["B"].T, values["q"] * np.eye(n)]])
        self.offset = np.r_[values["c"], values["d"]]
        self.mirror = case.method in MIRROR

    def _each(self, f, u: np.ndarray) -> np.ndarray:
        return np.hstack([f(u[:, : self.m]), f(u[:, self.m :])])

    def point(self, u: np.ndarray) -> np.ndarray:
        return self._each(lambda v: softmax(v, axis=1), u) if self.mirror else u

    def field(self, u: np.ndarray) -> np.ndarray:
        return self.point(u) @ self.matrix.T + self.offset

    def nearest(self, u: np.ndarray, step: float) -> np.ndarray:
        if self.case.family == "prox":
            return u - u.clip(-step * _WEIGHT, step * _WEIGHT)
        if self.case.family == "balls":
            return self._each(lambda v: v / np.linalg.norm(v, axis=1, keepdims=True).clip(1), u)
        return self._each(_onto_simplex, u)

    def stretch(self, u: np.ndarray, before: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The next states, and the F that an optimistic method remembers after them."""
        s, method, path = self.case.step, self.case.method, np.empty((count, *u.shape))

        def moved(f: np.ndarray) -> np.ndarray:
            return u - s * f if self.mirror else self.nearest(u - s * f, s)

        for k in range(count):
            f = direction = self.field(u)
            if method in ("omwu", "ogda"):
                direction = 2 * f - before
            elif method in ("mirrorprox", "egm"):
                direction = self.field(moved(f))
            elif method == "pdhg":
                ahead = np.hstack([2 * moved(f)[:, : self.m] - u[:, : self.m], u[:, self.m :]])
                direction = np.hstack([f[:, : self.m], self.field(ahead)[:, self.m :]])
            elif method == "replicator":  # The classical Runge-Kutta step, over a quarter of s.
                second = self.field(moved(f / 8))
                third = self.field(moved(second / 8))
                direction = (f + 2 * second + 2 * third + self.field(moved(third / 4))) / 24
            path[k] = u = moved(direction).clip(-_FAR, _FAR)
            before = f
        return path, before

    def states(self, z: np.ndarray) -> np.ndarray:
        return np.log(z) if self.mirror else z


def _onto_simplex(v: np.ndarray) -> np.ndarray:
    falling = np.sort(v, axis=1)[:, ::-1]
    levels = (falling.cumsum(axis=1) - 1) / np.arange(1, v.shape[1] + 1)
    count = (falling > levels).sum(axis=1)
    return (v - levels[np.arange(len(v)), count - 1, None]).clip(0)


def _orbit(claim: dict, early: np.ndarray, late: np.ndarray) -> Grade:
    """Against two stretches of the oracle's points, the second much later."""
    fate, size = claim["fate"], float(np.linalg.norm(late.std(axis=0)))
    if fate == "undecided":
        return Grade(UNDECIDED, str(claim["reason"]))
    if (np.abs(late).max() > _FAR / 1e6) != (fate == "diverges"):
        growing = np.abs(late).max() > 1.5 * np.abs(early).max()
        return Grade(UNSURE if growing else WRONG, f"said {fate}; the oracle reaches {np.abs(late).max():.3g}")
    if fate in ("converges", "stalls") and claim["point"] is not None:
        before, after = (np.abs(part - claim["point"]).max() for part in (early, late))
        if after < _SAME or after < 0.9 * before:
            return Grade(RIGHT)
        return Grade(WRONG if after > before + _SAME else UNSURE, f"said {claim['point']}; the oracle ends {late[-1]}")
    if fate == "boundary":
        # A weight that dives and returns, or is still under when the stretch ends.
        alive = early.max(axis=0) > 0.05
        deeper = late[:, alive].min() <= min(early[:, alive].min(), 1e-6) or late.min() == 0
        return Grade(RIGHT if deeper else UNSURE, f"said boundary; the oracle's least weight is {late.min():.3g}")
    if fate in ("cycles", "chaotic"):
        if size < _SAME:
            return Grade(WRONG, f"said {fate}; the oracle stops at {late[-1]}")
        if claim["size"] is not None and abs(claim["size"] - size) > 0.1 * size:
            return Grade(UNSURE, f"said {fate} of size {claim['size']}; the oracle's is {size}")
    return Grade(RIGHT)


def _orbits(loop: Loop, claims: list[dict], starts: np.ndarray) -> Grade:
    u = loop.states(starts)
    early, before = loop.stretch(u, loop.field(u), _STEPS)
    late = loop.stretch(early[-1], before, 2 * _STEPS)[0][_STEPS:]
    grades = [
        _orbit(claim, loop.point(early[_STEPS // 2 :, i]), loop.point(late[:, i])) for i, claim in enumerate(claims)
    ]
    return max(grades, key=lambda grade: (RIGHT, UNSURE, UNDECIDED, WRONG).index(grade.name))


def _points(loop: Loop, answer: dict) -> Grade:
    case, values = loop.case, loop.case.params
    z = np.reshape([entry["point"] for entry in answer["points"]], (-1, len(case.start)))
    if (np.abs(loop.nearest(z - z @ loop.matrix.T - loop.offset, 1.0) - z) > 1e-9 * (1 + np.abs(z))).any():
        return Grade(WRONG, "a listed point is not a solution")
    if case.family == "simplices":
        payoffs = nashpy.Game(-values["A"] - values["c"][:, None], -values["B"] - values["d"])
        if len(list(payoffs.vertex_enumeration())) > len(z):
            return Grade(SILENT if "every-face-solved" in answer["note_codes"] else SAID, "Nashpy has more equilibria")
    if not len(z):
        return Grade(UNSURE, "no point is listed")
    u = loop.states(z + 1e-7 * (case.start - z))
    path = loop.stretch(u, loop.field(u), _STEPS)[0]
    grade = Grade(RIGHT)
    for i, entry in enumerate(answer["points"]):
        (judged,) = entry["methods"].values()
        distances = np.abs(loop.point(path[:, i]) - z[i]).max(axis=1)
        early, late = distances[: _STEPS // 8].max(), distances[-_STEPS // 8 :].max()
        seen = "unstable" if distances.max() > 1e-4 else "attracting" if late < early / 10 + 1e-14 else "neutral"
        if judged["verdict"] == "undecided":
            grade = Grade(UNDECIDED, str(judged["reason"]))
        elif seen != judged["verdict"]:
            slow = seen == "neutral" and abs(judged["rate"] or 0) * _STEPS * (case.step / 4) ** loop.mirror < 20
            grade = Grade(UNSURE if slow else WRONG, f"{z[i]} is called {judged['verdict']}, and looks {seen}")
            if not slow:
                break
    return grade


@np.errstate(all="ignore")
def grade(case: SetCase) -> Grade:
    try:
        result = getattr(ss, case.verb)(case.game, case.method_text, **case.options)
    except Exception as error:
        return Grade(WRONG, repr(error))
    loop, answer = Loop(case), result.to_dict()
    if case.verb == "analyze":
        return _points(loop, answer)
    if case.verb == "run":
        return _orbits(loop, list(answer["runs"].values()), case.start[None])
    (labels,) = result.labels.values()
    return _orbits(loop, [answer["attractors"][label] for label in labels], result.layout(np.arange(len(labels))))
