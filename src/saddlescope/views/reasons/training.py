"""Diagnoses of a training run."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {
    "mode-grows": lambda causes, whole: f"a mode grows, from {' and '.join(causes)}",
    "modes-decay": lambda causes, whole: "every mode decays" if whole else "every mode found decays",
    "fresh-optimiser": "an adaptive optimiser has no second moments yet, so its rates are still unknown",
    "edge-of-stability": "the adaptive rates are at the edge of overshoot, so go by the ceiling",
    "weight-on-bound": "a weight rests on its bound without being pressed against it, where the step has a kink",
    "weights-on-kink": "the weights sit on a kink, where the gradient jumps and J says nothing",
    "batches-disagree": (
        "no mode of the mean loss grows, but one does on {count} of the batches, so sampling may decide"
    ),
    "moments-frozen": (
        "Second moments and bias corrections are frozen at the values that the next step would use, so this holds "
        "for a time that is short against both 1/(1 − β2) and the steps taken so far. As gradients shrink, "
        "adaptive rates rise until they reach the ceiling."
    ),
    "jacobian-frozen": (
        "J is taken at the present weights for every update of a step. The errors leave out how it changes."
    ),
    "weights-held": "Held at a bound and left out: {count:,} of the weights.",
    "perhaps-clamped": "{layer} is at zero and pushed below it. If your loop clamps it, pass bounds.",
}
