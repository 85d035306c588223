import time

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


def read(text, **players):
    return ss.Game.from_formula(text, {"alpha": 1.5, "k": 2, "A": 3, "T": 4}, **players).text


@pytest.mark.parametrize(
    ("pasted", "plain"),
    [
        (r"\sqrt[3]{1+x^2} y", "(1 + x^2)^(1/3)*y"),
        (r"\sqrt[k]{x} + \sqrt[4]{y} + \sqrt2 x", "x^(1/k) + y^(1/4) + sqrt(2)*x"),
        ("x(1)^2 + x(1)*y(1) + x[[2]] y{2} + x[ 1 ]", "x1^2 + x1*y1 + x2*y2 + x1"),
        ("x^2_1 y^{2}_{1} + x_1y_{1}", "x1^2*y1^2 + x1*y1"),
        ("(2) x^2 + (3) x y", "2*x^2 + 3*x*y"),
        ("0.3 (19)(x + y)", "0.3*19*(x + y)"),
        ("x(1) y(3)", "x1*y3"),
        ("x + x1 + x2 + y", "x + x1 + x2 + y"),
        ("x2^2 - y2^2 + x y", "x2^2 - y2^2 + x*y"),
        (r"x^2 - y^2 \quad (3)", "x^2 - y^2"),
        (r"x^2 - y^2, \qquad (A.1)", "x^2 - y^2"),
        (r"\operatorname{sin}(x) + \mathrm{exp}(y) + {\rm e}^x", "sin(x) + exp(y) + exp(x)"),
        (
            r"x \log x - y\log_2 y + \log_{k}(x) + \sin x \cos^2 y",
            "x*log(x) - y*log2(y) + log(x)/log(k) + sin(x)*cos(y)^2",
        ),
        (r"\sin^{-1}(x) + \sec{\left(y \right)}^{2}", "asin(x) + (1/cos(y))^2"),
        (r"\tfrac12 x^2 + \frac\alpha2 y + e^x\sin y", "1/2*x^2 + alpha/2*y + exp(x)*sin(y)"),
        (r"\|x\|^2 + ||x| - |y|| + \left|x\left|y\right|\right|", "abs(x)^2 + abs(abs(x) - abs(y)) + abs(x*abs(y))"),
        (r"\underset{x \in \mathbb{R}}{\min} \max\limits_{y} \; L(x,y) \triangleq xy.", "x*y"),
        ("x[1 - y] + x(k+1) + alpha(x) + (x+1)(-2)", "x*(1 - y) + x*(k + 1) + alpha*x + (x + 1)*(-2)"),
        ("x^2\n- y^2 +\nx y", "x^2 - y^2 + x*y"),
        ("L = @(x,y) x.^2 ... the first term\n - y.^2./Pi; % done", "x^2 - y^2/pi"),
        ("x*y % the objective", "x*y"),
        ("E^x y + 1/2 y^2 + 1.5*^-3 Log[3, x]", "exp(x)*y + 1/2*y^2 + 0.0015*(log(x)/log(3))"),
        ("f[x_Real] := x^2; f[x] - f[y]", "x^2 - y^2"),
        ("lambda x, y: np.square(x[0]) * math.log(y[0], 2) * np.e", "x0^2*log2(y0)*e"),
        ("f(x) = x^4 - 10x^2; L = f(x) + 100 x y - f(y)", "x^4 - 10*x^2 + 100*x*y - (y^4 - 10*y^2)"),
        ("g(x, y) = x - 2y; g(y, x)", "y - 2*x"),
        ("L = cx + f(f(y)), where f(k) = k^c and c = 2", "2*x + (y^2)^2"),
        ("relu(t) = t^2\nrelu(x) y", "x^2*y"),
        ("f(x) = x[1] x[2]; f(x) y", "x1*x2*y"),
        ("A = A x y", "A*x*y"),
    ],
)
def test_pasted_formulas_are_read(pasted, plain):
    assert read(pasted) == plain


@pytest.mark.parametrize(
    ("cause", "texts"),
    {
        "equation's number": ["x y   (2.1)", "x y^2 (2a)", "x y [12]", "(3) x y", "(3)  -x y", "x y --- (3)", "y x(0)"],
        "index": ["x^{(1)} y", "x^{(k)} y", "x(k) y", "x[k+1] y", "x[-1] y", "x[1][2] y", "x (1) y", "alpha(2) x y"],
        r"x2 or x\*2": ["x(2) y"],
        "lost its": ["x2 + xy − y2", "x2 − y2", "x21 + x1y1 − y21", "x4 + x^2 y"],
        "lost in copying": ["2×10−3 x y", "y + e−x"],
        "line break": ["x^2\ny^2", r"x^2 \\ (y+1)", "(x\ny)", "x ...\n y", "x -\n- y"],
        "stands apart": ["x^2\ty^2", r"x \quad y", "$x$ $y$"],
        "operator is missing": ["x_{1}2 y", r"1\,000 x y"],
        "vectors": [
            *("x'Ay", "x^T A y", "x^{T}y", "x^Ty", r"x^\top y", "xᵀy", "x@A@y", "x.y", "norm(x)^2 - y", "sum(x*y)"),
            *(
                "np.linalg.norm(x) y",
                r"\sum_i x_i y_i",
                r"\|x\|_2 y",
                "x^2 + x[1] y",
                "|x|^2 + x1 y1",
                "np.max(x, 0)*y",
            ),
        ],
        "--set x0": ["(x - x_0)^2 y"],
        "ambiguous": [
            "√2x y",
            "√1 + x y",
            "|2|x| - 1| y",
            "|x|y|x|",
            r"\sin{x}^2 y",
            r"\alpha{x+y}",
            "x.^2.^y",
            "x²^y",
        ],
        "argument ends": [r"\sin x y", r"\sin 2x + y", r"\log x / y"],
        "could be a sum": [r"2\frac{1}{2} x y", "2½ x y", "x½ y"],
        "base": ["log(x, 2) y", "log[2](x) y", "Log[0,5] x y"],
        "comma": [r"\frac{x,y}{2}"],
        "remainder": ["x*y % 2", "x*y % alpha", "x*y %% 2"],
        "every term": ["x1 + ... + x5 y"],
        "derivative": [r"\dot{x} = y", r"\frac{d}{dx} x y"],
        "--bounds": [r"\min_{x \in [0,1]} \max_y x y", r"\min_{x \ge 0} \max_y x y", "x y s.t. x >= 0"],
        "before the whole objective": [r"x y - \max_y y"],
        "raw string": ["\frac{x}{y}", "\alpha x y", "x \times y"],
        "has no value": ["E x y", "lambda u, v: u*v", "g(t) = t; f(x) = x; f(x) y"],
        "itself": ["f(t) = f(t) + 1; f(x) y", "a = b; b = a; a x y"],
        "defined twice": ["a = 1; a = 2; a x y"],
        "also given as a parameter": ["k = 3; k x y"],
        "can't be replaced": ["f(x) = x[1]^2; f(x) - f(y)", "u = x^2; f(x) = u + x; f(y)"],
        "no other uses it": ["c = 2; x y", "L = x^2\ny^2"],
        "needs its arguments": ["f(t) = t; f x y"],
        "takes one argument": ["f(t) = t; f(x, y)"],
        "is a variable": ["y = x^2"],
    }.items(),
)
def test_what_could_mean_something_else_is_refused_with_the_cause(cause, texts):
    for text in texts:
        with pytest.raises(ss.InputError, match=cause):
            read(text)


def test_named_variables_need_no_sequence():
    assert read("x2 + x y - y2", min="x,x2", max="y,y2") == "x2 + x*y - y2"


def test_an_odd_root_of_a_negative_number_is_real():
    assert ss.Game.from_field(r"\sqrt[3]{x}; nthroot(y, 5)").field([-8, -32]) == pytest.approx([-2, -2])


def test_min_and_max_name_the_players():
    game = ss.Game.from_formula(r"\max_x \min_{\theta, w} x \theta^2 + w")
    assert game.variables == ("theta", "w", "x")
    assert game.field([1, 2, 3]) == pytest.approx([6, 1, -1])
    with pytest.raises(ss.InputError, match="disagrees with --min"):
        ss.Game.from_formula(r"\min_x \max_y x y", min="y", max="x")


def test_definitions_serve_losses_and_fields():
    assert ss.Game.from_losses("V = x y^2; L1 = V + x; L2 = -V").field([2, 3]) == pytest.approx([10, -12])
    assert ss.Game.from_field("h(u, v) = u - 2v; h(x, y); h(y, x)").field([2, 3]) == pytest.approx([-4, -1])
    with pytest.raises(ss.InputError, match="rate of change"):
        ss.Game.from_field("dx = y; dy = -x")


def test_ode_takes_as_symbols_only_the_names_without_a_meaning(cli):
    status, output, _ = cli("ode", "c = 2; f(t) = a t^2; L = f(x) + c y E^x", "--method", "gda", "--order", "0")
    assert status == 0
    assert "a*x^2 + 2*y*exp(x)" in output


@pytest.mark.parametrize(
    "text",
    [
        "a0 = x y;" + "".join(f"a{i + 1} = a{i} + a{i};" for i in range(200)),
        "f0(t) = t t;" + "".join(f"f{i + 1}(t) = f{i}(f{i}(t));" for i in range(200)) + "f200(x y)",
        "f(t) = t t;" + "f(" * 60 + "x y" + ")" * 60,
        "cbrt(" * 60 + "x y" + ")" * 60,
    ],
    ids=range(4),
)
def test_definitions_cannot_blow_up(text):
    began = time.process_time()
    with pytest.raises(ss.InputError, match="limit of 100,000"):
        ss.Game.from_formula(text)
    assert time.process_time() - began < 2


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


@pytest.mark.slow
def test_a_long_sum_is_not_too_deep():
    assert ss.Game.from_formula("+".join(["x y"] * 5000)).field([1, 2]) == pytest.approx([10000, -5000])


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.parametrize("text", ["(x-1)^+ - y^2", "(x-1)^+ + x y", "(x)^- - y^2", "x^+ y", "x^+-y^2", r"2\y^2 + x"])
def test_a_positive_part_or_a_left_division_is_no_power_or_product(text):
    with pytest.raises(ss.InputError, match=r"positive or negative part|left division"):
        ss.Game.from_formula(text)
