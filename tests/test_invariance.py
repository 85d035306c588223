"""Changes of scale and of coordinates change no answer."""

import numpy as np
import pytest
from oracles import RandomGame, build, only
from pytest import approx

import saddlescope as ss


def transformed(g, scale, shift, seed):
    random = np.random.default_rng(seed)
    first, second = (np.linalg.qr(random.normal(size=(k, k))).Q for k in (g.n, g.size - g.n))
    centre = shift * random.uniform(0.5, 1, g.size)

    def objective(x, y):
        return scale * g.objective(first @ (x - centre[: g.n]), second @ (y - centre[g.n :]))

    start = centre + np.r_[first.T @ np.full(g.n, 0.3), second.T @ np.full(g.size - g.n, -0.2)]
    return ss.Game.from_function(objective, centre[: g.n], centre[g.n :]), centre, start


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "name"), list(enumerate(["gda", "agda", "egm", "ogda", "momentum", "ppm", "cgd", "flow"]))
)
def test_scaling_shifting_and_rotating(seed, name):
    g, answers = RandomGame(seed, 1 + seed % 2, 2, curvature=0.3, shift=0.2), []
    for scale, shift in ((1, 0), (1e-8, 0), (1e8, 0), (1, 1e5), (1e8, 30)):
        (game, centre, start), method = transformed(g, scale, shift, seed + len(answers)), build(name, 0.1 / scale)
        (point,) = ss.analyze(game, method, start=centre, advice=False).points
        found, run = only(point.methods), only(ss.run(game, method, start=start).runs)
        words = point.kind, found.verdict, found.ode_verdict, found.condition, run.fate, run.attracting
        steps = np.ravel(found.stable_steps or []) * scale
        answers.append((words, (found.ode_rate / scale, found.condition_margin / scale, run.size or 0, *steps)))
    assert answers[1:] == [(answers[0][0], approx(answers[0][1], rel=1e-5))] * 4


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_thresholds_cycles_and_basins_at_extreme_scales(scale):
    text = f"{scale}(-(x^2-1)(x^2-9) + alpha x y + (y^2-1)(y^2-9))"
    game, method = ss.Game.from_formula(text, {"alpha": 125}), ss.methods.GDA(0.002 / scale)
    events = ss.bifurcate(game, method, vary={"alpha": (100, 200)}).bifurcations
    assert [(e.value, e.lyapunov) for e in events] == [approx((140, 0.01152)), approx((142.8285685709, 0.0436241103))]
    assert [c.radius[0] for c in ss.cycles(game, method, box=(-3, 3), model="map").cycles] == [
        approx(1.169835, abs=1e-6)
    ]
    assert ss.basins(game, method, box=(-2, 2)).attractors[0].fraction == approx(0.2702, abs=5e-4)


@pytest.mark.slow
@pytest.mark.parametrize("speed", [1e-7, 1e7])
def test_very_slow_and_very_fast_rotation(speed):
    game = ss.Game.from_formula(f"(x^2 - y^2)/2 + {speed} x y")
    found = only(ss.analyze(game, ss.methods.GDA(0.1)).points[0].methods)
    assert found.stable_steps == [approx((0, 2 / (1 + speed**2)), rel=1e-6, abs=0)]


@pytest.mark.slow
def test_a_nearly_singular_hessian_is_never_called_the_wrong_thing():
    for size in 10.0 ** -np.arange(6, 22, 3):
        for sign, truth in ((1, "attracting"), (-1, "unstable")):
            game = ss.Game.from_formula(f"(x1 + x2)^2 + ({sign * size})(x1 - x2)^2 - y^2")
            found = ss.analyze(game, ss.methods.GDA(0.1), advice=False).points[0]
            assert found.methods["gda"].verdict == truth or (found.kind == "degenerate" and size < 1e-11)
