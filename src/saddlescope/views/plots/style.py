"""What all plots share: colours that colour-blind readers can tell apart, panels, and the plane of a game."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from threading import RLock
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from ...games.game import Game
from ...numerics.arrays import Floats
from ...stability.portrait import field_on_plane, plane_of

# Okabe and Ito's palette.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C8C00", "#000000"]
FATE_COLOURS = {
    "converges": PALETTE[0],
    "cycles": PALETTE[4],
    "diverges": PALETTE[1],
    "chaotic": PALETTE[3],
    "stalls": PALETTE[2],
    "boundary": PALETTE[6],
    "undecided": "#999999",
}
GREY = "#8a8a8a"
STYLE: dict[Any, Any] = {
    "figure.dpi": 110,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "legend.fontsize": 8.5,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "text.parse_math": False,  # a user's text stays text
    "agg.path.chunksize": 5000,
}
# How fonts are embedded is a publisher's demand on the user, and doesn't change the picture.
_EMBEDDING = r"\.fonttype$"
_DRAWING = RLock()  # Matplotlib's settings belong to the whole process.


@contextmanager
def styled() -> Iterator[None]:
    """Our settings over Matplotlib's defaults, in place of the user's."""
    with _DRAWING, np.errstate(all="ignore"):
        embedding = dict(matplotlib.rcParams.find_all(_EMBEDDING))
        with matplotlib.style.context(["default", STYLE | embedding]):
            yield


class Picture(Figure):
    """A figure that keeps its style whenever it is drawn, and shows itself in a notebook without pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        with styled():  # Ticks are made, and fonts found, only now.
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        with styled():
            self.savefig(buffer, format="png")
        return buffer.getvalue()


def colours(labels: Iterable[str]) -> dict[str, str]:
    return {label: PALETTE[i % len(PALETTE)] for i, label in enumerate(labels)}


def panels(
    count: int, title: str = "", columns: int = 3, size: tuple[float, float] = (4.6, 4.1)
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Picture(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    if title:
        room = 55 * columns  # characters
        figure.suptitle(title if len(title) <= room else title[:room] + "…", fontsize=10, color="#444444")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def legend(axes: Axes, **options: Any) -> None:
    """Each label once."""
    handles, labels = axes.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    if entries:
        axes.legend(entries.values(), entries.keys(), **options)


def legend_below(axes: Axes, **options: Any) -> None:
    """Where it hides nothing, and its markers can't be taken for data."""
    legend(axes, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, **options)


def log_scale(axes: Axes, axis: str = "y") -> None:
    """With plain labels, since mathematical text is switched off."""
    getattr(axes, f"set_{axis}scale")("log")
    getattr(axes, f"{axis}axis").set_major_formatter(lambda value, _: f"{value:.3g}".replace("e+0", "e"))
    getattr(axes, f"{axis}axis").set_minor_formatter(lambda value, _: "")


def frame(points: Sequence[Floats], least: float = 0.0) -> Floats:
    """Corners that hold the points with a margin."""
    cloud = np.vstack(points)
    low, high = cloud.min(axis=0), cloud.max(axis=0)
    width = np.maximum(high - low, max(least, 0.3 * float((high - low).max())) or 2.0)
    return (low + high) / 2 + np.outer([-0.6, 0.6], np.maximum(width, 1e-9 * np.abs(low)))


def label_plane(axes: Axes, game: Game, corners: Floats, plane: tuple[int, int]) -> None:
    i, j = plane
    axes.set(xlim=corners[:, i], ylim=corners[:, j], xlabel=game.variables[i], ylabel=game.variables[j])
    axes.yaxis.set_visible(i != j)


def portrait(axes: Axes, game: Game, corners: Floats, through: Floats, streams: bool = True) -> tuple[int, int]:
    """Label the plane of the players' first variables, draw −F on it, and return those variables' places."""
    i, j = plane_of(game)
    if streams and game.size > 1 and (grid := field_on_plane(game, corners, through)):
        axes.streamplot(*grid, color="#cfcfcf", linewidth=0.6, density=0.9, arrowsize=0.7, zorder=1)
    label_plane(axes, game, corners, (i, j))
    return i, j
