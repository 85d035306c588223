"""The independent routes are real optimiser loops and dense eigenvalues."""

import copy
import json
import random
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from torch import nn
from torch.nn.functional import softplus
from torch.optim import SGD, Adam, AdamW, RMSprop

import saddlescope as ss
from saddlescope.numerics.krylov import Arnoldi
from saddlescope.stability.judge import FlowModes, causes
from saddlescope.training.ends import ends

torch.set_num_threads(1)
ORDERS = [("simultaneous", (1, 1)), ("alternating", (1, 1)), ("alternating", (1, 3))]
MIXED = np.array([[-0.4, 0.1, 1.0, 0.3], [0.1, 0.9, -0.5, 0.8], [-1.0, 0.5, 0.2, 0.05], [-0.3, -0.8, 0.05, 0.6]])
BILINEAR = [[0.0, 1.0], [-1.0, 0.0]]


def quadratic(jacobian, dtype=torch.float64, split=None):
    """Two players at the origin whose field is Jz. J's diagonal blocks must be symmetric."""
    j = torch.tensor(np.asarray(jacobian), dtype=dtype)
    n = split or len(j) // 2
    x, y = (torch.zeros(size, dtype=dtype, requires_grad=True) for size in (n, len(j) - n))
    a, b, c, d = (part.contiguous() for part in (j[:n, :n], j[:n, n:], j[n:, :n], j[n:, n:]))
    return x, y, lambda: (x @ (a @ x / 2 + b @ y), y @ (c @ x + d @ y / 2))


def with_sgd(jacobian, rate, order="simultaneous", dtype=torch.float64, momentum=0.0, **options):
    x, y, losses = quadratic(jacobian, dtype)
    return ss.diagnose(losses, [SGD([p], rate, momentum) for p in (x, y)], order, **options)


def stages(order, updates):
    return [(0, 1)] if order == "simultaneous" else [(i,) for i in (0, 1) for _ in range(updates[i])]


def step(losses, optimizers, order, updates=(1, 1)):
    for players in stages(order, updates):
        values = losses()
        for i in players:
            optimizers[i].zero_grad()
            values[i].backward(
                inputs=[p for group in optimizers[i].param_groups for p in group["params"]], retain_graph=True
            )
        for i in players:
            optimizers[i].step()


def fitted_growth(runs, delays):
    """Of the linear recurrence that the weights of these runs obey. Delays stand in for the hidden buffers."""
    windows = [np.hstack([run[i : len(run) - delays + i + 1] for i in range(delays)]) for run in map(np.array, runs)]
    before, after = np.vstack([w[:-1] for w in windows]), np.vstack([w[1:] for w in windows])
    return np.log(np.abs(np.linalg.eigvals(np.linalg.lstsq(before, after, rcond=1e-9)[0])).max())


def real_growth(losses, x, y, optimizers, order, updates, size=1e-7):
    runs, saved = [], [copy.deepcopy(o.state_dict()) for o in optimizers]
    for seed in range(4):
        start = torch.tensor(np.random.default_rng(seed).normal(size=len(x) + len(y))) * size
        x.data, y.data = start[: len(x)].clone(), start[len(x) :].clone()
        for optimizer, state in zip(optimizers, saved, strict=True):
            optimizer.load_state_dict(copy.deepcopy(state))
        runs.append([])
        for _ in range(10):
            step(losses, optimizers, order, updates)
            runs[-1].append(torch.cat([x, y]).detach().numpy())
    buffered = any(o.defaults.get("momentum") or "betas" in o.defaults for o in optimizers)
    return fitted_growth(runs, 1 + buffered)


def warm_up(optimizer, p, seed):
    """Give it uneven second moments and a late step count, and leave the weights at the origin and at rest."""
    p.grad = torch.tensor(np.random.default_rng(seed).uniform(0.5, 2, p.shape), dtype=p.dtype)
    optimizer.step()
    state = optimizer.state[p]
    for key, value in state.items():
        value.copy_(torch.tensor(20000) if key == "step" else p.grad**2 if "sq" in key else 0 * value)
    p.data.zero_()


@pytest.mark.slow
@pytest.mark.parametrize(("order", "updates"), ORDERS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"momentum": 0.6},
        {"momentum": 0.6, "nesterov": True, "weight_decay": 0.05},
        {"momentum": 0.5, "dampening": 0.3},
    ],
)
def test_sgd_growth_matches_the_real_loop(options, order, updates):
    x, y, losses = quadratic(MIXED)
    optimizers = [SGD([x], 0.2, **options), SGD([y], 0.1, momentum=0.3)]
    result = ss.diagnose(losses, optimizers, order, updates=updates, rollout=0)
    assert result.growth == pytest.approx(real_growth(losses, x, y, optimizers, order, updates), rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "updates"), ORDERS)
@pytest.mark.parametrize(
    "make",
    [
        partial(Adam, betas=(0.5, 0.999), weight_decay=0.05),
        partial(Adam, betas=(0.9, 0.999), amsgrad=True),
        partial(AdamW, betas=(0.8, 0.999), weight_decay=0.1),
        partial(RMSprop, alpha=0.999),
        partial(RMSprop, alpha=0.999, momentum=0.5, centered=True),
    ],
)
def test_adaptive_growth_matches_the_real_loop(make, order, updates):
    x, y, losses = quadratic(MIXED - 0.3 * np.eye(4))
    optimizers = [make([x], lr=0.2), make([y], lr=0.1)]
    for seed, pair in enumerate(zip(optimizers, (x, y), strict=True)):
        warm_up(*pair, seed)
    result = ss.diagnose(losses, optimizers, order, updates=updates, rollout=0)
    assert result.growth == pytest.approx(real_growth(losses, x, y, optimizers, order, updates), rel=0.1)


@pytest.mark.parametrize(("order", "updates"), [ORDERS[0], ORDERS[2]])
@pytest.mark.parametrize(
    ("optimizer", "tolerance"),
    [
        (optax.sgd(0.2), 1e-6),
        (optax.chain(optax.add_decayed_weights(0.05), optax.sgd(lambda _: 0.1, 0.6, nesterov=True)), 1e-6),
        (optax.inject_hyperparams(optax.adam)(0.2, b1=0.5), 0.1),
        (optax.adamw(0.2, weight_decay=0.1), 0.1),
        (optax.rmsprop(0.1, decay=0.999, momentum=0.5), 0.1),
    ],
)
@pytest.mark.slow
def test_optax_growth_matches_the_real_loop(optimizer, tolerance, order, updates):
    j = MIXED - 0.3 * np.eye(4)

    def losses(x, y):
        return x @ (j[:2, :2] @ x / 2 + j[:2, 2:] @ y), y @ (j[2:, :2] @ x + j[2:, 2:] @ y / 2)

    def aged(path, leaf):
        return {"nu": jnp.array([0.5, 2.0]), "count": leaf + 20000}.get(getattr(path[-1], "name", None), leaf)

    with jax.enable_x64(True):
        origin, runs, update = [jnp.zeros(2)] * 2, [], jax.jit(optimizer.update)
        start = jax.tree.map_with_path(aged, optimizer.init(origin[0]))
        result = ss.diagnose(
            losses, [optimizer] * 2, order, updates=updates, params=origin, states=[start] * 2, rollout=0
        )
        for seed in range(4):
            z, states = np.random.default_rng(seed).normal(size=(2, 2)) * 1e-7, [start] * 2
            runs.append([])
            for _ in range(10):
                for players in stages(order, updates):
                    gradient = (j @ z.ravel()).reshape(2, 2)
                    for i in players:
                        change, states[i] = update(gradient[i], states[i], z[i].copy())
                        z[i] += change
                runs[-1].append(z.ravel().copy())
    assert result.growth == pytest.approx(fitted_growth(runs, 2), rel=tolerance)


@pytest.mark.slow
def test_groups_maximize_a_scalar_player_a_scheduler_and_idle_parameters():
    a, b, unused, y = (torch.zeros(s, dtype=torch.float64, requires_grad=True) for s in (1, 1, 3, ()))
    frozen = torch.ones(2, dtype=torch.float64)

    def losses():
        value = (a**2 + 0.1 * b**2 + (a + b) * y * frozen.sum()).sum()
        return value, value

    groups = [{"params": [a, unused, frozen]}, {"params": [b], "lr": 0.4, "weight_decay": 0.3}]
    optimizers = [SGD(groups, 0.2), SGD([y], 0.3, maximize=True)]
    torch.optim.lr_scheduler.ConstantLR(optimizers[0], 0.5)
    result = ss.diagnose(losses, optimizers)
    j = np.array([[2, 0, 2], [0, 0.5, 2], [-2, -2, 0]])
    scaled = np.linalg.eigvals(np.diag([0.1, 0.2, 0.3]) @ j)
    assert result.parameters == 3
    assert np.sort_complex(result.eigenvalues) == pytest.approx(np.sort_complex(np.linalg.eigvals(j)))
    assert result.growth == pytest.approx(np.log(np.abs(1 - scaled).max()))
    assert result.step_ceiling == pytest.approx((2 * scaled.real / np.abs(scaled) ** 2).min(), rel=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "updates"), ORDERS)
def test_the_real_loop_turns_unstable_at_the_ceiling(order, updates):
    j = MIXED + 0.6 * np.eye(4)
    result = with_sgd(j, 0.01, order, momentum=0.4, updates=updates)
    assert result.verdict == "attracting"
    assert not result.ceiling_is_upper_bound
    for factor in (0.999, 1.001):
        x, y, losses = quadratic(j)
        optimizers = [SGD([p], 0.01 * factor * result.step_ceiling, 0.4) for p in (x, y)]
        assert (real_growth(losses, x, y, optimizers, order, updates) > 0) == (factor > 1)


@pytest.mark.slow
def test_three_causes_are_kept_apart_and_each_remedy_is_tried():
    j = np.diag([25.0, 0, -0.3, 0, 1, 1])
    j[1, 3], j[3, 1] = 3, -3
    result = with_sgd(j, 0.1)
    found = {finding.cause: finding for finding in result.causes}
    assert found["overshoot"].doubling_steps == pytest.approx(np.log(2) / np.log(1.5))
    assert found["overshoot"].period == pytest.approx(2)
    assert found["rotation"].period == pytest.approx(2 * np.pi / np.arctan(0.3))
    assert list(found["rotation"].layers.values()) == pytest.approx([0.5, 0.5])
    assert found["negative real part"].period is None
    assert found["negative real part"].layers == {"player 0: tensor 0": pytest.approx(1)}
    assert result.step_ceiling == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("jacobian", "cure"),
    [(np.diag([25.0, 1]), "lower rates"), (np.diag([-0.3, 1]), "regularise"), (3 * np.array(BILINEAR), "look ahead")],
)
def test_rollouts_show_the_cure(jacobian, cure):
    outcomes = {rollout.change: rollout.outcome for rollout in with_sgd(jacobian, 0.1).rollouts}
    assert (outcomes["none"], outcomes[cure]) == ("grows", "shrinks")


@pytest.mark.slow
def test_the_unchanged_rollout_is_the_real_loop():
    x, y, losses = quadratic(MIXED + 0.6 * np.eye(4))
    x.data += 1
    optimizers = [SGD([x], 0.5, momentum=0.9), SGD([y], 0.6, momentum=0.9)]
    for _ in range(5):
        step(losses, optimizers, "alternating", (1, 2))
    result = ss.diagnose(losses, optimizers, "alternating", updates=(1, 2), rollout=10)
    rollout, direction = result.rollouts[0], torch.tensor(result.causes[0].direction)
    # The reported norm is that of the displaced run, since from an equilibrium the other never moves.
    nudge = direction / direction.norm() * np.finfo(float).eps ** 0.5 / 3 * max(1, torch.cat([x, y]).detach().norm())
    x.data += nudge[:2]
    y.data += nudge[2:]
    for _ in range(rollout.steps):
        step(losses, optimizers, "alternating", (1, 2))
    field = (MIXED + 0.6 * np.eye(4)) @ torch.cat([x, y]).detach().numpy()
    assert rollout.gradient_norm == pytest.approx(np.linalg.norm(field), rel=1e-9)


@pytest.mark.slow
def test_bilinear_games_even_at_small_rates_in_float32():
    result = with_sgd(BILINEAR, 1e-4, dtype=torch.float32, rollout=0)
    assert (result.verdict, result.step_ceiling) == ("unstable", 0)
    assert result.growth == pytest.approx(0.5e-8, rel=0.01)
    result = with_sgd(BILINEAR, 0.1, "alternating")
    assert (result.verdict, result.ceiling_cause) == ("neutral", "overshoot")
    assert result.step_ceiling == pytest.approx(20, rel=1e-6)


@pytest.mark.slow
def test_rounding_does_not_make_flat_directions_grow():
    a = np.random.default_rng(0).normal(size=(60, 6))
    result = with_sgd(a @ a.T, 1e-3, dtype=torch.float32)
    assert (result.verdict, result.reason.code, result.neutral_modes) == ("undecided", "still-mode", 54)
    assert result.eigenvalues.real.min() == 0


@pytest.mark.slow
@pytest.mark.parametrize("jacobian", [np.eye(2), np.diag([1e6, 1e-6]), 1e-12 * np.eye(2)])
def test_away_from_equilibrium_nothing_attracts_however_small_the_update(jacobian):
    x, y, losses = quadratic(jacobian)
    y.data += 7
    result = ss.diagnose(losses, [SGD([x], 1e-9), SGD([y], 1e-9)])
    assert (result.verdict, result.stationary) == ("undecided", False)
    assert "These weights are not stationary" in str(result)
    assert "attracting" not in str(result)


@pytest.mark.parametrize(
    ("offset", "stiffest", "verdict"), [(0, 2, "attracting"), (1e-9, 2, "attracting"), (0.01, 1e4, "undecided")]
)
def test_stationarity_and_attraction_from_part_of_the_spectrum(offset, stiffest, verdict):
    curvature = torch.cat([torch.linspace(1, 2, 999), torch.tensor([stiffest])])
    x, y = ((offset / curvature).requires_grad_() for _ in "xy")

    def losses():
        value = curvature @ (x**2 - y**2) / 2 + x @ y
        return value, -value

    result = ss.diagnose(losses, [SGD([p], 0.1 / stiffest) for p in (x, y)], "alternating", budget=120)
    assert (result.verdict, result.stationary) == (verdict, verdict == "attracting")


def test_adam_at_its_edge_gives_a_margin_and_a_new_one_no_verdict():
    x, y, losses = quadratic(np.eye(2))
    optimizers = [Adam([p], 1e-3) for p in (x, y)]
    assert "no second moments" in ss.diagnose(losses, optimizers, rollout=0).reason
    for optimizer, p in zip(optimizers, (x, y), strict=True):
        warm_up(optimizer, p, 0)
        optimizer.state[p]["exp_avg_sq"].fill_((1e-3 / 38) ** 2)  # Adam's edge is at rate·λ = 2(1 + β)/(1 − β).
    result = ss.diagnose(losses, optimizers, rollout=0)
    assert (result.verdict, result.step_ceiling) == ("undecided", pytest.approx(1, rel=0.01))


@pytest.mark.parametrize(
    ("limit", "at", "verdict", "free"),
    [(3, (2, 0), "attracting", 1), (1, (1, 2), "attracting", 2), (2, (2, 0), "undecided", 2)],
)
def test_a_multiplier_clamped_at_zero(limit, at, verdict, free):
    x, multiplier = (torch.tensor(float(value), requires_grad=True) for value in at)
    optimizers = [SGD([x], 0.1), SGD([multiplier], 0.1, maximize=True)]
    result = ss.diagnose(
        lambda: [(x - 2) ** 2 + multiplier * (x - limit)] * 2, optimizers, bounds={multiplier: (0, None)}
    )
    assert (result.stationary, result.verdict, result.parameters) == (True, verdict, free)


def test_batches_give_a_spread_and_no_verdict_when_they_disagree():
    x, y, losses = quadratic(np.eye(2))
    result = ss.diagnose(lambda k: [k * v for v in losses()], [SGD([x], 0.1), SGD([y], 0.1)], batches=[8, 30])
    assert [b.largest_eigenvalue for b in result.batches] == pytest.approx([8, 30])
    assert [b.verdict for b in result.batches] == ["attracting", "unstable"]
    assert result.verdict == "undecided"
    assert "Across 2 batches" in str(result)


def test_training_follows_the_mean_of_its_batches():
    x, y = (torch.zeros((), dtype=torch.float64, requires_grad=True) for _ in "xy")

    def losses(batch):
        return batch[0] * x * y + x * x / 4, batch[1] * x * y + y * y / 4

    result = ss.diagnose(losses, [SGD([x], 0.2), SGD([y], 0.2)], batches=[(4.0, 0.0), (0.0, 4.0)])
    assert [b.verdict for b in result.batches] == ["attracting"] * 2
    assert (result.verdict, result.growth) == ("unstable", pytest.approx(np.log(1.3)))


def test_inference_mode_is_no_obstacle():
    x, y, losses = quadratic(np.eye(2))
    with torch.inference_mode():
        assert ss.diagnose(losses, [SGD([x], 0.1), SGD([y], 0.1)]).verdict == "attracting"


def test_a_player_that_a_toggling_loop_left_frozen_still_plays():
    x, y, losses = quadratic([[0.5, 1], [-1, 0]])
    y.requires_grad_(False)
    result = ss.diagnose(losses, [SGD([x], 0.2), SGD([y], 1.0)], rollout=0)
    assert (result.verdict, result.growth) == ("unstable", pytest.approx(np.log(1.1) / 2))
    assert not y.requires_grad


@pytest.mark.slow
def test_a_run_that_alternates_is_not_told_to():
    result = with_sgd([[0.1, 1], [-1, 0]], 0.2, "alternating", momentum=0.5)
    assert [rollout.change for rollout in result.rollouts] == ["none", "damp", "look ahead", "lower rates"]
    assert result.rollouts[0].outcome == "grows"


@pytest.fixture(scope="module")
def large():
    """2,000 parameters, 90% of them flat, with a weak saddle and a small, nearly imaginary pair."""
    rng = np.random.default_rng(0)
    j = np.zeros((200, 200))
    for i in range(100):
        a, b, c = 18 * 0.8**i, 4 * 0.8**i, 9 * 0.8**i
        a, b, c = {50: (-0.06, 0, 0), 51: (0.01, 0.9, 0.01)}.get(i, (a, b, c))
        j[np.ix_([i, 100 + i], [i, 100 + i])] = [[a, b], [-b, c]]
    basis = np.zeros((2000, 200))
    basis[:1000, :100], basis[1000:, 100:] = (np.linalg.qr(rng.normal(size=(1000, 100)))[0] for _ in "xy")
    return j, basis @ j @ basis.T


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_two_thousand_parameters_against_dense_eigenvalues(large, dtype):
    dense = np.linalg.eigvals(large[0])
    result = with_sgd(large[1], 0.05, dtype=dtype, rollout=0)
    assert result.ceiling_is_upper_bound
    assert result.products <= 240
    assert result.eigenvalues[0] == pytest.approx(dense[np.abs(dense).argmax()], rel=1e-5)
    assert result.eigenvalues.real.min() == pytest.approx(-0.06, rel=1e-3)
    assert {finding.cause for finding in result.causes} == {"negative real part", "rotation"}
    assert result.growth == pytest.approx(np.log(np.abs(1 - 0.05 * dense).max()), rel=1e-4)
    assert result.step_ceiling == pytest.approx(2 * 0.01 / (0.01**2 + 0.9**2) / 0.05, rel=0.01)


@pytest.mark.slow
def test_two_thousand_parameters_alternating_with_momentum(large):
    j = large[0]
    increment = np.eye(400)
    for rows in (slice(0, 100), slice(100, 200), slice(100, 200)):
        buffers = increment[200:][rows]
        buffers[:] = 0.5 * buffers + j[rows] @ increment[:200]
        increment[rows] -= 0.02 * buffers
    result = with_sgd(large[1], 0.02, "alternating", momentum=0.5, updates=(1, 2), rollout=0)
    assert result.growth == pytest.approx(np.log(np.abs(np.linalg.eigvals(increment)).max()), rel=1e-3)


def gan(width, activation=nn.Tanh, middle=nn.Identity, dtype=torch.float32):
    torch.manual_seed(0)
    g, d = (
        nn.Sequential(nn.Linear(2, width), middle(width), activation(), nn.Linear(width, out)).to(dtype)
        for out in (2, 1)
    )
    real, noise = torch.randn(32, 2, dtype=dtype) + 1, torch.randn(32, 2, dtype=dtype)

    def losses(cut=lambda fake: fake):
        fake = g(noise)
        return softplus(-d(fake)).mean(), softplus(-d(real)).mean() + softplus(d(cut(fake))).mean()

    return g, d, losses


@pytest.mark.slow
def test_a_gan_of_two_thousand_parameters_against_its_dense_jacobian():
    g, d, losses = gan(222, dtype=torch.float64)
    weights = [*g.parameters(), *d.parameters()]
    optimizers = [SGD(net.parameters(), 0.05) for net in (g, d)]
    for _ in range(20):
        step(losses, optimizers, "simultaneous")
    gradients = [
        gradient.ravel()
        for loss, net in zip(losses(), (g, d), strict=True)
        for gradient in torch.autograd.grad(loss, net.parameters(), create_graph=True)
    ]
    field = torch.cat(gradients)
    columns = torch.autograd.grad(field, weights, torch.eye(len(field), dtype=field.dtype), is_grads_batched=True)
    dense = np.linalg.eigvals(torch.hstack([part.flatten(1) for part in columns]).numpy())
    result = ss.diagnose(losses, optimizers, rollout=0)
    assert result.parameters == len(dense) > 2000
    assert abs(result.eigenvalues[0]) == pytest.approx(np.abs(dense).max())
    assert result.eigenvalues.real.min() == pytest.approx(dense.real.min(), rel=1e-4)
    assert result.growth == pytest.approx(np.log(np.abs(1 - 0.05 * dense).max()), rel=1e-4)
    damped = dense[dense.real > 1e-9]
    assert result.step_ceiling == pytest.approx((2 * damped.real / np.abs(damped) ** 2).min() / 0.05, rel=0.01)


@pytest.mark.slow
def test_everything_is_left_as_it_was(tmp_path):
    g, d, losses = gan(8, nn.ReLU, nn.BatchNorm1d)
    nn.utils.parametrizations.spectral_norm(d[0])
    optimizers = [Adam(net.parameters(), 0.05) for net in (g, d)]
    for _ in range(3):
        step(losses, optimizers, "alternating")
    generator = torch.Generator()

    def drawing():
        torch.rand(1), torch.rand(1, generator=generator), random.random(), np.random.rand()  # noqa: NPY002
        return losses()

    def everything():
        weights = [(p.grad, p.data_ptr(), p._version) for net in (g, d) for p in net.parameters()]
        chance = torch.get_rng_state(), generator.get_state(), random.getstate()[1], np.random.get_state()[1:]  # noqa: NPY002
        state = (
            [o.state_dict()["state"] for o in optimizers],
            [group["lr"] for o in optimizers for group in o.param_groups],
        )
        return copy.deepcopy((g.state_dict(), d.state_dict(), state, weights, chance))

    before = everything()
    result = ss.diagnose(drawing, optimizers, "alternating", budget=60, rollout=5)
    ss.Monitor(drawing, optimizers, every=1)()
    with pytest.raises(ss.InputError):
        ss.diagnose(lambda: drawing()[0], optimizers)
    torch.testing.assert_close(everything(), before, rtol=0, atol=0)
    assert {"verdict", "stationary", "eigenvalues", "step_ceiling", "products"} <= result.to_dict().keys()
    json.dumps(result.to_dict(), allow_nan=False)
    result.plot(tmp_path / "diagnosis.png")


@pytest.mark.slow
@pytest.mark.parametrize("cut", [torch.Tensor.detach, lambda fake: (fake + fake.detach().requires_grad_()) / 2])
def test_a_detach_between_the_players_changes_nothing(cut):
    g, d, losses = gan(8)
    found, expected = (
        ss.diagnose(f, [SGD(net.parameters(), 0.1) for net in (g, d)], rollout=0) for f in (lambda: losses(cut), losses)
    )
    assert (found.growth, found.step_ceiling) == pytest.approx((expected.growth, expected.step_ceiling), rel=1e-9)


def test_a_buffer_that_stores_a_detached_value_stays_out_of_the_graph():
    class Keeper(nn.Module):
        def forward(self, value):
            return self.last.copy_(value.detach()) * 0 + value

    (x, y, _), keeper = quadratic(BILINEAR), Keeper()
    keeper.register_buffer("last", torch.zeros_like(x))
    ss.diagnose(lambda: (keeper(x).sum() * y.sum(), -x.sum() * y.sum()), [SGD([x]), SGD([y])], rollout=0)
    assert not keeper.last.requires_grad and not keeper.last.any()


class Once(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x**3

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context, gradient):
        return 3 * context.saved_tensors[0] ** 2 * gradient


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cut", "plain"),
    [
        (lambda fake: fake.data, lambda fake: fake),
        (Once.apply, lambda fake: fake**3),
        (lambda fake: torch.cdist(fake[:8], fake[8:10]), lambda fake: (fake[:8, None] - fake[8:10]).norm(dim=2)),
    ],
)
def test_no_second_derivative_is_needed(cut, plain):
    g, d, losses = gan(4)
    optimizers = [SGD(net.parameters(), 0.1) for net in (g, d)]
    found, expected = (ss.diagnose(partial(losses, f), optimizers, rollout=0) for f in (cut, plain))
    assert (found.growth, found.step_ceiling) == pytest.approx((expected.growth, expected.step_ceiling), rel=1e-3)


def test_losses_that_are_not_finite_are_explained():
    g, d, losses = gan(4)
    with pytest.raises(ss.InputError, match="not finite"):
        ss.diagnose(lambda: losses(lambda fake: fake * torch.nan), [SGD(net.parameters(), 0.1) for net in (g, d)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: {"optimizers": SGD([x])}, "must be a list"),
        (lambda x, y: {"losses": lambda: (y.sum(), x.sum())}, "order of the optimisers"),
        (lambda x, y: {"losses": lambda: x.sum().backward()}, "Leave backward"),
        (lambda x, y: {"order": "sideways"}, "order must be"),
        (lambda x, y: {"updates": (1, 5)}, "alternating"),
        (lambda x, y: {"bounds": {y: (1, None)}}, "outside its bounds"),
        (lambda x, y: {"bounds": {"z": (0, None)}}, "A key of bounds"),
        (lambda x, y: {"batches": []}, "batches must"),
    ],
)
def test_bad_input(change, message):
    x, y, losses = quadratic(BILINEAR)
    with pytest.raises(ss.InputError, match=message):
        ss.diagnose(**{"losses": losses, "optimizers": [SGD([x]), SGD([y])]} | change(x, y))


def with_optax(optimizer, losses=lambda x, y: (x["w"] @ y + x["b"] ** 2, -x["w"] @ y), **options):
    params = [{"w": jnp.ones(2), "b": jnp.ones(())}, jnp.array([1.0, 2.0])]
    states = [optimizer.init(p) for p in params]
    return ss.diagnose(losses, [optimizer] * 2, params=params, states=states, **options)


@pytest.mark.slow
def test_optax_sees_through_stop_gradient():
    result = with_optax(optax.sgd(0.3), lambda x, y: (x["w"] @ y, -jax.lax.stop_gradient(x["w"]) @ y), rollout=0)
    assert result.growth == pytest.approx(np.log(1.09) / 2, rel=1e-4)


@pytest.mark.slow
def test_optax_in_float32_with_named_layers_and_rollouts():
    result = with_optax(optax.chain(optax.clip_by_global_norm(1e3), optax.sgd(0.3)))
    assert result.growth == pytest.approx(np.log(1.09) / 2, rel=1e-4)
    assert set(result.causes[0].layers) == {"player 0: w", "player 1"}
    assert {r.change: r.outcome for r in result.rollouts}["look ahead"] == "shrinks"


@pytest.mark.slow
def test_the_monitor_keeps_its_budget_and_sharpens_from_a_warm_start(large):
    x, y, losses = quadratic(large[1])
    monitor = ss.Monitor(losses, [SGD([x], 0.01), SGD([y], 0.01)], every=2, budget=30)
    logs = [monitor() for _ in range(12)]
    assert logs[::2] == [{}] * 6
    assert all(log["products"] <= 30 and {type(v) for v in log.values()} == {float} for log in logs[1::2])
    assert logs[-1]["growth_error"] < logs[1]["growth_error"] / 2
    assert logs[-1]["growth_negative"] == pytest.approx(np.log(1 + 0.06 * 0.01), rel=0.02)


def test_the_monitor_does_not_stop_a_run_that_has_no_margins():
    x, y, losses = quadratic(BILINEAR)
    monitor = ss.Monitor(losses, [SGD([x], 0.1), SGD([y], 0.1)], every=1)
    keys = monitor().keys()
    x.data += torch.inf
    assert (log := monitor()).keys() == keys
    assert np.isnan([log[key] for key in keys - {"alarm"}]).all()


def test_restarts_keep_both_ends_and_residuals_are_true():
    rng = np.random.default_rng(0)
    a = np.diag(np.r_[-0.3, np.linspace(0, 8, 298), 10]) + 0.01 * rng.normal(size=(300, 300))
    dense, found = np.linalg.eigvals(a), ends(a.__matmul__, rng.normal(size=300), 1000, 1e-10, room=30)
    assert [found.values[0], found.values.real.min()] == pytest.approx([dense.real.max(), dense.real.min()])
    arnoldi = Arnoldi(a.__matmul__, rng.normal(size=300), 20)
    arnoldi.extend(20)
    arnoldi.restart(arnoldi.ritz().coordinates[:, :6])
    arnoldi.extend(5)
    ritz = arnoldi.ritz()
    vectors = arnoldi.vectors(ritz.coordinates).T
    assert np.linalg.norm(a @ vectors - vectors * ritz.values, axis=0) == pytest.approx(ritz.residuals)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "measure", "cured"),
    [
        ("lagrangian", r"off by (\S+)", lambda before, after: before > 0.1 and after < 1e-3),
        ("mixture_gan", r"(\d+)% of samples", lambda before, after: before < 30 and after > 60),
        ("digits_gan", r"average (\S+)", lambda before, after: after < 0.95 * before),
    ],
)
def test_each_example_fails_is_diagnosed_and_is_fixed(capsys, name, measure, cured):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))
    output = capsys.readouterr().out
    before, *_, after = map(float, re.findall(measure, output))
    assert "change nothing" not in output
    assert cured(before, after)


def test_importing_it_imports_no_framework():
    code = "import sys, saddlescope as ss; ss.diagnose, ss.Monitor; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_weights_on_a_kink_are_undecided():
    x, y = (torch.zeros(3, requires_grad=True) for _ in "xy")
    optimisers = [torch.optim.SGD([weights], lr=0.1) for weights in (x, y)]
    found = ss.diagnose(lambda: (x @ x / 2 - x.relu().sum(), y @ y / 2), optimisers)
    assert (found.verdict, "kink" in found.reason) == ("undecided", True)


@pytest.mark.slow
@pytest.mark.parametrize(("turn", "rate", "cause"), [(0.5, 1.7, "overshoot"), (2.0, 0.5, "rotation")])
def test_analyze_and_diagnose_give_one_cause(turn, rate, cause):
    analysis = ss.analyze(ss.Game.from_formula(f"x^2/2 + {turn}*x*y - y^2/2"), ss.methods.GDA(step=rate)).to_dict()
    result = with_sgd([[1, turn], [-turn, 1]], rate, rollout=0)
    assert analysis["points"][0]["methods"]["gda"]["cause"] == result.causes[0].cause == cause


@pytest.mark.slow
def test_products_count_the_mean_and_each_batch_once():
    x, y, losses = quadratic(np.eye(2))
    optimizers = [SGD([x], 0.1), SGD([y], 0.1)]
    one = ss.diagnose(losses, optimizers).products
    assert ss.diagnose(lambda _: losses(), optimizers, batches=range(10)).products == 11 * one


def test_a_mode_that_leaves_under_a_short_step_has_overshot_nothing():
    flow = FlowModes(values=np.array([0.01 + 0j]), vectors=np.ones((1, 1), complex), error=np.zeros(1))
    found, _ = causes(np.array([0.26 + 0.16j, -2.5]), np.ones((1, 2), complex), flow, short=0.5)
    assert found.tolist() == ["negative curvature", "overshoot"]
