from collections.abc import Iterator

import numpy as np

from ...training.reading import Finding
from ...training.rollouts import Rollout
from ...verbs.diagnose import Diagnosis
from ..words import count, listed, num, pace, page, sentence, table

_MEANING = {
    "overshoot": "The rates are too high for the curvature. Lower them; looking ahead would halve the ceiling.",
    "rotation": "The players chase each other round. Damp the motion, alternate, or look ahead.",
    "negative real part": "The game itself pushes the weights away. Regularise; a smaller step only slows it.",
}
_CHANGES = {
    "none": "no change",
    "lower rates": "multiply all rates by {}",
    "damp": "damp: penalise ({}/2)‖w − w_now‖²",
    "alternate": "alternate the updates",
    "look ahead": "look ahead (extragradient)",
    "regularise": "regularise: penalise ({}/2)‖w‖²",
}


def text(result: Diagnosis) -> str:
    return page(
        map(sentence, headline(result)),
        *(_cause(result, finding) for finding in result.causes),
        _batches(result),
        map(sentence, result.notes),
        _facts(result),
    )


def headline(result: Diagnosis) -> Iterator[str]:
    size = f"‖F‖ = {num(result.gradient_norm, 3)}{' for the mean of the batches' * bool(result.batches)}"
    if result.stationary:
        yield f"These weights are stationary ({size})."
    else:
        yield f"These weights are not stationary ({size}), so this describes the next steps, not where training ends."
    yield f"The verdict is {result.verdict}: {result.reason}."
    yield _ceiling(result)


def _ceiling(result: Diagnosis) -> str:
    factor, fails = num(result.step_ceiling, 3), "overshoots" if result.ceiling_cause == "overshoot" else "spirals out"
    if result.ceiling_cause is None:
        return "No mode was found that higher learning rates would make overshoot or spiral out."
    if not result.step_ceiling:
        return "The step ceiling is 0: an undamped rotation spirals out at any learning rate."
    if result.ceiling_is_upper_bound:
        return (
            f"The step ceiling is at most {factor} times the present learning rates, where a mode {fails}. "
            "This is an upper bound, from part of the spectrum."
        )
    return f"The step ceiling is {factor} times the present learning rates; above it a mode {fails}."


def change(rollout: Rollout) -> str:
    return _CHANGES[rollout.change].format(num(rollout.value))


def _cause(result: Diagnosis, finding: Finding) -> Iterator[str]:
    period = f", with a period of {num(finding.period, 3)} steps" if finding.period else ""
    others = f" (the fastest of {finding.modes:,} found)" if finding.modes > 1 else ""
    rough = f" Its growth is only known to {finding.error / finding.growth:.0%}."
    rough *= finding.error > 0.05 * finding.growth
    yield sentence(f"{finding.cause.capitalize()}: {pace(finding.growth)}{period}{others}.{rough}")
    yield sentence(f"It lives in {listed([f'{name} ({share:.0%})' for name, share in finding.layers.items()])}.", "  ")
    yield sentence(_MEANING[finding.cause], "  ")
    if finding.cause == "negative real part" and not result.stationary:
        yield sentence(
            "Away from an equilibrium, healthy runs have such modes too, and a strong penalty can swamp the loss. "
            "Deal with any other cause first.",
            "  ",
        )
    if tried := [rollout for rollout in result.rollouts if rollout.cause == finding.cause]:
        rows = [[change(r), f"{r.steps:,}", f"×{num(r.gap, 3)}, {r.outcome}", num(r.gradient_norm, 3)] for r in tried]
        yield table([["tried on a copy", "steps", "gap between two runs", "final ‖F‖"], *rows], "    ")
        if tried[0].outcome != "grows":
            yield sentence(
                "The gap didn't grow in the unchanged run, so these trials prove little: the mode is too slow for "
                "them (raise rollout), or it fades as the weights move on.",
                "  ",
            )
        elif all(rollout.outcome == "grows" for rollout in tried):
            yield sentence("No remedy helped in its trial, so don't rely on the advice above.", "  ")


def _batches(result: Diagnosis) -> Iterator[str]:
    if result.batches:
        yield f"Across {count(len(result.batches), 'batch')} (the details above are for their mean):"
        names = {
            "gradient_norm": "‖F‖",
            "largest_eigenvalue": "largest |eigenvalue|",
            "growth": "growth per step",
            "step_ceiling": "step ceiling",
        }
        columns = {label: sorted(getattr(batch, key) for batch in result.batches) for key, label in names.items()}
        rows = [[label, *(num(v[i], 3) for i in (0, len(v) // 2, -1))] for label, v in columns.items()]
        yield table([["", "lowest", "middle", "highest"], *rows])


def _eigenvalue(result: Diagnosis, index: int) -> str:
    value, residual = result.eigenvalues[index], result.residuals[index]
    pair = f" ± {num(abs(value.imag), 4)}i" if value.imag else ""
    return f"{num(value.real, 4)}{pair}" + (f" (residual {num(residual, 1)})" if residual else "")


def _facts(result: Diagnosis) -> str:
    counts = f", {':'.join(map(str, result.updates))} updates" if max(result.updates) > 1 else ""
    left = int(np.argmin(result.eigenvalues.real))
    rows = [
        ("J", f"largest {_eigenvalue(result, 0)}; leftmost {_eigenvalue(result, left)}"),
        ("growth", f"{num(result.growth, 4)} ± {num(result.growth_error, 1)} per step"),
        *([("neutral", f"{count(result.neutral_modes, 'mode')} found")] if result.neutral_modes else []),
        ("read as", f"{count(result.parameters, 'free parameter')}, {result.order}{counts}"),
        ("cost", count(result.products, "Jacobian product")),
    ]
    return table(rows, "")
