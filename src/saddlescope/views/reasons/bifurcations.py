"""Branches of points, and their bifurcations."""

from collections.abc import Callable

_EVENTS = {
    "side-branch-spurious": "the branch that meets it has F ≠ 0: its points are spurious",
    "several-critical-modes": "several modes are critical at or very near this value, so no single coefficient decides",
    "step-not-smooth": "the step is not smooth at the point, so there is no Lyapunov coefficient",
    "strong-resonance": "a strong 1:{order} resonance, where the coefficient's formula fails",
    "coefficient-within-error": "the coefficient is within its error of zero, so higher-order terms decide",
    "rate-jumps": "a growth rate jumps across zero",
    "abrupt-change": "{method} changes stability at {name} = {value:.6g}, not smoothly: {cause}.",
    "neutral-all-along": "{method} ({model}) is neutral all along a branch, so nothing crosses.",
    "leading-mode-sampled": "The leading mode was sampled along the range, so a narrow window can be missed.",
}
_BRANCHES = {
    "lacks-what-is-varied": "{method} is left out: it doesn't have what is varied.",
    "nothing-to-follow": "No isolated, smooth stationary point was found to follow. Try another box or start.",
    "degenerate-not-followed": "Degenerate or non-smooth points can't be followed; analyze describes them.",
    "branches-from-starts": "The branches come from many starts of Newton's method, which can miss some.",
    "too-many-branches": "Only {count} branches were followed. Narrow the box, or give a start.",
    "meets-bound": "{variable} meets its bound near {name} = {value:.4g}.",
    "branch-leaves-box": "A branch leaves the box near {name} = {value:.4g}.",
    "branch-stuck": "A branch can't be followed further near {name} = {value:.4g}.",
}
WORDS: dict[str, str | Callable[..., str]] = {**_EVENTS, **_BRANCHES}
