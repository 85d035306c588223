import numpy as np
import pytest
import scipy.special

import saddlescope as ss

PARAMS = {"alpha": 1.5, "gamma": 0.7, "beta": 2.0, "lambda": 3.0, "E": 0.25, "s": 4.0}
Z = np.array([0.7, -0.4])


def slopes(f, z, h=1e-6):
    return np.array([(f(*(z + d)) - f(*(z - d))) / (2 * h) for d in h * np.eye(len(z))])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("x^4 - 10x^2 + alpha x y", lambda x, y: x**4 - 10 * x**2 + 1.5 * x * y),
        ("L(x,y) = x**2 − α·x·y", lambda x, y: x**2 - 1.5 * x * y),
        ("(x+1)(x-1) + x(y-1)", lambda x, y: (x + 1) * (x - 1) + x * (y - 1)),
        ("x²y − y⁴ + x⁻¹", lambda x, y: x * x * y - y**4 + 1 / x),
        ("-x^2 + 1e-3y + 2xy^2 + αxy", lambda x, y: -(x**2) + 1e-3 * y + 2 * x * y**2 + 1.5 * x * y),
        (
            "ln(x) y + gamma(x+y) + beta x^2 + λy + E x y + s y^2",
            lambda x, y: np.log(x) * y + 0.7 * (x + y) + 2 * x * x + 3 * y + x * y / 4 + 4 * y * y,
        ),
        ("sinh(x) + e^y + sin^2(x y) + |y|", lambda x, y: np.sinh(x) + np.exp(y) + np.sin(x * y) ** 2 + abs(y)),
        (r"$\frac{\alpha}{2}\left(x^{2} - y^2\right) + x \cdot y$", lambda x, y: 0.75 * (x * x - y * y) + x * y),
        ("2√2 xy − ½(x² − y²) + 2^x^2", lambda x, y: 8**0.5 * x * y - (x * x - y * y) / 2 + 2 ** (x * x)),
        ("\ufeff 𝑥𝑦\u00a0+\r\n np.tanh(x)/2*y", lambda x, y: x * y + np.tanh(x) / 2 * y),
        (
            "log(exp(x) + exp(2y) + 3) + exp(x)/(2 + exp(y))",
            lambda x, y: np.log(np.exp(x) + np.exp(2 * y) + 3) + np.exp(x) / (2 + np.exp(y)),
        ),
        (
            "log(1 - 1/(1 + exp(-x y))) + log(cosh(y))",
            lambda x, y: np.log(1 - scipy.special.expit(x * y)) + np.log(np.cosh(y)),
        ),
    ],
)
def test_formulas_as_people_type_them(typed, meant):
    game = ss.Game.from_formula(typed, PARAMS)
    assert game.field(Z) == pytest.approx(slopes(meant, Z) * [1, -1], rel=1e-7, abs=1e-9)
    assert ss.Game.from_formula(game.text, PARAMS).field(Z) == pytest.approx(game.field(Z), rel=1e-14)


def test_variables_are_ordered_by_number_however_they_are_spelled():
    game = ss.Game.from_formula("x_10 y₂ + x2y1 + x_{1} y1")
    assert list(game.variables) == ["x1", "x2", "x10", "y1", "y2"]


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("y + 1/2x", "ambiguous", 7),
        ("y + e^2x", "ambiguous", 7),
        ("x + sine(y)", "unknown function", 4),
        ("x y + mu", "has no value", 6),
        ("x y + sinx", r"sin\(x\)", 6),
        ("x*(y + 1", "never closed", 2),
        ("0,5 x y", "comma", 1),
        ("x y +", "ends where", 5),
        ("x y 2", "operator is missing", 4),
        ("x y + 1e999", "double precision", 6),
        ("x + __import__('os')", "can't contain", 4),
    ],
)
def test_errors_point_at_the_place(text, message, place):
    with pytest.raises(ss.InputError, match=message) as error:
        ss.Game.from_formula(text)
    assert str(error.value).splitlines()[-1] == " " * (2 + place) + "^"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(" * 5000 + "x y" + ")" * 5000, "nests"),
        ("y" + "^x" * 5000, "nests"),
        ("x y + " * 40000 + "1", "limit"),
        ("+".join(f"x{i} y{i}" for i in range(60)), "limit"),
        ("x^2", "maximiser has no variable"),
    ],
    ids=range(5),
)
def test_limits(text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Game.from_formula(text)


def test_a_long_sum_is_not_too_deep():
    assert ss.Game.from_formula("+".join(["x y"] * 5000)).field([1, 2]) == pytest.approx([10000, -5000])


def test_fuzzed_text_gives_a_game_or_an_input_error():
    random, games = np.random.default_rng(0), 0
    pieces = [*"xy()+-*/^|,;= {}²√.1e_\\", "xy", "x+y", "sin", "alpha", "max", "\\frac", "1e-3", "x*y+", "é"]
    for _ in range(4000):
        try:
            game = ss.Game.from_formula("".join(random.choice(pieces, random.integers(1, 8))), {"alpha": 1})
        except ss.InputError:
            continue
        games += 1
        again = ss.Game.from_formula(game.text, {"alpha": 1})
        np.testing.assert_allclose(again.field(np.ones(game.size) / 3), game.field(np.ones(game.size) / 3))
    assert games > 50


@pytest.mark.parametrize("text", ["log(1 + exp(x y))", "-log(exp(-x y)/(1 + exp(-x y)))", "-log(1 - sigmoid(x y))"])
def test_softplus_neither_overflows_nor_loses_its_derivatives_at_zero(text):
    game = ss.Game.from_formula(text)
    assert game.field([100, 100]) == pytest.approx([100, -100])
    assert ss.analyze(game, "flow", start=(0, 0)).points[0].eigenvalues == pytest.approx([0.5j, -0.5j])


def test_the_field_is_undefined_outside_the_domain():
    assert np.isnan(ss.Game.from_formula("log(x) - y^2").field([-1, 1])).all()


def test_losses_and_fields():
    assert ss.Game.from_losses("g d^2; g^2 d", min="g", max="d").field([2, 3]) == pytest.approx([9, 4])
    assert ss.Game.from_field(["b", "-a c", "1"], min="a, b, c").field([2, 3, 4]) == pytest.approx([3, -8, 1])


A = np.array([[1.0, 2.0], [-0.5, 0.3]])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.sum((A * x) @ y),
        lambda x, y: np.linalg.norm(x) ** 2 - np.dot(y, y) + np.einsum("i,ij,j", x, A, y),
        lambda x, y: np.logaddexp(0, x[0] * y[1]) + scipy.special.expit(x @ y) + np.mean(np.tanh(np.outer(x, y))),
        lambda x, y: np.maximum(x, 0).sum() * y[0] + np.where(y > 0, y**2, -y).sum() + np.clip(x[1], -1, 1),
        lambda x, y: np.exp(np.array([x[0], y[1]])).prod() + np.max(np.concatenate([x, 2 * y])) + abs(x[0] - 3),
    ],
)
def test_numpy_functions(function):
    z = np.array([0.3, -0.6, 0.8, -0.2])
    game = ss.Game.from_function(function, z[:2], z[2:])
    expected = slopes(lambda *v: function(np.array(v[:2]), np.array(v[2:])), z) * [1, 1, -1, -1]
    assert game.field(z) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: __import__("math").exp(x) * y, "np.exp"),
        (lambda x, y: x * y if x > 0 else y, "np.where"),
        (lambda x, y: x * y if x == 0 else y, "np.where"),
        (lambda x, y: x * y * np.random.default_rng().random(), "same value"),
    ],
)
def test_functions_that_cannot_be_traced_are_refused(function, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Game.from_function(function, 1.0, 1.0)
