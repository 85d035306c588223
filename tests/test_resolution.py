import numpy as np
import pytest
import sympy
from oracles import CASES, RandomGame, build, iterate, only
from scipy.integrate import solve_ivp

import saddlescope as ss

Z = np.array([0.5, -0.4, 0.3])
GAME = RandomGame(4, 1, 2, shift=1.0)


def test_closed_forms():
    f, J, s = GAME.field(Z), GAME.jacobian(Z), 0.1
    flipped = J.copy()
    flipped[1:, :1] *= -1
    for name, H in {"gda": J, "egm": -J, "agda": flipped}.items():
        assert ss.ode(GAME.game(), build(name, s))(Z) == pytest.approx(-f - s / 2 * H @ f, rel=1e-13)
    T = (2 * GAME.cubic + 6 * GAME.quartic * Z) * f**2
    for name, k in {"gda": -1 / 3, "ppm": -1 / 3, "egm": 2 / 3}.items():
        first, second = (ss.ode(GAME.game(), build(name, 1.0), order=order)(Z) for order in (1, 2))
        assert second - first == pytest.approx(k * J @ J @ f - T / 12, rel=1e-12)


def flow(ode, z, s, steps=1):
    return solve_ivp(lambda _, w: ode(w, s), (0, s * steps), z, "DOP853", rtol=1e-13, atol=1e-16).y[:, -1]


MEMORYLESS = [case for case in CASES if case[0] not in ("ogda", "momentum", "adam", "rmsprop")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "order"),
    [(*case, order) for case in MEMORYLESS for order in range(4)] + [("egm", {}, 4), ("egm", {}, 5), ("agda", {}, 5)],
)
def test_the_one_step_error_has_slope_order_plus_two(name, options, order):
    ode = ss.ode(GAME.game(), build(name, None, 1.5, **options), order=order)
    steps = np.array([0.002, 0.004]) * (1, 1, 1, 1.5, 3, 4)[order] / (8 if name == "ridge" else 1)
    errors = [np.linalg.norm(flow(ode, Z, s) - iterate(name, GAME, Z, s, 1, 1.5, **options)[1]) for s in steps]
    assert np.log2(errors[1] / errors[0]) == pytest.approx(order + 2, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("order", range(4))
@pytest.mark.parametrize(("name", "options"), [case for case in CASES if case[0] in ("ogda", "momentum")])
def test_methods_with_memory_follow_their_ode_on_the_slow_manifold(name, options, order):
    ode, errors = ss.ode(GAME.game(), build(name, None, **options), order=order), []
    for s, settled in ((0.002, 80), (0.004, 40)):
        path = iterate(name, GAME, Z, s, settled + 1, **options)
        errors.append(np.linalg.norm(flow(ode, path[-2], s) - path[-1]))
    assert np.log2(errors[1] / errors[0]) == pytest.approx(order + 2, abs=0.15)


def test_memory_that_does_not_fade_has_no_ode():
    assert "slow manifold" in only(ss.ode(GAME.game(), ss.methods.Momentum(beta=-1.2)).odes).reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("quartic-super", [142.828569, 155.757239, 160.264300, 161.141805, 161.774923]),
        ("quartic-sub", [142.828569, 137.472781, 139.706000, 140.126235, 140.025150]),
    ],
)
def test_the_threshold_by_order(name, values):
    for order, value in enumerate(values, 1):
        result = ss.bifurcate(ss.Game.from_catalog(name), vary={"alpha": (100, 200)}, order=order)
        assert [e.value for e in result.bifurcations if e.model == "ode"] == [pytest.approx(value, abs=6e-7)]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["egm", "agda", "momentum(beta=0.3)", "cgd", "ridge"])
def test_sympy_reads_the_printed_ode(method):
    text = "lambda x y + s sqrt(2) x^2/3 - log(1 + exp(y - x)) + 0.1 sin(gamma x) - y^4/4 + pi x^1.5"
    params = {"lambda": 1.3, "s": 0.7, "gamma": 2.0}
    result = ss.ode(ss.Game.from_formula(text, params), method, order=0 if method == "ridge" else 2)
    values = {sympy.Symbol(name): v for name, v in {**params, "x": 0.4, "y": -0.3, "step": 0.1}.items()}
    printed = sympy.lambdify(list(values), sympy.sympify(result.to_dict()["rhs"]))(*values.values())
    assert printed == pytest.approx(result((0.4, -0.3), 0.1), rel=1e-11)


def test_general_forms():
    def form(method, order):
        return only(ss.ode(None, method, order=order).to_dict()["odes"])["text"]

    assert form("egm", 1) == ["dz/dt = -F + (s/2) ∇F F"]
    assert form("gda", 2) == ["dz/dt = -F - (s/2) ∇F F - (s²/3) ∇F ∇F F - (s²/12) ∇²F(F, F)"]
    # The modified equation of Euler's method has no ∇³F term at third order.
    assert form("gda", 3)[0].endswith("- (s³/4) ∇F ∇F ∇F F - (s³/12) ∇F ∇²F(F, F) - (s³/12) ∇²F(F, ∇F F)")
    assert form("agda", 1) == ["dx/dt = -Fx - (s/2) Jxx Fx - (s/2) Jxy Fy", "dy/dt = -Fy + (s/2) Jyx Fx - (s/2) Jyy Fy"]
    assert form("consensus", 1) is None
