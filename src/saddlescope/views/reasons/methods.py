"""Methods with fixed points of their own, and steps that change."""

from collections.abc import Callable


def _own_point(method: str, kind: str | None, gradient: float, dimension: int) -> str:
    what = f"one of a {dimension}-dimensional set of fixed points" if dimension else "a fixed point"
    named = {"stackelberg": " and a strict local Stackelberg point", "other": ", but no strict Stackelberg point"}
    return f"it is {what} of {method}{named.get(kind or '', '')}; it is not a Nash point, as ‖F‖ = {gradient:.3g}"


WORDS: dict[str, str | Callable[..., str]] = {
    "own-point": _own_point,
    "own-points-can-be-missed": (
        "{method} can also rest where F is not zero. Such points are found by Newton's method, which can miss some."
    ),
}
