"""Where a game is not smooth, and why a method has no ODE."""

from collections.abc import Callable

from ...reasons import Reason

_SINGULAR = {
    "underflow": "{term} is flat to double precision",
    "outside-domain": "{term} is not defined",
    "pole": "{term} is not finite",
    "kink": "{term} is not smooth",
    "gradient-not-finite": "the gradient is not finite",
    "gradient-jumps": "the gradient jumps",
    "jacobian-jumps": "the Jacobian jumps",
}


def singular(reason: Reason) -> str:
    """A singularity as a clause, for a sentence that names the place itself."""
    return _SINGULAR[reason.code].format(**reason.details)


WORDS: dict[str, str | Callable[..., str]] = {
    **{code: f"{clause} here" for code, clause in _SINGULAR.items()},
    "no-ode-not-smooth": "{method} has no ODE: its step is not smooth at an equilibrium.",
    "no-ode-memory": "{method} has no ODE: its memory doesn't fade at step 0, so it has no attracting slow manifold.",
    "no-ode-not-identity": (
        "{method} has no ODE: its step is not the identity at step 0, so no ODE follows it as the step shrinks."
    ),
    "no-ode-no-series": "{method} has no ODE: its step has no power series in the step size.",
    "no-ode-prox": "{method} has no ODE here: with a prox term, its limit is a differential inclusion.",
    "no-ode-curved": "The ODE of {method} is left out: on a ball, it is derived only at order 0.",
    "no-ode-too-large": "The ODE of {method} is left out: with memory or an inner solve, it needs a smaller game.",
}
