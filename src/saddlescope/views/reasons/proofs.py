"""What could not be proved."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {
    # Why a part of the box was not excluded.
    "gap-not-smooth": "the game may not be smooth or finite here",
    "gap-degenerate": "F is too near 0 to tell, as at a degenerate point or a continuum",
    "search-stopped": "the search stopped early",
    "search-met-continuum": "the search stopped at what seems to be a continuum of points",
    "point-not-isolated": "the point found here is degenerate or not smooth, so it could not be isolated",
    # Why a game or a step can't be written out exactly.
    "proof-needs-formula": (
        "a proof needs the game as a formula without large matrices, or as a small function of plain arithmetic"
    ),
    "proof-needs-bounds": "its constraint is not a set of bounds",
    "proof-out-of-time": "the time ran out",
    "proof-too-long": "written out exactly, it needs over {limit:,} operations",
    "proof-number-not-finite": "it holds a number that is not finite",
    "proof-where-not-comparison": "the condition of an np.where is not a comparison",
    "proof-step-compares": "its step compares values",
    "proof-step-implicit": "its step is implicit, and no proof here covers which solution the solver finds",
    "proof-step-inexact": "its step uses an operation that has no exact form here",
    "proof-solve-singular": "its linear solve is singular on this game",
    # Why a point has no region.
    "proof-point-on-bound": "the point is on a bound, and the proofs cover only points within the bounds",
    "proof-step-not-smooth": "its step is not smooth at an equilibrium",
    "proof-step-not-zero": "F = 0 could not be shown to make its step exactly 0",
    "proof-start-not-smooth": "its first state is not smooth at this point",
    "proof-dynamics-not-smooth": "the dynamics are not smooth and finite at this point",
    "proof-unstable": "its linearisation here is unstable",
    "proof-neutral": "its linearisation here is neutral to within rounding",
    "proof-ill-conditioned": "its linearisation here is too ill-conditioned",
    "proof-weak-contraction": "its contraction here is too weak to outweigh rounding",
    "proof-region-lost": "the region in which it contracts is lost in rounding",
    "proof-exact-arithmetic": (
        "The proofs are about the method in exact arithmetic, with every decimal of the formula, the parameters and "
        "the step read exactly. Rounding in the proofs is accounted for; rounding in your own runs is not."
    ),
}
