"""The spectrum of J, the growth of the step's modes, where they live, and how each remedy fared."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...training.reading import Finding
from ...verbs.diagnose import Diagnosis
from ..text.diagnose import change
from ..words import num
from .style import GREY, PALETTE, colours, legend, log_scale, panels

_CAUSES = {"overshoot": PALETTE[1], "rotation": PALETTE[4], "negative real part": PALETTE[3]}


def plot(result: Diagnosis) -> Figure:
    ceiling = f"{'≤ ' * result.ceiling_is_upper_bound}{num(result.step_ceiling, 3)}"
    title = f"{result.verdict}, {'' if result.stationary else 'not '}stationary, step ceiling {ceiling}"
    figure, axes = panels(2 + 2 * len(result.causes), title, columns=2, size=(5.2, 3.5))
    _spectrum(axes[0], result)
    _modes(axes[1], result)
    for finding, left, right in zip(result.causes, axes[2::2], axes[3::2], strict=True):
        _layers(left, finding)
        _rollouts(right, result, finding)
    return figure


def _spectrum(axes: Axes, result: Diagnosis) -> None:
    values = result.eigenvalues
    axes.axhline(0, color=GREY, lw=0.5)
    axes.axvline(0, color=GREY, lw=0.5)
    axes.errorbar(values.real, values.imag, xerr=result.residuals, fmt="o", ms=4, color=PALETTE[0], lw=0.8)
    title = "Eigenvalues of J" + " that were found" * result.ceiling_is_upper_bound
    axes.set(title=title, xlabel="real part", ylabel="imaginary part")


def _modes(axes: Axes, result: Diagnosis) -> None:
    modes = result.modes
    turn = np.abs(np.angle(1 + modes.increments))
    # Fast decay would squash the modes that matter against the axis.
    shown = modes.growth >= -10 * max(abs(result.growth), float(np.quantile(np.abs(modes.growth), 0.25)))
    decaying = modes.growth < -modes.error
    kinds = [("decays", decaying, PALETTE[0]), ("neutral or unresolved", ~decaying & ~modes.growing, GREY)]
    kinds += [(cause, modes.growing & (modes.causes == cause), colour) for cause, colour in _CAUSES.items()]
    axes.axhline(0, color=GREY, lw=0.5)
    for label, chosen, colour in kinds:
        if (here := chosen & shown).any():
            axes.plot(turn[here], modes.growth[here], "o", ms=4, color=colour, label=label)
    axes.set(title="The least stable modes of a step", xlabel="turn per step (radians)", ylabel="growth per step")
    legend(axes)


def _layers(axes: Axes, finding: Finding) -> None:
    places = -np.arange(len(finding.layers))
    axes.barh(places, list(finding.layers.values()), height=0.35, color=_CAUSES[finding.cause])
    for place, name in zip(places, finding.layers, strict=True):
        axes.text(0.01, place + 0.24, name[-60:])
    axes.set(title=f"{finding.cause.capitalize()}: where it lives", xlabel="share of the mode")
    axes.set(xlim=(0, 1), ylim=(-4.5, 0.7), yticks=[])


def _rollouts(axes: Axes, result: Diagnosis, finding: Finding) -> None:
    tried = {change(rollout): rollout for rollout in result.rollouts if rollout.cause == finding.cause}
    if not tried:
        axes.set_axis_off()
        return
    for label, colour in colours(tried).items():
        axes.plot(tried[label].gaps, color="black" if tried[label].change == "none" else colour, label=label)
    log_scale(axes)
    if np.ptp(np.log10(axes.get_ylim())) < 1.5:  # Too narrow for powers of ten to label it.
        axes.set_yscale("linear")
    axes.set(title=f"{finding.cause.capitalize()}: remedies on a copy", xlabel="step", ylabel="gap between two runs")
    legend(axes)
