"""Any number of players, and methods that read the players' losses."""

import numpy as np
import pytest
from oracles import only

import saddlescope as ss
from saddlescope.cli.main import main
from saddlescope.methods import AGDA, CGD, GDA, LOLA, Alex, Momentum, OAdam, Ridge, Stackelberg

COURNOT = ss.Game.from_catalog("cournot")
DUOPOLY = ss.Game.from_losses("-x(95 - x - y); -y(98 - x - y)")
XY = ss.Game.from_formula("x y")
J = np.eye(3) + 1


def verdict(game, method):
    return only(ss.analyze(game, method, advice=False).points[0].methods)


def path(game, method, start, steps):
    return only(ss.run(game, method, start=start, steps=steps).runs).states


def test_three_firms_at_once_and_in_turn():
    result = ss.analyze(COURNOT, [GDA(0.1), AGDA(0.1)])
    (point,) = result.points
    assert result.complete and point.kind == "nash" and point.point == pytest.approx([0.25] * 3)
    assert point.methods["gda"].stable_steps == [pytest.approx((0, 0.5))]
    assert point.methods["agda"].stable_steps == [pytest.approx((0, 1))]
    assert point.methods["agda"].spectral_radius == pytest.approx(0.894703, abs=1e-6)
    assert result.to_dict()["problem"]["players"] == [["q1"], ["q2"], ["q3"]]


@pytest.mark.parametrize("ratio", [(1, 4, 2), 3])
def test_each_player_has_its_step(ratio):
    steps = 0.1 * np.diag(ratio if isinstance(ratio, tuple) else (1, 3, 3))
    matrices = {
        GDA: steps @ J,
        AGDA: np.linalg.solve(np.eye(3) + steps @ np.tril(J, -1), steps @ J),
        CGD: steps @ np.linalg.solve(np.eye(3) + 0.1 * (J - 2 * np.eye(3)), J),
    }
    for rule, matrix in matrices.items():
        radius = np.abs(np.linalg.eigvals(np.eye(3) - matrix)).max()
        assert verdict(COURNOT, rule(0.1, ratio)).spectral_radius == pytest.approx(radius)


def test_alternating_momentum_takes_three_players_in_turn():
    z, velocity = np.array([0.1, 0.5, 0.9]), np.zeros(3)
    found = path(COURNOT, Momentum(0.1, alternating=True), z, 5)
    for _ in range(5):
        for i in range(3):
            velocity[i] = 0.5 * velocity[i] - 0.1 * (J[i] @ z - 1)
            z[i] += velocity[i]
    assert found[-1] == pytest.approx(z)


@pytest.mark.parametrize(
    ("game", "method", "message"),
    [
        (ss.Game.from_field("x1 + x2; x2 - x1"), AGDA(0.1), "agda needs players"),
        (ss.Game.from_field("y; -x"), LOLA(0.1), "a field has none"),
        (COURNOT, Ridge(0.1), "two players"),
        (COURNOT, GDA(0.1, (1, 2)), "2 ratios, but the game has 3 players"),
    ],
)
def test_a_method_refuses_a_game_that_lacks_what_it_needs(game, method, message):
    for call in (ss.analyze, lambda *problem: ss.run(*problem, start=np.ones(game.size)), ss.basins):
        with pytest.raises(ss.InputError, match=message):
            call(game, method)


def test_the_command_reads_players_and_ratios(capsys):
    problem = ["--as", "losses", "a^2 + b^2 + a c; c^2 - a c; d^2 + c d", "--players", "a, b; c; d"]
    assert main(["run", *problem, "--step", "0.1", "--ratio", "1,4,2", "--start", "1,1,1,1"]) == 0
    printed = capsys.readouterr().out
    assert "3 players: a, b; c; d" in printed and "agda at step 0.1 and ratio 1,4,2" in printed
    assert main(["analyze", "--as", "losses", "a^2; b^2", "--players", "a; b; c"]) == 2
    assert "2 losses for 3 players" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("eta", [0.1, 0.2])
def test_lola_rests_on_its_own_line(eta):
    game, total = ss.Game.from_catalog("tandem"), (1 - 2 * eta) / (1 - 4 * eta)
    result = ss.analyze(game, LOLA(0.1, eta=eta))
    nash, own = result.points
    assert nash.methods["lola"].reason.code == "moves-on" and not result.complete
    assert (own.kind, own.continuum, own.point.sum()) == ("lola", 1, pytest.approx(total))
    run = only(ss.run(game, LOLA(0.1, eta=eta)).runs)
    assert (run.fate, run.reason.code, run.point.sum()) == ("converges", "own-point", pytest.approx(total))


def test_a_leader_reaches_the_stackelberg_point():
    nash, own = ss.analyze(DUOPOLY, [GDA(0.1), Stackelberg(0.1)], box=(0, 100)).points
    assert (nash.kind, nash.point) == ("nash", pytest.approx([92 / 3, 101 / 3]))
    assert (own.kind, own.point) == ("stackelberg", pytest.approx([46, 26]))
    assert [own.methods[name].verdict for name in ("gda", "stackelberg")] == ["unstable", "attracting"]
    assert only(ss.run(DUOPOLY, Stackelberg(0.1), start=(1, 1)).runs).point == pytest.approx([46, 26])


def test_a_leader_of_two_followers():
    own = ss.analyze(COURNOT, Stackelberg(0.1)).points[-1]
    assert (own.kind, own.point) == ("stackelberg", pytest.approx([1 / 2, 1 / 6, 1 / 6]))


def test_a_leaders_maximum_is_no_stackelberg_point():
    own = ss.analyze(ss.Game.from_losses("x^2 - 2y^2 + y; (y - x)^2"), Stackelberg(0.1)).points[-1]
    assert (own.kind, own.point) == ("other", pytest.approx([0.5, 0.5]))


@pytest.mark.parametrize(("gamma", "delta"), [(2, 2), (3, 1.5)])
def test_alex_flips_where_its_paper_says(gamma, delta):
    edge = 2 / np.sqrt((2 * gamma - 1) * (2 * delta - 1))
    assert verdict(XY, Alex(0.1, gamma=gamma, delta=delta)).stable_steps == [pytest.approx((0, edge))]


def test_optimistic_adam_follows_its_equations():
    z, mean, square, previous = np.array([1.0, 0.5]), 0, 0, 0
    found = path(XY, OAdam(0.05), z, 30)
    for k in range(1, 31):
        f = np.array([z[1], -z[0]])
        mean, square = 0.9 * mean + 0.1 * f, 0.999 * square + 0.001 * f**2
        direction = mean / (1 - 0.9**k) / (np.sqrt(square / (1 - 0.999**k)) + 1e-8)
        z, previous = z - 0.05 * (2 * direction - previous), direction
    assert found[-1] == pytest.approx(z, rel=1e-10)
    assert verdict(XY, OAdam(1e-3, beta1=0, eps=0.01)).spectral_radius == pytest.approx(0.999)
