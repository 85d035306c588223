"""Where branches of cycles meet, on systems with planted answers in random coordinates."""

import numpy as np
import pytest
from pytest import approx

import saddlescope as ss
from saddlescope.methods import GDA, Flow


def planted(velocity, seed):
    """The flow of velocity(x, y, w, m), seen through a random linear map."""
    matrix = np.eye(3) + 0.3 * np.random.default_rng(seed).uniform(-1, 1, (3, 3))
    x, y, w = (f"({' + '.join(f'({a!r})*x{j}' for j, a in enumerate(row))})" for row in matrix.tolist())
    parts = velocity(x, y, w)
    rows = (
        " + ".join(f"({-a!r})*({v})" for a, v in zip(row, parts, strict=True)) for row in np.linalg.inv(matrix).tolist()
    )
    return ss.Game.from_field("; ".join(rows), {"m": 0}), matrix


def pitchfork(x, y, w):
    """The unit circle, which sheds two copies at w = ±√m."""
    return f"{x}(1 - {x}^2 - {y}^2) - {y}", f"{y}(1 - {x}^2 - {y}^2) + {x}", f"m {w} - {w}^3"


def twisted(x, y, w):
    """The unit circle, whose weak direction makes half a turn each time round. The doubled cycle lies √m from it."""
    r = f"sqrt({x}^2 + {y}^2)"
    d, c, s = f"({r} - 1)", f"(m + 1)/2*{x}/{r}", f"(m + 1)/2*{y}/{r}"
    own = f"((m - 1)/2 - {d}^2 - {w}^2)"
    radial = f"(({own} + {c})*{d} + ({s} - 1/2)*{w})/{r}"
    return f"{radial}*{x} - {y}", f"{radial}*{y} + {x}", f"({s} + 1/2)*{d} + ({own} - {c})*{w}"


def marks(branch):
    return [(mark.type, approx(mark.value, abs=1e-7)) for mark in (branch.start, *branch.events, branch.end)]


def traced(velocity, seed, span):
    """The main branch, the others, and their cycles in the planted coordinates."""
    game, matrix = planted(velocity, seed)
    result = ss.cycles(game, Flow(), vary={"m": span}, box=(-2, 2))
    main, *others = sorted(result.branches, key=lambda branch: branch.start.value)
    return main, others, [(c, matrix @ c.shape.T) for c in result.cycles if c.branch != main.branch]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "span", "side_first"), [(11, (-0.0014, 0.0099), False), (1, (-0.001, 0.3), True)])
def test_a_pitchfork_of_cycles_is_no_fold(seed, span, side_first):
    (main, arms, cycles), (low, high) = traced(pitchfork, seed, span), span
    assert marks(main) == [("range", low), ("branch-point", 0), ("range", high)]
    arm = [("branch-point", 0), ("range", high)]
    assert list(map(marks, arms)) == ([[("range", high), *arm]] if side_first else [arm, arm])
    heights = np.array([w[0] for _, (_, _, w) in cycles])
    assert heights**2 == approx([cycle.value for cycle, _ in cycles], abs=1e-7)
    assert heights.min() == approx(-heights.max())


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "span"), [(0, (-0.2, 0.3)), (18, (-0.0037, 0.007)), (19, (-0.0026, 0.0655))])
def test_a_doubled_cycle_is_followed_once_from_its_flip(seed, span):
    (main, (side,), cycles), (low, high) = traced(twisted, seed, span), span
    assert marks(main) == [("range", low), ("flip", 0), ("range", high)]
    assert marks(side) == [("flip", 0), ("range", high)]
    for cycle, (x, y, w) in cycles:
        assert cycle.period == approx(4 * np.pi)
        assert (np.hypot(x, y) - 1) ** 2 + w**2 == approx(cycle.value, abs=1e-7)


def logistic(*span):
    return ss.cycles(
        ss.Game.from_field("x - r x(1 - x)", {"r": 3}), GDA(1), vary={"r": span}, box=(0.1, 1), model="map"
    )


@pytest.mark.slow
def test_a_cascade_is_followed_for_three_generations():
    result = logistic(2.8, 3.6)
    assert [b.start.value for b in result.branches] == approx([3, 1 + 6**0.5, 3.5440903596, 3.5644072661])
    assert any("3.5687594 are not followed" in note for note in result.notes)


def test_a_periodic_window_is_followed_round_its_fold():
    events = logistic(3.82, 3.86).branches[0].events
    assert [(e.type, e.value) for e in events] == [("fold", approx(1 + 8**0.5)), ("flip", approx(3.8414990075))]
