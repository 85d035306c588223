"""Schedules, anchors, scalar state, steps chosen from values, and convergence like a power of k."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from oracles import only

import saddlescope as ss
from saddlescope.cli.main import main
from saddlescope.methods import EAG, EGM, FEG, GDA, OGDA, PPM, AEGPlus, Flow, Halpern, Polyak
from saddlescope.systems import primary

formula, field = ss.Game.from_formula, ss.Game.from_field
XY, SPIRAL = formula("x y"), formula("x^2/2 + 2 x y - y^2/2")
J = np.array([[1.0, 2], [-2, 1]])


def run(game, method, start=(1, 1), **options):
    return only(ss.run(game, method, start=start, **options).runs)


def verdict(game, method):
    return only(ss.analyze(game, method).points[0].methods)


@pytest.mark.parametrize(
    ("schedule", "step"),
    [
        ("0.5/sqrt(k)", lambda k: 0.5 / k**0.5),
        (lambda k: 0.3 / (k + 1), lambda k: 0.3 / (k + 1)),
        ([0.1, 0.3, -0.05], lambda k: [0.1, 0.3, -0.05][(k - 1) % 3]),
        ("0.1(1 + (-1)^k)", lambda k: 0.2 * (k % 2 == 0)),
        ("min(k/5, 1)/10", lambda k: min(k / 5, 1) / 10),
    ],
)
def test_a_run_takes_the_scheduled_steps(schedule, step):
    found, z = run(SPIRAL, GDA(schedule), steps=20), [np.ones(2)]
    for k in range(1, 21):
        z.append(z[-1] - step(k) * J @ z[-1])
    assert found.states == pytest.approx(np.array(z))
    assert found.time == pytest.approx(sum(map(step, range(1, 21))))


@pytest.mark.parametrize("text", ["1/(k - 3)", "-1/k", "0.5/j", "k; k"])
def test_a_bad_schedule_is_refused(text, capsys):
    assert main(["run", "x*y", "--start", "1,1", f"--step={text}"]) == 2
    assert "The step" in capsys.readouterr().err


def test_harmonic_steps_keep_a_radius():
    found = run(XY, GDA("0.5/k"), budget=2**22)
    assert (found.fate, found.attracting) == ("cycles", False)
    assert found.radius == pytest.approx([np.sqrt(4 * np.sinh(np.pi / 2) / np.pi)] * 2, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "method", "expected", "fate", "power"),
    [
        (SPIRAL, GDA("0.5/k"), "attracting", "converges", -0.5),
        (SPIRAL, OGDA("0.2/k"), "attracting", "converges", -0.2),
        (SPIRAL, GDA("1/sqrt(k)"), "attracting", "converges", None),
        (SPIRAL, GDA("0.3/k^2"), "neutral", "stalls", None),
        (SPIRAL, GDA("0.1 + 1/k"), "attracting", "converges", None),
        (SPIRAL, GDA("0.5 + 1/k"), "unstable", "diverges", None),
        (SPIRAL, GDA("0.2 + 0.1 sin(k)"), "undecided", "converges", None),
        (XY, GDA("0.5/sqrt(k)"), "unstable", "diverges", 0.125),
        (XY, EGM("0.5/sqrt(k)"), "attracting", "converges", -0.125),
        (XY, EAG(1 / 8), "attracting", "converges", -1),
        (XY, FEG(1), "attracting", "converges", -1),
        (XY, Halpern(0.5, inner=PPM), "attracting", "converges", -1),
        (XY, Halpern(0.5), "unstable", "diverges", None),
    ],
    ids=repr,
)
def test_changing_steps_are_judged_in_their_own_time(game, method, expected, fate, power):
    local, found = verdict(game, method), run(game, method, budget=2**21)
    assert (local.verdict, found.fate) == (expected, fate)
    assert [local.power, found.power] == [power and pytest.approx(power, rel=1e-2)] * 2
    assert local.stable_steps is None and local.ode_verdict is None


@pytest.mark.parametrize(
    ("text", "start", "power"),
    [("x^2/2 - 3y^2/2", (1, 1), -0.2), ("x^2/2 - 3y^2/2", (0, 1), -0.6), ("x^2 + 2 x y - y^2/2", (1, 1), -0.3)],
)
def test_the_power_is_that_of_the_slowest_mode_that_the_start_excites(text, start, power):
    assert run(formula(text), GDA("0.2/k"), start, budget=2**20).power == pytest.approx(power, rel=1e-3)


def test_anchored_methods_have_their_published_constants():
    def scaled(method, steps):
        return np.arange(1, steps + 1) ** 2 * (run(XY, method, steps=steps).states[1:] ** 2).sum(axis=1) / 2

    assert scaled(FEG(1), 6) == pytest.approx([2, 4, 2, 0, 2, 4], abs=1e-12)
    assert scaled(EAG(1 / 8), 10**5)[-1] == pytest.approx(64, rel=1e-3)


def test_an_anchor_picks_the_nearest_solution():
    found = run(formula("x1 y1 + 2 x2 y2 + x3 y1"), EAG(0.1), (1, 2, 3, 1, 1))
    assert (found.fate, found.power, found.point) == ("converges", -1, pytest.approx([-1, 0, 1, 0, 0], abs=1e-6))


def test_an_anchor_that_never_lets_go_is_not_called_attracting():
    @ss.method
    def tethered(game, z, step):
        return (0.1 + 1 / game.k) * (game.anchor - z) / 2 - step * game.field(z)

    assert verdict(SPIRAL, tethered(0.1)).verdict == "undecided"
    assert run(SPIRAL, tethered(0.1), budget=2**16).fate == "undecided"


@pytest.mark.parametrize(("steps", "expected"), [((0.1, 0.45), "attracting"), ((0.1, 0.6), "unstable")])
def test_a_periodic_schedule_is_judged_over_its_period(steps, expected):
    def radius(scale):
        return np.abs(np.linalg.eigvals((np.eye(2) - scale * steps[1] * J) @ (np.eye(2) - scale * steps[0] * J))).max()

    found = verdict(SPIRAL, GDA(steps))
    assert (found.verdict, found.spectral_radius) == (expected, pytest.approx(radius(1) ** 0.5))
    assert radius(found.stable_steps[0][1] / steps[0]) == pytest.approx(1)
    assert run(SPIRAL, GDA(steps)).fate == {"attracting": "converges", "unstable": "diverges"}[expected]


def test_an_orbit_in_step_with_its_schedule_cycles():
    game, method = ss.Game.from_catalog("double-well"), GDA([1.1, 1.05])
    found = run(game, method, (0.9, 0.1))
    tail = run(game, method, (0.9, 0.1), steps=2000).states[-2:]
    assert (found.fate, found.attracting, found.period) == ("cycles", True, 2)
    assert found.radius == pytest.approx(np.sort(np.linalg.norm(tail, axis=1)))


@pytest.mark.parametrize(
    "rule", [GDA, OGDA, PPM, ss.methods.Adam, ss.methods.CGD, ss.methods.Consensus], ids=lambda r: r.name
)
def test_a_users_copy_of_a_plain_method_is_seen_to_be_plain(rule):
    system = primary(SPIRAL, replace(rule, name="copy")(0.1))
    assert system.differentiable and not system.clock


def test_a_schedule_can_be_pickled():
    method = GDA(lambda k: 0.5 / k, (1, 2))
    assert run(SPIRAL, pickle.loads(pickle.dumps(method)), steps=9).final == pytest.approx(
        run(SPIRAL, method, steps=9).final
    )


@pytest.mark.slow
def test_other_verbs_take_a_period_as_one_step():
    (cycle,) = ss.cycles(ss.Game.from_catalog("quartic-super"), EGM([0.002, 0.001])).cycles
    found = run(ss.Game.from_catalog("quartic-super"), EGM([0.002, 0.001]))
    assert found.steps_per_turn == pytest.approx(2 * cycle.steps_per_turn)
    ends = ss.basins(ss.Game.from_catalog("double-well"), GDA([1.1, 1.05]), box=(-1.2, 1.2), resolution=8).attractors
    assert {(end.fate, end.attracting) for end in ends} == {("cycles", True)}


def test_state_may_be_one_number():
    @ss.method(start=lambda game, z: 1.0)
    def adagrad_norm(game, z, step, total):
        f = game.field(z)
        total = total[0] + game.dot(f, f)
        return -step * f / total**0.5, total

    z, total = np.ones(2), 1.0
    for _ in range(10):
        total += (J @ z) @ (J @ z)
        z = z - 0.5 * J @ z / total**0.5
    assert run(SPIRAL, adagrad_norm(0.5), steps=10).final == pytest.approx(z)


@pytest.mark.slow
@pytest.mark.parametrize("method", [Polyak(1), AEGPlus(0.2), AEGPlus(0.2, relaxation=2.5, delta=0.2)], ids=repr)
def test_a_step_without_a_jacobian_has_the_rate_of_its_orbits(method):
    game = formula("x^2 + 2 x y - y^2/2")
    found, distances = verdict(game, method), np.linalg.norm(run(game, method, steps=200).states, axis=1)
    assert found.reason.code.startswith("small-orbits-") and found.verdict != "undecided"
    assert found.rate == pytest.approx(np.log(distances[200] / distances[50]) / 150, rel=0.03)


def test_polyaks_step_from_the_loss():
    @ss.method
    def polyak(game, z, step):
        f = game.field(z)
        return -step * game.loss(z) / game.dot(f, f) * f

    game = ss.Game.from_losses(["(x - 1)^2 + (y - 2)^2"] * 2)
    assert verdict(game, polyak(1)).spectral_radius == pytest.approx(0.5, rel=1e-4)
    found = run(game, polyak(1), (3, 3))
    assert (found.fate, found.point) == ("converges", pytest.approx([1, 2]))


@pytest.mark.parametrize(
    ("text", "method", "power"),
    [
        ("x^4 - y^4", GDA(0.1), -1.5),
        ("x^4 - y^4", Flow(), -1.5),
        ("(x - 0.5)^6 - y^2", EGM(0.1), -1.25),
        ("x^4 + x y - y^4", Flow(), -0.5),
    ],
)
def test_a_degenerate_point_is_reached_like_a_power(text, method, power):
    found = run(formula(text), method)
    assert (found.fate, found.power) == ("converges", pytest.approx(power, abs=0.01))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "method"),
    [
        (formula("x^3/3 + 1e-14 x - y^2"), GDA(0.1)),
        (formula("x^3/3 + 1e-30 x - y^2"), GDA(0.1)),
        (field("x r + y; y r - x; r = x^2 + y^2 - 1e-12"), Flow()),
        (field("x r + y; y r - x; r = (x^2 + y^2)(x^2 + y^2 - 1e-5)"), Flow()),
        (formula("exp(-x) - y^2"), GDA(0.1)),
    ],
    ids=["ghost", "faint ghost", "tiny cycle", "tiny cycle round a neutral point", "no solution"],
)
def test_a_slow_approach_to_something_else_is_not_convergence(game, method):
    assert run(game, method, budget=2**18).fate == "undecided"


@pytest.mark.parametrize("method", [EAG(0.1), GDA("1/k"), Polyak(1)], ids=repr)
def test_verbs_that_need_one_jacobian_say_so(method):
    game, vary = formula("a x^2 + x y - y^2", {"a": 1}), {"a": (0, 1)}
    calls = [
        lambda: ss.bifurcate(game, method, vary=vary),
        lambda: ss.phase(game, method, vary=vary | {"step": (0.1, 1)}, start=(1, 1)),
        lambda: ss.cycles(game, method),
        lambda: ss.certify(game, method),
        lambda: ss.cloud(game, method, noise=1),
    ]
    for call in calls:
        with pytest.raises(ss.InputError, match="one step with one Jacobian"):
            call()


def test_basins_without_traps():
    (found,) = ss.basins(SPIRAL, EAG(0.1), resolution=4).attractors
    assert (found.fate, found.reason.code, found.fraction) == ("converges", "points-not-told-apart", 1)
