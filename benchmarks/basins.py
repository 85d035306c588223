"""A 512 x 512 basin map with a budget of 2,000 steps. The peers only iterate; ours also labels every start.

A peer does the same work at every step, so a slow one runs the whole grid for part of the budget, and its time is
scaled up. Its iterates are checked against ours. Everything is in double precision, and may use every core.
"""

import os
import resource
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from timing import VERSUS, best, duration, fresh, table, timed, versus

RESOLUTION, BUDGET = 512, 2000
Iterate = Callable[[int], Any]
"""The rows (x, y) of the whole grid after so many steps."""


def quartic_field(x: Any, y: Any, exp: Any) -> Any:
    return x * (4 * x * x - 20) + 100 * y, y * (4 * y * y - 20) - 100 * x


def gan_field(x: Any, y: Any, exp: Any) -> Any:
    e, f = exp(y), exp(x * y)
    a, b = 0.5 / (1 + f * e), 0.5 * e / (e + f)
    return 0.2 * x - y * (a + b), 0.2 * y + (x + 1) * a + (x - 1) * b + 1 / (1 + e) - 0.5


def forsaken_field(x: Any, y: Any, exp: Any) -> Any:
    return y - 0.45 + x * (0.5 + x * x * (x * x - 2)), y * (0.5 + y * y * (y * y - 2)) - x


def dirac_field(x: Any, y: Any, exp: Any) -> Any:
    weight = 1 / (1 + exp(x * y))
    return y * weight, 0.3 * y - x * weight


@dataclass(frozen=True)
class Case:
    name: str
    params: dict[str, float]
    extragradient: bool
    step: float
    reach: float
    field: Callable[..., Any]
    """Derived by hand."""
    loss: Callable[..., Any]
    """Of x, y and softplus."""

    def problem(self) -> tuple[Any, Any]:
        import saddlescope as ss

        method = ss.methods.EGM if self.extragradient else ss.methods.GDA
        return ss.Game.from_catalog(self.name).with_params(**self.params), method(self.step)

    def starts(self) -> Any:
        ticks = self.reach * (2 * np.arange(RESOLUTION) + 1 - RESOLUTION) / RESOLUTION
        return np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)

    def update(self, field: Callable[..., Any], exp: Any) -> Callable[..., Any]:
        s, extragradient = self.step, self.extragradient

        def update(x: Any, y: Any) -> Any:
            u, v = field(x, y, exp)
            if extragradient:
                u, v = field(x - s * u, y - s * v, exp)
            return x - s * u, y - s * v

        return update


def _quartic_loss(x: Any, y: Any, sp: Any) -> Any:
    return (x**2 - 1) * (x**2 - 9) + 100 * x * y - (y**2 - 1) * (y**2 - 9)


def _gan_loss(x: Any, y: Any, sp: Any) -> Any:
    return (sp(y) + sp(-y) + sp(-y * (x + 1)) + sp(-y * (x - 1))) / 2 + 0.1 * (x**2 - y**2)


def _forsaken_loss(x: Any, y: Any, sp: Any) -> Any:
    return x * (y - 0.45) + x**2 / 4 - x**4 / 2 + x**6 / 6 - y**2 / 4 + y**4 / 2 - y**6 / 6


def _dirac_loss(x: Any, y: Any, sp: Any) -> Any:
    return -sp(-x * y) - 0.15 * y**2


TARGETED = [
    Case("quartic-super", {"alpha": 100}, True, 0.002, 4, quartic_field, _quartic_loss),
    Case("gan-2d", {"alpha": 0.2}, False, 0.2, 2, gan_field, _gan_loss),
]
UNTUNED = [
    Case("forsaken", {}, True, 0.01, 2, forsaken_field, _forsaken_loss),
    Case("dirac-gan", {"gamma": 0.3}, False, 0.1, 2, dirac_field, _dirac_loss),
]


def everyday_jax(case: Case) -> list[Iterate]:
    import jax
    import jax.numpy as jnp

    gradient = jax.grad(lambda z: case.loss(z[0], z[1], jax.nn.softplus))

    def update(_: int, z: Any) -> Any:
        move = jnp.array([-case.step, case.step])
        return z + move * gradient(z + move * gradient(z) if case.extragradient else z)

    run = jax.jit(jax.vmap(lambda z, steps: jax.lax.fori_loop(0, steps, update, z), (0, None)))
    starts = jnp.asarray(case.starts())
    return [lambda steps: np.asarray(run(starts, steps))]


def tuned_jax(case: Case) -> list[Iterate]:
    """One array for each coordinate, with several amounts of unrolling to choose from."""
    import jax
    import jax.numpy as jnp

    update, starts = case.update(case.field, jnp.exp), tuple(map(jnp.asarray, case.starts().T))

    def unrolled(times: int) -> Iterate:
        def several(_: int, z: Any) -> Any:
            for _ in range(times):
                z = update(*z)
            return z

        run = jax.jit(lambda z, steps: jax.lax.fori_loop(0, steps // times, several, z))
        return lambda steps: np.transpose(jax.block_until_ready(run(starts, steps)))

    return [unrolled(times) for times in (1, 2, 4)]


def pynamicalsys(case: Case) -> list[Iterate]:
    """The map works in place, which spares it the allocation at every step that its documented form makes."""
    from numba import njit
    from pynamicalsys import DiscreteDynamicalSystem

    jit = njit(fastmath={"contract", "reassoc", "arcp"}, error_model="numpy")
    update = jit(case.update(jit(case.field), jit(lambda t: np.exp(t))))

    @jit
    def mapping(u: Any, parameters: Any) -> Any:
        u[0], u[1] = update(u[0], u[1])
        return u

    system, starts = DiscreteDynamicalSystem(mapping=mapping, system_dimension=2, parameters=[0.0]), case.starts()
    return [lambda steps: system.trajectory(starts, steps, transient_time=steps - 1)]


PEERS = {
    "jax.grad + vmap + a loop": (everyday_jax, 50),
    "pynamicalsys": (pynamicalsys, 50),
    "hand-tuned JAX": (tuned_jax, 3),
}


def our_kernel(case: Case) -> Iterate:
    """Every start for every step, on all cores."""
    from saddlescope.systems import primary
    from saddlescope.systems.orbits import Stepper

    starts, cores = case.starts(), os.cpu_count()
    stepper = Stepper(primary(*case.problem()), starts, wide=True)

    def iterate(steps: int) -> Any:
        with ThreadPoolExecutor(cores) as pool:
            return np.vstack(list(pool.map(lambda tile: stepper(tile, 1, steps)[:, 0], np.array_split(starts, 16))))

    return iterate


def our_map(case: Case, resolution: int = RESOLUTION) -> Callable[[], Any]:
    import saddlescope as ss

    return partial(ss.basins, *case.problem(), box=(-case.reach, case.reach), resolution=resolution, budget=BUDGET)


def first_map(case: Case, resolution: int) -> tuple[float, float]:
    """The seconds, with compilation and every import but NumPy's, and the process's peak megabytes."""
    return timed(lambda: our_map(case, resolution)())[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def whole_budget(variants: list[Iterate], expected: Any) -> tuple[float, int]:
    """The fastest variant's seconds for the whole budget, and the steps that were timed."""
    for iterate in variants:
        np.testing.assert_allclose(iterate(8), expected, rtol=1e-8, atol=1e-10)
    trial, iterate = min(((best(partial(v, 16), 0, 2), v) for v in variants), key=lambda pair: pair[0])
    steps = min(BUDGET, 16 * max(2, int(0.6 / trial)))
    # What doesn't grow with the steps is counted only once.
    short, long = best(partial(iterate, 4), 0, 2), best(partial(iterate, steps), 0, 2)
    return short + (long - short) * (BUDGET - 4) / (steps - 4), steps


def main() -> None:
    # These come first because a new process inherits its parent's peak memory.
    cold = {case.name: fresh(first_map, case, RESOLUTION)[0] for case in TARGETED + UNTUNED}
    seconds, megabytes = fresh(first_map, TARGETED[0], 4096)
    import jax

    jax.config.update("jax_enable_x64", True)
    work, rows, own = RESOLUTION**2 * BUDGET / 1e6, [], []
    for case in TARGETED + UNTUNED:
        job, kernel = our_map(case), our_kernel(case)
        ends = ", ".join(f"{a.fraction:.1%} {a.fate}" for a in job().attractors)
        ours, expected = best(job, 0.7), kernel(8)
        raw = work / whole_budget([kernel], expected)[0]
        own.append([case.name, duration(ours), duration(cold[case.name]), f"{raw:,.0f}", ends])
        for peer, (prepare, target) in PEERS.items():
            if case in TARGETED or prepare is not pynamicalsys:
                theirs, steps = whole_budget(prepare(case), expected)
                cells = versus(ours, theirs, target if case in TARGETED else None)
                rows.append([case.name, peer, *cells, f"{work / theirs:,.0f}", str(steps)])
    table(["game", "against", *VERSUS, "their M steps/s", "steps timed"], rows)
    table(["game", "warm", "cold", "M steps/s, no early exit", "labels"], own)
    verdict = "met" if megabytes < 1000 else "MISSED"
    print(f"4096 x 4096 on {TARGETED[0].name}: {duration(seconds)}, peak {megabytes:.0f} MB; under 1 GB: {verdict}")


if __name__ == "__main__":
    main()
