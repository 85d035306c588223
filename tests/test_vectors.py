"""Formulas in vectors and matrices, against NumPy."""

import json
import pickle

import numpy as np
import pytest

import saddlescope as ss
from saddlescope.cli.main import main

RANDOM = np.random.default_rng(0)
A, P, B, C = RANDOM.normal(size=(3, 2)), RANDOM.normal(size=(3, 3)), RANDOM.normal(size=3), RANDOM.normal(size=2)
PARAMS = {"A": A, "P": P, "b": B, "c": C, "lambda": 0.3}
READINGS = [
    (
        lambda x, y: x @ A @ y,
        [
            *("x'Ay", "x' A y", "x^T A y", "x^TAy", "x@A@y", "x.T @ A @ y", "x'*A*y", "x.'*A*y", "xᵀAy", "y'A'x"),
            *(r"x^\top A y", r"\mathbf{x}^{\mathsf{T}} \mathbf{A} \mathbf{y}", r"\langle x, Ay \rangle", "⟨Ay, x⟩"),
            *("dot(x, A y)", "np.dot(x, A@y)", "sum(x*(A@y))", "x·(Ay)", "(A'x)'y", "x.A.y", "transpose(x) A y"),
            *(r"\min_x \max_y x'Ay", "f(u, v) = u'A v; f(x, y)", "<x, Ay>", "sum(x.*(A*y))", "x’Ay"),
        ],
    ),
    (
        lambda x, y: x @ A @ y + 0.3 * x @ x,
        [
            *("x'Ay + lambda*norm(x)^2", "x'Ay + λ‖x‖²", r"x'Ay + \lambda \|x\|_2^2", r"x'Ay + \lambda\|x\|^2_2"),
            *("x'Ay + lambda ||x||^2", "lambda x'x + x'Ay", "x'(Ay + lambda x)", "x'Ay + lambda*sum(x^2)"),
        ],
    ),
    (lambda x, y: x @ P @ x / 2 + B @ x - C @ y, ["x'Px/2 + b'x - c'y", "x'(P + P')x/4 + b@x - y'c"]),
    (lambda x, y: x @ P.T @ P @ x - y @ C, ["x'P'P x - y·c", "norm(P x)^2 - sum(c.*y)", "x'(P'P)x - y'c"]),
    (lambda x, y: x @ A @ y + x[1] ** 2 * y[0], ["x'Ay + x[2]^2 y[1]", "x'Ay + x2^2 y1", "x'Ay + x_2^2 y_1"]),
    (lambda x, y: x @ A @ y * A[2, 0] * B[1], ["A[3,1] b[2] x'Ay", "b2*A[3,1]*x'Ay"]),
    (lambda x, y: (A @ y)[2] * x @ B, ["(Ay)[3] b'x"]),
    (lambda x, y: np.abs(x - B).sum() - np.linalg.norm(y - C), ["norm(x - b, 1) - norm(y - c)", "‖x-b‖_1 - ‖y-c‖"]),
    (lambda x, y: np.log(np.exp(A @ y).sum()) + np.mean(np.tanh(P @ x)), ["log(sum(exp(A y))) + mean(tanh(P x))"]),
    (lambda x, y: y[0] * (B @ x - 1), ["y*(b'x - 1)"]),
]


def by_differences(loss, z):
    slopes = [(loss(*np.split(z + d, [3])) - loss(*np.split(z - d, [3]))) / 2e-6 for d in 1e-6 * np.eye(len(z))]
    return np.where(np.arange(len(z)) < 3, 1, -1) * slopes


@pytest.mark.parametrize(("loss", "spellings"), READINGS)
def test_each_spelling_has_numpys_gradient(loss, spellings):
    for text in spellings:
        game = ss.Game.from_formula(text, PARAMS)
        z = np.random.default_rng(1).normal(size=game.size)
        assert game.field(z) == pytest.approx(by_differences(loss, z), abs=1e-7), text
        assert ss.Game.from_formula(game.text, PARAMS).field(z) == pytest.approx(game.field(z)), game.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x'A'y + b'x", "don't fit"),
        ("x A y + b'x", "needs a transpose"),
        ("A y + x", "must be one number"),
        ("x'x + c'y", "size of x"),
        ("sum(exp(b*x)) - c'y", "size of x"),
        ("x'Ay + sum(b + c)", "one shape"),
        ("x'Ay + x[0]", "count from 1"),
        ("x'Ay + x4", "no entry"),
        ("x'Ay + |x|^2", "Bars could be"),
        ("x'P^2 x + c'y", "Matrices can be"),
        ("x'(P + 1)x + c'y", "Matrices can be"),
        ("x'(P*P)x + c'y", "Write @"),
        ("x'Ay + norm(A)", "takes a vector"),
        ("x'Ay + norm(x, 0)", "order"),
    ],
)
def test_what_does_not_fit_or_has_two_readings_is_refused(text, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Game.from_formula(text, PARAMS)


@pytest.mark.parametrize("value", [[[1, 2], [3]], [], np.ones((2, 2, 2)), [1, np.nan], [1j, 2], ["a"], "none.csv"])
def test_bad_arrays_are_refused(value):
    with pytest.raises(ss.InputError):
        ss.Game.from_formula("x'Ay", {"A": value})


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (1, 3)])
@pytest.mark.parametrize("text", ["x'Ay + norm(x)^2 - y'y", "x@A@y + x@x - y@y", "y'A'x + sum(x^2) - norm(y)^2"])
def test_a_matrix_may_have_one_row_or_one_column(text, shape):
    a, x, y = np.full(shape, 2.0), np.ones(shape[0]), np.ones(shape[1])
    assert ss.Game.from_formula(text, {"A": a}).field([x, y]) == pytest.approx(np.r_[a @ y + 2, 2 - x @ a])


def test_sizes_names_losses_and_fields():
    assert ss.Game.from_formula("x'y", size={"x": 2}).variables == ("x1", "x2", "y1", "y2")
    named = ss.Game.from_formula("u'A v + t^2 + u2", {"A": A}, min="u,t", max="v")
    assert named.variables == ("u1", "u2", "u3", "t", "v1", "v2")
    assert list(named.with_bounds({"v": (0, 1)}).bounds) == ["v1", "v2"]
    z = np.arange(5.0)
    wanted = np.r_[A @ z[3:], -A.T @ z[:3]]
    assert ss.Game.from_field("A y; -A'x", {"A": A}).field(z) == pytest.approx(wanted)
    game = ss.Game.from_losses("x'Ay; -x'Ay", {"A": A})
    assert pickle.loads(pickle.dumps(game)).field(z) == pytest.approx(wanted)
    assert game.with_params(A=2 * A).field(z) == pytest.approx(2 * wanted)
    with pytest.raises(ss.InputError, match="3 by 2"):
        game.with_params(A=P)


@pytest.mark.slow
def test_a_matrix_is_the_same_typed_or_in_a_file(tmp_path, capsys):
    np.save(tmp_path / "a.npy", np.array([[0, 2.5], [1, 0]], ">f4"))
    (tmp_path / "a.csv").write_text("\ufeffpayoffs;;\r\n;left;right\r\nup;0;2,5\r\ndown;1;0\r\n")
    for value in ("[[0,2.5],[1,0]]", "[0 5/2; 1 0]", tmp_path / "a.npy", tmp_path / "a.csv"):
        assert main(["analyze", "x'Ay", "--set", f"A={value}", "--method", "gda", "--step", "0.1", "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        assert result["problem"]["params"] == {"A": [[0, 2.5], [1, 0]]}
        assert result["complete"]
        assert result["points"][0]["methods"]["gda"]["spectral_radius"] == pytest.approx(np.hypot(1, 0.25))
