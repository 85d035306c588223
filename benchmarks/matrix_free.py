"""A matrix-free verdict against a dense Jacobian with numpy.linalg.eigvals, and its growth with size.

Usage: python benchmarks/matrix_free.py [DATA]. DATA is as for --data; without it, random rows of CIFAR-10's shape.
With `--scaling`, only the second table is printed.
"""

import resource
import subprocess
import sys
import time

import numpy as np

import saddlescope as ss
from saddlescope.stability.local import Local
from saddlescope.stability.search import find_points
from saddlescope.systems import Map

STEP = 0.2


def verdict(game):
    """The point and GDA's spectral radius there, compilation included."""
    began = time.perf_counter()
    system = Map(game, ss.methods.GDA(STEP))
    (point,) = find_points(system, None).points
    local = Local.of(system, point)
    assert local.judgement.verdict != "undecided"
    return time.perf_counter() - began, float(np.exp(local.spectrum.rate))


def against_dense(data):
    game = ss.Game.from_catalog("gan-one-layer", data)
    ours, radius = verdict(game)
    began = time.perf_counter()
    # The peer gets its Jacobian in closed form, which is faster than any differentiation.
    rows, size = game.engine.held, game.players.length("x")
    rows, eye = np.asarray(rows), np.eye(size)
    jacobian = np.block([[0 * eye, eye / 2], [-eye / 2, (rows.T @ rows / len(rows) + eye) / 4]])
    dense = np.abs(1 - STEP * np.linalg.eigvals(jacobian)).max()
    theirs = time.perf_counter() - began
    print(f"{game.size} variables: ours {ours:.2f} s, dense {theirs:.1f} s, {theirs / ours:.0f}x (target 20x)")
    print(f"spectral radius: ours {radius:.7f}, dense {dense:.7f}")


def at_size(size):
    import jax.numpy as jnp

    curvature = np.r_[3.0, np.linspace(0.5, 2, size // 2 - 1)]

    def objective(x, y):
        return (curvature * x) @ x / 2 + jnp.roll(x, 1) @ jnp.tanh(y) + jnp.sum(x) / 10 - y @ y / 2

    seconds, _ = verdict(ss.Game.from_jax(objective, np.zeros(size // 2), np.zeros(size // 2)))
    print(
        f"{size:>9,} variables: {seconds:5.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--size"]:
        at_size(int(sys.argv[2]))
    else:
        for size in (10**4, 10**5, 10**6):
            subprocess.run([sys.executable, __file__, "--size", str(size)], check=True)
        if sys.argv[1:] != ["--scaling"]:
            against_dense(
                sys.argv[1] if sys.argv[1:] else np.random.default_rng(0).integers(0, 256, (4000, 3072), dtype=np.uint8)
            )
