import _thread
import os
import pickle
import signal
import sys
import threading
import time
import types

import jax.numpy as jnp
import numpy as np
import pytest
from distributed import Client, LocalCluster
from pytest import approx

import saddlescope as ss
from saddlescope.fates import attractors, jobs, sorting
from saddlescope.methods import AGDA, EGM, GDA, OGDA, PPM, Flow, Momentum
from saddlescope.stability.search import Search

formula, catalog = ss.Game.from_formula, ss.Game.from_catalog


def ends(game, method=None, **options):
    return [(a.fate, a.attracting, a.fraction) for a in ss.basins(game, method, **options).attractors]


def test_the_repelling_circle_is_the_edge_of_the_basin():
    game = catalog("quartic-sub")
    result = ss.basins(game, box=(-2, 2), resolution=512)
    point, away = result.attractors
    assert (point.fate, away.fate, point.fraction) == ("converges", "diverges", approx(0.2702, abs=1e-4))
    radius = np.hypot(*np.meshgrid(*[result.layout.ticks(0)] * 2))
    inside = result.labels["gda"] == point.label
    assert (radius[~inside].min(), radius[inside].max()) == approx((1.169835, 1.176451), abs=3e-4)


@pytest.mark.slow
@pytest.mark.parametrize("method", [EGM(0.01), Momentum(0.01, beta=0.2), PPM(0.02)])
def test_every_label_is_what_run_says(method):
    game = catalog("forsaken")
    result = ss.basins(game, method, box=[(-0.3, 0.5), (0, 0.8)], resolution=24)
    assert sorted(a.fate for a in result.attractors) == ["converges", "cycles"]
    for row in np.random.default_rng(0).choice(24**2, 12):
        (run,) = ss.run(game, method, start=result.layout(np.array([row]))[0]).runs.values()
        assert result.attractors[result.labels[method.name].flat[row]].fate == run.fate


@pytest.mark.slow
def test_nested_cycles_are_distinct_and_each_is_one():
    k = "(x^2+y^2-1)(x^2+y^2-2)(x^2+y^2-3)/10"
    game = ss.Game.from_field(f"({k}) x - y; ({k}) y + x")
    found = ss.basins(game, Flow(), box=(-2, 2), resolution=64).attractors
    assert [a.radius[0] ** 2 for a in found] == approx([3, 1])
    assert found[1].fraction == approx(2 * np.pi / 16, abs=0.01)


def test_a_saddle_is_no_attractor():
    found = ss.basins(catalog("double-well"), GDA(0.1), box=(-2, 2), resolution=33).attractors
    assert sorted(a.point[0] for a in found if a.point is not None) == [-1, 1]
    assert (found[-1].fate, found[-1].attracting, found[-1].fraction) == ("stalls", False, approx(1 / 33))


@pytest.mark.slow
def test_chaos_has_basins_too():
    assert [fate for fate, *_ in ends(catalog("double-well"), GDA(1.5), box=(-2, 2), resolution=32)] == [
        "chaotic",
        "chaotic",
        "diverges",
    ]


def test_leaving_the_box_is_not_divergence():
    assert ends(formula("x^2 + 30 x y - y^2/100"), AGDA(0.01), box=(-1, 1), resolution=16) == [("converges", True, 1)]


@pytest.mark.slow
def test_families_and_slow_divergence():
    assert ends(formula("x y"), AGDA(0.1), resolution=32) == [("cycles", False, 1)]
    assert ends(formula("x y"), GDA(1e-4), resolution=32) == [("diverges", None, 1)]
    assert ends(formula("x y1", max="y1,y2"), EGM(0.3), samples=500) == [("converges", False, 1)]


def test_a_short_budget_leaves_starts_undecided():
    found = ends(catalog("quartic-sub"), box=(-2, 2), resolution=64, budget=30)
    assert "undecided" in [fate for fate, *_ in found]
    assert sum(fraction for *_, fraction in found) == approx(1)


def test_a_small_attractor_beside_a_large_one_keeps_its_basin():
    game = formula("x^2/2 - 0.1exp(-400(x - 1)^2) - y^2/2")
    result = ss.basins(game, GDA(0.01), box=(-2, 2), resolution=200)
    z = result.layout.ticks(0)
    for _ in range(5000):
        z = z - 0.01 * (z + 80 * (z - 1) * np.exp(-400 * (z - 1) ** 2))
    assert [a.point[0] for a in result.attractors] == approx([0, z[-1]], abs=1e-9)
    assert (result.labels["gda"] == (z > 0.5)).all()


@pytest.mark.slow
def test_array_sized_games_run_batched():
    game = ss.Game.from_jax(
        lambda x, y: x[0] ** 4 / 4 - x[0] ** 2 / 2 + (x[1:] @ x[1:] - y @ y) / 2, jnp.zeros(150), jnp.zeros(150)
    )
    found = ss.basins(game, GDA(0.2), box=(-2, 2), resolution=4).attractors
    assert sorted((round(a.point[0]), a.fraction) for a in found) == [(-1, 0.5), (1, 0.5)]


@pytest.mark.slow
def test_results_save_whole_and_convert(tmp_path):
    result = ss.basins(catalog("quartic-sub"), "gda,egm", box=(-2, 2), resolution=16)
    result.save(tmp_path / "map.npz")
    stored = ss.load(tmp_path / "map.npz")
    assert stored.to_dict() == result.to_dict()
    assert stored.to_xarray().identical(result.to_xarray())
    assert (stored.to_xarray().label.sel(algorithm="egm") == result.labels["egm"]).all()
    (tmp_path / "cut.npz").write_bytes((tmp_path / "map.npz").read_bytes()[:-50])
    with pytest.raises(ss.InputError, match="not a whole result"):
        ss.load(tmp_path / "cut.npz")


def test_a_file_of_format_1_opens():
    stored = ss.load(os.path.join(os.path.dirname(__file__), "data", "basins-format-1.npz"))
    assert stored.to_dict()["settings"]["gda"]["step"] == 0.002
    assert stored.arrays["label"].values.shape == (1, 8, 8)


def test_an_interrupt_keeps_the_finished_part(monkeypatch):
    original, tiles = sorting.Sorter.__call__, []

    def interrupting(self, starts, stop=None):
        if stop:
            tiles.append(len(starts))
            if len(tiles) == 8:
                _thread.interrupt_main()
        return original(self, starts, stop)

    monkeypatch.setattr(sorting.Sorter, "__call__", interrupting)
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread can be interrupted")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        result = ss.basins(catalog("quartic-sub"), box=(-2, 2), resolution=2048)
    finally:
        signal.signal(signal.SIGINT, handler)
    shares = {a.fate: a.fraction for a in result.attractors}
    assert result.interrupted
    assert 0 < shares["diverges"] < 0.5 < shares["undecided"]


@pytest.mark.slow
def test_a_cluster_gives_the_same_answer_though_a_worker_dies():
    game, options = catalog("forsaken"), {"box": (-2, 2), "resolution": 1024}
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        victim, killed = next(iter(client.run(os.getpid).values())), []

        def kill_once_busy():
            for _ in range(6000):
                states = [task.state for task in list(cluster.scheduler.tasks.values())]
                if states.count("memory") > 1 and {"processing", "queued"} & set(states):
                    os.kill(victim, signal.SIGKILL)
                    killed.append(victim)
                    break
                time.sleep(0.005)

        killer = threading.Thread(target=kill_once_busy)
        killer.start()
        spread = ss.basins(game, client=client, **options)
        killer.join()
        sweep = {"vary": {"alpha": (100, 200), "step": (0.001, 0.003)}, "resolution": 20}
        plane = ss.phase(catalog("quartic-super"), client=client, **sweep)
        arrays = ss.Game.from_jax(lambda x, y: (x @ x - y @ y) / 2 + x @ y, jnp.ones(110), jnp.ones(110))
        runs = ss.phase(arrays, GDA(), vary={"step": (0.5, 1.5), "ratio": (0.9, 1.1)}, resolution=2, client=client)
    assert killed
    assert spread.to_xarray().identical(ss.basins(game, **options).to_xarray())
    assert plane.to_xarray().identical(ss.phase(catalog("quartic-super"), **sweep).to_xarray())
    assert runs.shares["gda"] == {"converges": 0.5, "diverges": 0.5}


@pytest.mark.slow
def test_a_slow_drift_diverges_unless_something_far_out_stops_it():
    assert ends(formula("x + softplus(x) - y^2"), GDA(0.1), resolution=8) == [("diverges", None, 1)]
    assert ends(formula("sqrt(1 + (x + 3e4)^2) - y^2"), GDA(0.1), resolution=8) == [("converges", True, 1)]


def test_the_default_slice_avoids_an_invariant_plane():
    game = formula("x1 y1 + 2 x2 y2 + (x1^2 + x2^2)/10 - y1^4/4 - y2^4/4 + x1^4/4")
    assert ends(game, GDA(0.1), box=(-1, 1), resolution=8) == [("cycles", True, 1)]


@pytest.mark.slow
def test_a_cycle_that_grazes_the_edge_of_its_basin():
    # Predator and prey: the cycle passes within 1e-4 of an axis, beyond which orbits escape.
    game = ss.Game.from_field("x y/(1 + x) - x(1 - x/5); y(0.3 - x/(1 + x))")
    assert ends(game, Flow(), box=(0, 8), resolution=24) == [("cycles", True, 1)]


BUMP = "x^2/20 - x*y/5 - y^2/20 - 0.3*exp(-12*((x-2)^2+(y+0.6)^2))"


def plain_optimistic_labels(starts):
    def field(z):
        x, y = z
        bump = 7.2 * np.exp(-12 * ((x - 2) ** 2 + (y + 0.6) ** 2))
        return np.array([x / 10 - y / 5 + bump * (x - 2), x / 5 + y / 10 - bump * (y + 0.6)])

    z = starts.T
    before = field(z)
    for _ in range(3000):
        now = field(z)
        z, before = z - 0.1 * (2 * now - before), now
    return np.hypot(*z) > 1


@pytest.mark.slow
@pytest.mark.parametrize("points_known", [True, False])
def test_a_trap_that_holds_another_basin_is_caught(monkeypatch, points_known):
    if not points_known:
        monkeypatch.setattr(attractors, "find_points", lambda *_, **__: Search([]))
    result = ss.basins(formula(BUMP), OGDA(0.1), resolution=48)
    origin, well = result.attractors
    assert (*origin.point, *well.point) == approx((0, 0, 1.765217, -0.266599), abs=1e-6)
    assert result.checked > 0
    expected = plain_optimistic_labels(result.layout(np.arange(48**2)))
    assert (result.labels["ogda"].ravel() == expected).all()


@pytest.mark.slow
def test_the_error_of_a_sampled_share_covers_the_truth():
    game, truth = formula("(x + 1)^2 (x - 1)^2 - y^2"), 0.25
    covered = []
    for seed in range(40):
        result = ss.basins(game, GDA(0.01), box=[(-0.5, 1.5), (-1, 1)], samples=100, seed=seed)
        (left,) = [end for end in result.attractors if end.point[0] < 0]
        covered.append(abs(left.fraction - truth) <= left.fraction_error < 0.11)
    assert np.mean(covered) >= 0.9
    assert f"{left.fraction:.0%} ± " in str(result)


def test_a_users_method_reaches_workers_that_lack_its_module(monkeypatch):
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    exec(
        "import saddlescope as ss\n@ss.method\ndef half(game, z, step): return -step * game.field(z) / 2", vars(module)
    )
    payload = jobs._packed(module.half(0.1))
    monkeypatch.delitem(sys.modules, "mine")
    assert ends(formula("x^2 - y^2"), pickle.loads(payload), resolution=4) == [("converges", True, 1)]
