"""What a diagnosis costs: Jacobian products against SciPy's eigs, and time and memory at a million parameters.

python benchmarks/diagnosis.py
"""

import itertools
import resource
import sys
import time

import numpy as np
import torch
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs
from torch import nn
from torch.nn.functional import softplus

import saddlescope as ss
from saddlescope.training.checkpoint import Setup
from saddlescope.training.ends import ends

BASES = (4, 6, 8, 12, 20, 30, 45, 70, 100)
LIMIT = 400


def trained_gan(width, make_optimizer, steps, dtype):
    """On a ring of eight Gaussians, with one batch held fixed for the losses that are returned."""
    torch.manual_seed(0)
    networks = generator, discriminator = [
        nn.Sequential(nn.Linear(2, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, n)).to(dtype)
        for n in (2, 1)
    ]
    optimizers = [make_optimizer(network.parameters()) for network in networks]

    def losses():
        fake = discriminator(generator(noise))
        return softplus(-fake).mean(), softplus(-discriminator(real)).mean() + softplus(fake).mean()

    for _ in range(steps):
        angles, noise = torch.randint(8, (128,)) * torch.pi / 4, torch.randn(128, 2, dtype=dtype)
        real = 2 * torch.stack([angles.cos(), angles.sin()], dim=1) + 0.1 * torch.randn_like(noise)
        for player, optimizer in enumerate(optimizers):
            optimizer.zero_grad()
            losses()[player].backward(inputs=list(networks[player].parameters()))
            optimizer.step()
    return losses, optimizers


def tuned_eigs(at, start, which, target, residual):
    """The fewest products with which eigs reaches this residual, over all basis sizes, and in each over tolerances.

    It is told the size of the answer, to turn the residual into its relative tolerance.
    """
    best = LIMIT
    for basis, slack in itertools.product(BASES, (1, 3)):
        if basis >= best:
            break
        before = at.products
        operator = LinearOperator((len(start),) * 2, at.product, dtype=float)
        restarts = max(1, 2 * (best - basis) // basis)
        try:
            values, vectors = eigs(
                operator, 1, None, None, which, start, basis, restarts, slack * residual / abs(target)
            )
        except ArpackNoConvergence:
            continue
        used, value, v = at.products - before, values[0], vectors[:, 0]
        reached = np.linalg.norm(at.product(v.real) + 1j * at.product(v.imag) - value * v) <= residual
        if reached and min(abs(value - target), abs(value.conjugate() - target)) <= 100 * residual:
            best = min(best, used)
    return best


def default_eigs(at, start, which, target, residual):
    before, operator = at.products, LinearOperator((len(start),) * 2, at.product, dtype=float)
    try:
        eigs(operator, 1, which=which, v0=start, maxiter=LIMIT // 10, tol=residual / abs(target))
    except ArpackNoConvergence:
        return LIMIT
    return at.products - before


def products():
    print("Products for both ends of the spectrum. eigs is LM plus SR, with k = 1 and the same start and residual.")
    print("parameters  residual/‖J‖  saddlescope  tuned eigs  ratio  default basis")
    for width in (30, 100):
        losses, optimizers = trained_gan(width, lambda p: torch.optim.SGD(p, 0.05), 500, torch.float64)
        with Setup(losses, optimizers, "simultaneous", None, None).at(None, None, [()]) as at:
            start = np.random.default_rng(0).normal(size=len(at.free))
            for tolerance in (1e-3, 1e-6):
                before = at.products
                values = ends(at.product, start, LIMIT, tolerance).values
                ours, residual = at.products - before, tolerance * abs(values[0])
                targets = {"LM": values[0], "SR": values[values.real.argmin()]}
                tuned = sum(tuned_eigs(at, start, *pair, residual) for pair in targets.items())
                plain = sum(default_eigs(at, start, *pair, residual) for pair in targets.items())
                print(f"{len(start):>10,} {tolerance:>13.0e} {ours:>12} {tuned:>11} {ours / tuned:>6.2f} {plain:>14}")


def scale():
    losses, optimizers = trained_gan(705, lambda p: torch.optim.Adam(p, 2e-4, (0.5, 0.999)), 50, torch.float32)
    began = time.perf_counter()
    result = ss.diagnose(losses, optimizers, "alternating")
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\n{result.parameters:,} parameters, Adam, alternating, float32, {torch.get_num_threads()} thread(s):")
    print(f"{seconds:.0f} s and {peak / 1e9:.2f} GB at the peak")
    print(f"{result.products} products and {len(result.rollouts)} rollouts")


if __name__ == "__main__":
    products()
    scale()
