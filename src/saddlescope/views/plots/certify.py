"""The proved regions, over a sampled map of the basins."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ...stability.portrait import plane_of
from ...verbs.certify import Certificate
from .basins import draw_basins
from .style import legend, panels


def plot(result: Certificate) -> Figure:
    figure, axes = panels(len(result.settings), result.problem.formula, size=(5.2, 5.8))
    for panel, label in zip(axes, result.settings, strict=True):
        _draw(panel, result, label)
        legend(panel, loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=2)
    return figure


def _draw(axes: Axes, result: Certificate, label: str) -> None:
    i, j = plane_of(result.game)
    own, odes = ([r for r in regions if r.method == label] for regions in (result.regions, result.ode_regions))
    through = (own + odes)[0].point if own + odes else None
    # In more dimensions the map is one slice, and only the regions centred on it belong there.
    hidden = np.setdiff1d(np.arange(result.game.size), [i, j])
    shown = [r for r in own + odes if through is not None and np.allclose(r.point[hidden], through[hidden])]
    outlines, box = [region.outline(i, j) for region in shown], result.box.copy()
    if shown:
        low, high = np.vstack(outlines).min(axis=0), np.vstack(outlines).max(axis=0)
        pad = 0.35 * (high - low).max()
        near = np.column_stack([low - pad, high + pad])
        cropped = np.clip(near, box[:, :1], box[:, 1:])
        box = cropped if (cropped[:, 0] < cropped[:, 1]).all() else near
    draw_basins(axes, result.basins(label, box, through), label)
    for region, outline in zip(shown, outlines, strict=True):
        style, name = ("-", "proved") if any(region is r for r in own) else ("--", "proved for the ODE")
        if i == j:
            for end in outline.min(), outline.max():
                axes.plot([end, end], box[i], style, color="black", label=name)
        else:
            axes.plot(outline[:, i], outline[:, j], style, color="black", lw=1.6 if style == "-" else 1.0, label=name)
    for gap in result.not_excluded:
        corner, (width, height) = (gap.box[i, 0], gap.box[j, 0]), np.ptp(gap.box[[i, j]], axis=1)
        axes.add_patch(Rectangle(corner, width, height, fill=False, hatch="//", ec="#444444", label="not excluded"))
    if hidden.size:
        axes.set_title(f"{axes.get_title()}, on a slice")
