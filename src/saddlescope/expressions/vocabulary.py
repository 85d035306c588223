"""The functions of formulas, under the names that NumPy, LaTeX, MATLAB and Mathematica give them."""

from collections.abc import Callable

from .tree import FUNCTIONS, Expr, number

INVERSES = {name: f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
VECTOR_WORDS = {
    *("sum", "total", "prod", "mean", "norm", "dot", "inner", "transpose", "trace", "det"),
    *("top", "intercal", "langle", "mathbf", "boldsymbol", "bm", "vec"),
}

OF_VECTORS = {"sum": 1, "mean": 1, "norm": 2, "dot": 2, "transpose": 1}
"""The functions of whole vectors, with how many arguments each takes."""

_ALIASES = {
    **{f"arc{name}": inverse for name, inverse in INVERSES.items()},
    **{f"ar{name}": INVERSES[name] for name in ("sinh", "cosh", "tanh")},
    **dict.fromkeys(("expit", "logisticsigmoid"), "sigmoid"),
    **dict.fromkeys(("fabs", "absolute", "realabs"), "abs"),
    "ln": "log",
    "sgn": "sign",
    "maximum": "max",
    "minimum": "min",
    "power": "pow",
    "ramp": "relu",
    "cuberoot": "cbrt",
    "surd": "nthroot",
}


def _reciprocal(function: str) -> Callable[[Expr], Expr]:
    return lambda t: Expr("div", number(1), Expr(function, t))


# Those that the tree has no operation for: how many arguments each takes, and what it stands for.
_COMPOSED: dict[str, tuple[int, Callable[..., Expr]]] = {
    "sec": (1, _reciprocal("cos")),
    "csc": (1, _reciprocal("sin")),
    "sech": (1, _reciprocal("cosh")),
    "csch": (1, _reciprocal("sinh")),
    "coth": (1, _reciprocal("tanh")),
    "cot": (1, lambda t: Expr("div", Expr("cos", t), Expr("sin", t))),
    "square": (1, lambda t: Expr("pow", t, number(2))),
    "cbrt": (1, lambda t: Expr("root", t, number(3))),
    "nthroot": (2, lambda t, degree: Expr("root", t, degree)),
}
ARITY = FUNCTIONS | {name: count for name, (count, _) in _COMPOSED.items()}


def function_named(word: str) -> str | None:
    plain = _ALIASES.get(word.lower(), word.lower())
    return plain if plain in ARITY else None


def is_function(word: str) -> bool:
    return function_named(word) is not None


def apply(function: str, *arguments: Expr) -> Expr:
    if function in _COMPOSED:
        return _COMPOSED[function][1](*arguments)
    return Expr(function, *arguments)


def logarithm(argument: Expr, base: Expr) -> Expr:
    if base.op == "number" and base.value in (2, 10):
        return Expr(f"log{base.value}", argument)
    return Expr("div", Expr("log", argument), Expr("log", base))
