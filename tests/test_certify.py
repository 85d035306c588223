"""Each claim of `certify` is checked by a route that shares none of its code: NumPy, SciPy, fractions or mpmath."""

import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from oracles import CASES, RandomGame, build, iterate
from scipy.integrate import solve_ivp
from scipy.special import expit

import saddlescope as ss
from saddlescope.engines import clock
from saddlescope.expressions.tree import FUNCTIONS
from saddlescope.numerics.intervals import Interval, lowest, stretch
from saddlescope.proofs.field import ExactField, Smooth
from saddlescope.proofs.frames import Frame
from saddlescope.proofs.growth import Dynamics
from saddlescope.proofs.models import Model
from saddlescope.systems import Flow, Map

formula, GDA = ss.Game.from_formula, ss.methods.GDA
EXPLICIT = [
    (name, o) for name, o in CASES if name not in ("ppm", "adam", "rmsprop") and o.get("inner") != ss.methods.PPM
]
BRIEF = 0.01  # seconds: only the points and the contracting cores


@pytest.fixture(scope="module", autouse=True)
def counted_time():
    """Time is counted in interval arithmetic, so that a slow or busy machine proves just as much."""
    spent, build = [0.0], Interval.__init__

    def counting(self, *ends):
        build(self, *ends)
        spent[0] += 5e-6 + 4e-9 * self.low.size

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Interval, "__init__", counting)
        patch.setattr(clock, "monotonic", lambda: spent[0])
        yield


@pytest.fixture
def quiet():
    """As inside the verb, where overflow and NaN are findings."""
    with np.errstate(all="ignore"):
        yield


def starts(region, count=200):
    """Seeded starts in the ellipsoid, half of them on its very edge."""
    random = np.random.default_rng(0)
    rays = random.normal(size=(count, len(region.point)))
    rays *= np.sqrt(region.level / ((rays @ region.matrix) * rays).sum(axis=1))[:, None]
    rays[::2] *= random.random((count // 2, 1))
    return region.point + rays


def holds(region, z):
    return (z - region.point) @ region.matrix @ (z - region.point) <= region.level


def converges(step, region, count):
    z = starts(region)
    for _ in range(count):
        z = step(z)
    return np.abs(z - region.point).max() < 1e-6


def quartic_sub(z):
    x, y = z.T
    return np.stack([20 * x - 4 * x**3 + 125 * y, 20 * y - 4 * y**3 - 125 * x], axis=-1)


def reasons(result, model="map"):
    return " ".join(entry.reason for entry in result.unproved if entry.model == model)


@pytest.fixture(scope="module")
def quartic():
    return ss.certify(ss.Game.from_catalog("quartic-sub"))


@pytest.mark.slow
def test_quartic_region_is_nearly_the_whole_basin(quartic):
    (region,) = quartic.regions
    assert quartic.all_points_found and len(quartic.points) == 1
    assert 1.05 <= region.radius <= np.sqrt(region.level / np.linalg.eigvalsh(region.matrix)[-1]) < 1.169835
    assert converges(lambda z: z - 0.002 * quartic_sub(z), region, 8000)


@pytest.mark.slow
def test_the_rate_holds_in_the_core(quartic):
    (region,) = quartic.regions
    z = starts(region) * region.core_radius / region.radius
    ratios = np.linalg.norm(z - 0.002 * quartic_sub(z), axis=1) / np.linalg.norm(z, axis=1)
    assert abs(1 - 0.002 * (20 + 125j)) <= ratios.max() <= region.rate < 1


@pytest.mark.slow
def test_quartic_ode_region(quartic):
    (region,) = quartic.ode_regions

    def velocity(_, flat):
        z = flat.reshape(-1, 2)
        f = quartic_sub(z)
        return -(f + 0.001 * ((20 - 12 * z**2) * f + 125 * f[:, ::-1] * [1, -1])).ravel()

    assert region.radius > region.core_radius and region.rate > 0
    assert np.abs(solve_ivp(velocity, (0, 4), starts(region, 40).ravel(), rtol=1e-7, atol=1e-9).y[:, -1]).max() < 1e-4


@pytest.mark.slow
def test_steps_from_zero(quartic):
    (steps,) = quartic.steps
    threshold = Fraction(40, 20**2 + 125**2)
    assert steps.low == 0 and 0.999 * threshold < steps.high < threshold


def test_a_window_of_steps_is_found_from_outside_it():
    result = ss.certify(ss.Game.from_catalog("quartic-super").with_params(alpha=200), ss.methods.EGM(0.005), order=0)
    (steps,) = result.steps
    assert not result.regions and "unstable" in reasons(result)
    assert 0.00114998152 <= steps.low < 0.00115 and 0.003668 < steps.high <= 0.00366874780


@pytest.mark.slow
def test_a_stiff_game_in_a_vast_box():
    result = ss.certify(formula("(x - 3)^2 - 1e6 y^2 - y^4"), GDA(1e-9), box=(-1e50, 1e50), order=0, seconds=1)
    (steps,), (region,) = result.steps, result.regions
    assert steps.low == 0 and 0.9e-6 < steps.high < 1e-6 and 1 - 2e-9 <= region.rate < 1


@pytest.mark.slow
def test_gan():
    def step(z):
        x, y = z.T
        a, b = expit(-y * (x + 1)), expit(-y * (x - 1))
        slope_y = (expit(y) - expit(-y) - a * (x + 1) - b * (x - 1)) / 2 - 0.1 * y
        return z + 0.2 * np.stack([y * (a + b) / 2 - 0.1 * x, slope_y], axis=-1)

    result = ss.certify(ss.Game.from_catalog("gan-2d").with_params(alpha=0.1), seconds=3)
    assert result.all_points_found and len(result.points) == 5
    assert np.allclose([r.point for r in result.regions], [(-1.560493, -4.727183), (1.560493, 4.727183)], atol=1e-6)
    assert all(r.radius > 0.5 and converges(step, r, 4000) for r in result.regions)


@pytest.mark.slow
def test_agda():
    def step(z):
        z = z - 0.002 * quartic_sub(z) * [1, 0]
        return z - 0.002 * quartic_sub(z) * [0, 1]

    (region,) = ss.certify(ss.Game.from_catalog("quartic-sub"), "agda", seconds=1.5).regions
    assert region.radius > 1 and converges(step, region, 5000)


@pytest.mark.slow
def test_memory_with_a_ratio():
    (region,) = ss.certify(ss.Game.from_catalog("quartic-sub"), build("ogda", 0.002, 1.5), seconds=2).regions
    z = starts(region)
    before = quartic_sub(z)
    for _ in range(3000):
        z, before = z - [0.002, 0.003] * (2 * quartic_sub(z) - before), quartic_sub(z)
    assert region.radius > region.core_radius and np.abs(z).max() < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_two_by_two_games(seed):
    game = RandomGame(seed, 2, 2, curvature=0.2, shift=1.0)
    game.quartic *= -1  # so that the basin is bounded
    result = ss.certify(game.game(), GDA(0.1), start=np.zeros(4), seconds=1.2)
    (region,) = result.regions
    assert result.all_points_found is None and region.radius > region.core_radius
    assert converges(lambda z: z - 0.1 * (z @ game.J.T + game.cubic * z**2 + game.quartic * z**3), region, 2000)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_no_start_in_any_region_fails(seed):
    name, options = [c for c in CASES if c[0] in ("agda", "egm", "momentum", "consensus", "sga", "cgd", "ridge")][seed]
    game = RandomGame(seed, 1, 1, curvature=0.3, nonlinear=0.6, shift=1.0)
    game.quartic *= -1
    result = ss.certify(game.game(), build(name, 0.1, 1.3, **options), box=(-3, 3), seconds=0.5)
    assert result.regions
    for region in result.regions:
        for z in starts(region, 6):
            assert np.abs(iterate(name, game, z, 0.1, 500, 1.3, **options)[-1] - region.point).max() < 1e-4
    for steps in result.steps:
        for s in (steps.low + steps.high) / 2, steps.high:
            system = Map(game.game(), build(name, s, 1.3, **options))
            assert np.abs(1 + np.linalg.eigvals(system.jacobian(system.rest(steps.point)))).max() < 1


@pytest.mark.slow
@pytest.mark.parametrize(("push", "mirror", "points"), [(-1, 0, 3), (19, 1, 1)], ids=["point", "period 2"])
def test_a_narrow_trap_is_excluded(push, mirror, points):
    """Bumps 0.001 wide make a second attractor at ±trap. The period-2 one has no stationary point to give it away."""
    trap = np.array([0.3, 0.2])
    bumps = f"({push})(exp(-((x-0.3)^2 + (y-0.2)^2)/0.001^2) - {mirror} exp(-((x+0.3)^2 + (y+0.2)^2)/0.001^2))"

    def run(z):
        for _ in range(200):
            here, there = (np.exp(-((z - t) ** 2).sum(axis=-1, keepdims=True) / 0.001**2) for t in (trap, -trap))
            z = z - 0.1 * (z + trap * push * (here - mirror * there))
        return z

    assert np.allclose(run(trap + 1e-8), trap)
    assert np.abs(run(np.random.default_rng(0).uniform(-1, 1, (10_000, 2)))).max() < 1e-6  # Sampling misses it.
    result = ss.certify(ss.Game.from_field(f"x + 0.3 {bumps}; y + 0.2 {bumps}"), GDA(0.1), order=0, seconds=2.5)
    region = result.regions[0]
    assert result.all_points_found and len(result.points) == points
    assert not region.point.any() and region.radius > 0.3 and not holds(region, trap)


@pytest.mark.slow
def test_the_flow_stops_at_its_repelling_cycle():
    result = ss.certify(ss.Game.from_catalog("polar"), seconds=1.5)
    (region,) = result.regions
    assert region.model == "ode" and 0.6 < region.radius < 0.75 and not result.ode_regions and not result.steps


@pytest.mark.slow
def test_a_short_budget_gives_a_smaller_region(quartic):
    (region,) = ss.certify(ss.Game.from_catalog("quartic-sub"), seconds=1e-6).regions
    assert region.limit == "time" and 0 < region.radius < quartic.regions[0].radius


@pytest.mark.slow
def test_points_are_enclosed_with_decimals_read_exactly():
    """In floating point, 0.1 + 0.2 − 0.3 is 5.6e-17, and the first point would be at x = 5,551."""
    result = ss.certify(formula("x^2/2 - 1e20 (0.1 + a - 0.3) x - y^3/3 + 2y", {"a": 0.2}), GDA(0.1), seconds=0.6)
    assert result.all_points_found and len(result.points) == 2
    for point in result.points:
        y, error = abs(Fraction(point.point[1])), Fraction(point.error)
        assert point.point[0] == 0 and error < 1e-13 and (y - error) ** 2 < 2 < (y + error) ** 2


@pytest.mark.parametrize(
    ("text", "hidden"),
    [("x^3 - y^4", (0, 0)), ("(x - y)^2", (3, 3)), ("sqrt((x - 1)^2) - y^2", (1, 0)), ("x^2 x/x - y^2", (0, 0))],
)
def test_what_is_not_excluded_is_listed(text, hidden):
    result = ss.certify(formula(text), GDA(0.1), seconds=BRIEF)
    assert result.all_points_found is False and not result.regions and "Not excluded" in str(result)
    assert any(((gap.box[:, 0] <= hidden) & (hidden <= gap.box[:, 1])).all() for gap in result.not_excluded)


@pytest.mark.slow
@pytest.mark.parametrize("edge", ["0 log(x + 1)", "sqrt(x + 1)^2 - x", "(x + 1)/(x + 1)", "0 (x + 1)^0.3"])
def test_a_region_stays_in_the_domain_that_simplifying_would_hide(edge):
    (region,) = ss.certify(formula(f"x^2 - y^2 + {edge}"), GDA(0.1), start=(0, 0), seconds=0.3).regions
    assert 0.3 < region.radius < 1


@pytest.mark.slow
def test_bounds():
    game = formula("x^4/4 - x^2/2 - y^2/2").with_bounds({"x": (-0.5, 2)})
    result = ss.certify(game, GDA(0.1), seconds=1)
    assert result.all_points_found and np.allclose([p.point for p in result.points], [(0, 0), (-0.5, 0), (1, 0)])
    (region,) = result.regions
    assert "on a bound" in reasons(result) and 0.5 < region.radius < 1


@ss.method
def leaky(game, z, step):
    return -step * game.field(z) + 1e-30


@ss.method
def signed(game, z, step):
    return -step * np.sign(game.field(z))


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (build("ppm", 0.1), "implicit"),
        (build("adam", 0.1), "not smooth"),
        (leaky(0.1), "exactly 0"),
        (signed(0.1), "no exact form"),
        (build("gda", 1.0), "neutral"),
        (build("gda", 1.1), "unstable"),
    ],
)
def test_no_proof_comes_with_a_reason(method, reason):
    result = ss.certify(formula("x^2 - y^2"), method, seconds=BRIEF)
    assert not result.regions and reason in reasons(result)


def test_a_users_method_is_proved():
    @ss.method
    def soft(game, z, step):
        return -step * np.tanh(game.field(z))

    (region,) = ss.certify(formula("x^2 - y^2 + x y"), soft(0.1), seconds=0.5).regions
    assert converges(lambda z: z - 0.1 * np.tanh(z @ np.array([[2, -1], [1, 2]])), region, 1000)


@pytest.mark.parametrize(("name", "options"), EXPLICIT)
@pytest.mark.usefixtures("quiet")
def test_boxes_hold_the_orbits_of_their_starts(name, options):
    game, random = RandomGame(1, 1, 2, shift=1.0), np.random.default_rng(0)
    model = Model(ExactField(game.game()), build(name, 0.05, 1.5, **options), 1)
    size = 3 * (1 + len(model.method.memory))
    states, own = (Frame(0.1 * random.normal(size=n), np.eye(n) + 0.2 * random.normal(size=(n, n))) for n in (size, 3))
    dynamics = Dynamics(states, model.increment, start=(own, model.start))
    images = dynamics.begin(Interval.around(np.full((1, 3), 0.1), 0.001))
    for _ in range(4):
        images = dynamics.advance(images)
    spread = np.linalg.norm(states.axes[:3], 2) * images.error[0]
    assert spread < 0.005
    for u in random.choice([-1.0, 0.0, 1.0], (8, 3)):
        end = iterate(name, game, own.centre + own.axes @ (0.1 + 0.001 * u), 0.05, 4, 1.5, **options)[-1]
        assert (
            np.linalg.norm(end - (states.centre + states.axes @ (images.centre[0] + images.shape[0] @ u))[:3]) < spread
        )


@pytest.mark.parametrize(("name", "order"), [("egm", 2), ("agda", 1), ("ppm", 1), ("ogda", 1), ("cgd", 1)])
@pytest.mark.usefixtures("quiet")
def test_the_exact_ode_and_its_time_step(name, order):
    game, method, z = RandomGame(2, 1, 1).game(), build(name, 0.1, 2.0), np.array([0.4, -0.3])
    model, flow, box = Model(ExactField(game), method, order), Flow(game, method, order), Interval(z[None])
    assert np.allclose(model.velocity.value(box).middle[0], flow.motion(z), rtol=1e-12)
    increment, remainder = model.taylor(0.02)
    end = (box + increment.value(box) + remainder(box))[0]
    exact = solve_ivp(lambda _, w: flow.motion(w), (0, 0.02), z, rtol=1e-12, atol=1e-14).y[:, -1]
    assert Interval(exact).inside(end) and end.radius.max() < 1e-3


@pytest.mark.usefixtures("quiet")
def test_arithmetic_holds_the_exact_result():
    random, exact = np.random.default_rng(0), np.vectorize(Fraction, otypes=[object])
    a, b = random.normal(size=(2, 30, 3, 3)) * 10.0 ** random.integers(-170, 100, (2, 30, 1, 1))
    for op in (operator.add, operator.sub, operator.mul, operator.matmul, lambda u, _: u**3):
        found, wanted = op(Interval(a), Interval(b)), op(exact(a), exact(b))
        assert (exact(found.low) <= wanted).all() and (wanted <= exact(found.high)).all()
    middle = random.normal(size=(50, 4, 4))
    wide, member = Interval.around(middle, 0.1), middle + 0.1 * random.choice([-1, 1], middle.shape)
    assert (np.linalg.norm(member, 2, axis=(1, 2)) <= stretch(wide)).all()
    gap = np.linalg.eigvalsh(member + member.mT)[:, 0] - lowest(wide + wide.T)
    assert (gap >= 0).all() and (gap < 1.7).all()


def smooth(text):
    field = ExactField(ss.Game.from_field(text))
    return Smooth(field.inputs, field.terms)


_REFERENCE = {
    "sigmoid": mpmath.sigmoid,
    "softplus": lambda t: mpmath.log1p(mpmath.exp(t)),
    "log2": lambda t: mpmath.log(t, 2),
    "relu": lambda t: max(t, 0),
    "abs": abs,
}


@pytest.mark.parametrize("name", [name for name, arguments in FUNCTIONS.items() if arguments == 1])
@pytest.mark.usefixtures("quiet")
def test_each_function_and_its_derivative_is_enclosed(name):
    f, field = _REFERENCE.get(name) or getattr(mpmath, name), smooth(f"{name}(x)")
    random = np.random.default_rng(0)
    places = random.normal(size=(24, 1)) * np.tile([0.5, 3, 100], 8)[:, None]
    radii = np.repeat([0, 0.2], 12)[:, None]
    values, slopes = field(Interval(places - radii, places + radii))
    assert values.defined.any() and slopes.defined.any()
    with mpmath.workdps(250):
        for i, t in enumerate((places + radii * random.uniform(-1, 1, radii.shape))[:, 0]):
            value, slope = f(mpmath.mpf(t)), mpmath.diff(f, mpmath.mpf(t), h=mpmath.mpf(10) ** -90)
            assert not values.defined[i, 0] or float(values.low[i, 0]) <= value <= float(values.high[i, 0])
            assert not slopes.defined[i, 0, 0] or float(slopes.low[i, 0, 0]) <= slope <= float(slopes.high[i, 0, 0])


@pytest.mark.slow
def test_the_command(ask, cli, tmp_path):
    picture = tmp_path / "regions.png"
    answer = ask("certify", "x^2 - y^2 + x y", "--method", "gda,egm", "--step", 0.1, "--plot", picture)
    assert answer["all_points_found"] is True and picture.stat().st_size > 5000
    for region, name in zip(answer["regions"], ("gda", "egm"), strict=True):
        assert (region["method"], region["point"], region["limit"]) == (name, [0, 0], "box")
        assert np.array([10, 10]) @ region["matrix"] @ [10, 10] <= region["level"]
    status, output, _ = cli("certify", "quartic-sub", "--seconds", BRIEF)
    assert status == 0 and output.startswith("Proved: gda") and "exact arithmetic" in output
    status, _, error = cli("certify", "quartic-sub", "--seconds", 0)
    assert status == 2 and "must be positive" in error
