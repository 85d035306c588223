"""Games and methods written out by hand in NumPy, independently of the product."""

import numpy as np
import scipy.optimize

import saddlescope as ss


class RandomGame:
    """xᵀAx/2 + xᵀBy − yᵀCy/2, plus a cubic and a quartic term in each variable."""

    def __init__(self, seed, n=2, m=3, curvature=0.6, nonlinear=0.3, shift=0.0):
        random = np.random.default_rng(seed)
        self.n, self.size = n, n + m
        a, c = random.normal(size=(n, n)), random.normal(size=(m, m))
        self.A = curvature * (a + a.T) / 2 + shift * np.eye(n)
        self.C = curvature * (c + c.T) / 2 + shift * np.eye(m)
        self.B = random.normal(size=(n, m))
        self.cubic, self.quartic = nonlinear * random.normal(size=n + m), nonlinear * random.uniform(1, 2, n + m)
        self.J = np.block([[self.A, self.B], [-self.B.T, self.C]])

    def objective(self, x, y, rho=0.0):
        def own(v, part):
            return (self.cubic[part] * v**3 / 3 + self.quartic[part] * v**4 / 4 + rho * v**2 / 2).sum()

        quadratic = x @ self.A @ x / 2 + x @ self.B @ y - y @ self.C @ y / 2
        return quadratic + own(x, slice(self.n)) - own(y, slice(self.n, None))

    def game(self, **params):
        return ss.Game.from_function(self.objective, np.zeros(self.n), np.zeros(self.size - self.n), params)

    def field(self, z):
        return self.J @ z + self.cubic * z**2 + self.quartic * z**3

    def jacobian(self, z):
        return self.J + np.diag(2 * self.cubic * z + 3 * self.quartic * z**2)


def iterate(name, game, z, s, steps, ratio=1.0, **o):
    """The iterates of a method, the start included."""
    F, n, path = game.field, game.n, [np.array(z, dtype=float)]
    S = s * np.where(np.arange(game.size) < n, 1.0, ratio)
    m, v = np.zeros(game.size), np.zeros(game.size)
    for t in range(1, steps + 1):
        z, before = path[-1], path[max(t - 2, 0)]
        f, J = F(z), game.jacobian(z)
        if name in ("gda", "momentum", "agda"):
            push = o.get("beta", 0) * (z - before)
            new = z - S * f + push
            if name == "agda" or o.get("alternating"):
                new[n:] = (z - S * F(np.r_[new[:n], z[n:]]) + push)[n:]
        elif name in ("egm", "egplus"):
            new = z - o.get("damping", 1) * S * F(z - S * f)
        elif name == "ogda":
            new = z - 2 * S * f + S * F(before)
        elif name == "ppm":
            new = scipy.optimize.root(lambda w, z=z: w - z + S * F(w), z, tol=1e-14).x
        elif name == "adam":
            m, v = o["beta1"] * m + (1 - o["beta1"]) * f, o["beta2"] * v + (1 - o["beta2"]) * f**2
            new = z - S * m / (1 - o["beta1"] ** t) / (np.sqrt(v / (1 - o["beta2"] ** t)) + 1e-8)
        elif name == "rmsprop":
            v = o["alpha"] * v + (1 - o["alpha"]) * f**2
            new = z - S * f / (np.sqrt(v) + 1e-8)
        elif name == "consensus":
            new = z - S * (f + o["gamma"] * J.T @ f)
        elif name == "sga":
            new = z - S * (f + o["weight"] * (J.T - J) @ f / 2)
        elif name == "hamiltonian":
            new = z - S * (J.T @ f)
        elif name == "cgd":
            off = J.copy()
            off[:n, :n] = off[n:, n:] = 0
            new = z - S * np.linalg.solve(np.eye(game.size) + s * off, f)
        elif name == "ridge":
            new = z - S * f
            new[n:] += S[n:] * np.linalg.solve(-J[n:, n:], -J[n:, :n] @ f[:n])
        elif name == "lookahead":
            new = z + o["weight"] * (iterate(o["inner"].name, game, z, s, o["k"], ratio)[-1] - z)
        path.append(new)
    return np.array(path)


CASES = [
    ("gda", {}),
    ("agda", {}),
    ("egm", {}),
    ("ogda", {}),
    ("ppm", {}),
    ("egplus", {"damping": 0.3}),
    ("momentum", {"beta": 0.4}),
    ("momentum", {"beta": -0.3, "alternating": True}),
    ("adam", {"beta1": 0.5, "beta2": 0.99}),
    ("rmsprop", {"alpha": 0.9}),
    ("consensus", {"gamma": 0.7}),
    ("sga", {"weight": 0.6}),
    ("cgd", {}),
    ("hamiltonian", {}),
    ("ridge", {}),
    ("lookahead", {"k": 3, "weight": 0.4, "inner": ss.methods.EGM}),
    ("lookahead", {"k": 2, "weight": 0.4, "inner": ss.methods.PPM}),
]


def build(name, step, ratio=1.0, **options):
    return ss.methods.BUILT_IN[name](step, ratio, **options)


def only(mapping):
    (value,) = mapping.values()
    return value
