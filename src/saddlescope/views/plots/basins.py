"""Each start in the colour of its end, darker where it takes longer, under the attractors themselves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ...fates.starts import Grid
from ...numerics.arrays import Floats
from ...stability.portrait import plane_of
from ...verbs.basins import Attractor, Basins
from ..text.basins import share
from ..words import num, point, setting
from .style import FATE_COLOURS, PALETTE, label_plane, legend_below, panels

SHADING = "darker starts take longer"


def plot(result: Basins) -> Figure:
    figure, axes = panels(len(result.labels), result.problem.formula, size=(5.2, 5.6))
    for panel, label in zip(axes, result.labels, strict=True):
        draw_basins(panel, result, label)
        legend_below(panel, title=SHADING)
    return figure


def end_colours(ends: list[Attractor]) -> list[str]:
    """The first end of each fate has that fate's colour, and further attractors take the unused ones."""
    fates = [a.fate for a in ends]
    spare = [
        colour for colour in (*PALETTE[2:5], *PALETTE[6:4:-1]) if colour not in [FATE_COLOURS[fate] for fate in fates]
    ]
    repeats = [i for i, fate in enumerate(fates) if fate in fates[:i] and fate != "undecided"]
    return [
        spare[repeats.index(i) % len(spare)] if i in repeats else FATE_COLOURS[fate] for i, fate in enumerate(fates)
    ]


def picture(result: Basins, label: str, most: int = 1024) -> Floats:
    """RGB values, for at most so many starts along each axis."""
    thin = (slice(None, None, -(-len(result.labels[label]) // most)),) * result.labels[label].ndim
    labels, steps = result.labels[label][thin], result.steps[label][thin]
    table = np.array([to_rgb(c) for c in end_colours([a for a in result.attractors if a.method == label])])
    steps = np.log(np.maximum(steps, steps[steps > 0].min() if steps.any() else 1))
    depth = 0.55 + 0.3 * (steps - steps.min()) / (np.ptp(steps) or 1)
    return 1 - depth[..., None] * (1 - table[labels])


def name(a: Attractor) -> str:
    where = f" {point(a.point, 3)}" if a.point is not None else " (family)" if a.attracting is False else ""
    if a.radius is not None:
        where += (
            f" (size {num(a.size, 3)} about {point(a.centre, 2)})" if np.any(a.centre) else f" (size {num(a.size, 3)})"
        )
    return f"{a.fate}{where}: {share(a.fraction)}"


def draw_basins(axes: Axes, result: Basins, label: str) -> tuple[int, int]:
    layout, ends = result.layout, [a for a in result.attractors if a.method == label]
    i, j = (layout.axes[0], layout.axes[-1]) if isinstance(layout, Grid) else plane_of(result.game)
    if isinstance(layout, Grid):
        image = picture(result, label).reshape(-1, min(layout.resolution, len(picture(result, label))), 3)
        axes.imshow(
            image, origin="lower", extent=(*result.box[i], *result.box[j]), aspect="auto", interpolation="nearest"
        )
    else:
        rows = np.arange(layout.count)[:: -(-layout.count // 20000)]
        across, up = layout(rows)[:, [i, j]].T
        axes.scatter(across, up, c=picture(result, label, 20000), s=5, linewidths=0)
    for k, (a, colour) in enumerate(zip(ends, end_colours(ends), strict=True)):
        if k < 7 or k >= len(ends) - 2:
            axes.plot([], [], "s", color=colour, alpha=0.7, mew=0, label=name(a))
        if a.point is not None:
            axes.plot(a.point[i], a.point[j], "o", color=colour, mec="black", ms=6)
        elif a.shape is not None:
            axes.plot(*a.shape[:8192, [i, j]].T, ".", color="black", ms=6 if len(a.shape) <= 64 else 0.8)
    label_plane(axes, result.game, result.box.T, (i, j))
    axes.set_title(setting(result.settings[label]))
    return i, j
