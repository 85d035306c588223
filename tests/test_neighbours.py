"""Living in a user's process: their settings don't reach us, and ours don't stay behind."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest

import saddlescope as ss
from saddlescope.verbs.result import verb

GAME = ss.Game.from_formula("x^2 + x*y - y^2")
SETTINGS = {
    "text.usetex": True,
    "axes.formatter.use_mathtext": True,
    "font.family": "serif",
    "font.sans-serif": ["DejaVu Sans Mono"],
    "xtick.labelsize": 30,
    "axes.facecolor": "black",
    "axes.grid": True,
    "lines.linewidth": 9,
}


def pixels(figure):
    buffer = BytesIO()
    figure.savefig(buffer, format="rgba")
    return buffer.getvalue()


@pytest.mark.slow
def test_plots_ignore_the_users_settings(tmp_path):
    result = ss.run(GAME, ss.methods.GDA(0.1), start=(1, 1))
    shown = result.plot(tmp_path / "plain.png")._repr_png_()
    drawn = pixels(result.plot())
    with mpl.rc_context(SETTINGS):
        assert pixels(result.plot()) == drawn
    with mpl.rc_context(SETTINGS | {"savefig.dpi": 20, "savefig.transparent": True}):
        assert result.plot(tmp_path / "theirs.png")._repr_png_() == shown
        assert mpl.rcParams["text.usetex"]
    assert (tmp_path / "theirs.png").read_bytes() == (tmp_path / "plain.png").read_bytes()


def test_verbs_on_threads_leave_the_filters_of_warnings_alone():
    """The first verb to start is the first to end, which is the order that makes saved filters outlive their block."""
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))
    before = list(warnings.filters)

    @verb
    def overflow(began, awaited):
        began.set()
        assert awaited.wait(10)
        assert np.exp(1000) == np.inf

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(overflow, first_began, second_began)
        assert first_began.wait(10)
        second = pool.submit(overflow, second_began, first_ended)
        first.result()
        first_ended.set()
        second.result()
    assert warnings.filters == before


def test_no_module_changes_the_filters_of_warnings():
    assert not [path.name for path in Path(ss.__file__).parent.rglob("*.py") if b"catch_warnings" in path.read_bytes()]


@pytest.mark.filterwarnings("error")
def test_a_step_may_call_numpy_without_a_warning():
    squashed = ss.method(lambda game, z, step: -step * np.tanh(game.field(z)))(step=0.1)
    (run,) = ss.run(GAME, squashed, start=(1, 1)).runs.values()
    assert run.fate == "converges"
