"""A GAN on a ring of Gaussians that fails, the advice that a race gives, and the same run after it."""

import math

import torch
from torch import nn
from torch.nn.functional import softplus

import saddlescope as ss

STEPS = 600
torch.manual_seed(0)
angles = torch.arange(4) * math.pi / 2
centres = 2 * torch.stack([angles.cos(), angles.sin()], dim=1)
G, D = (
    nn.Sequential(nn.Linear(2, 32), nn.LeakyReLU(0.2), nn.Linear(32, 32), nn.LeakyReLU(0.2), nn.Linear(32, outputs))
    for outputs in (2, 1)
)
opt_g, opt_d = torch.optim.Adam(G.parameters(), 5e-3), torch.optim.Adam(D.parameters(), 3e-3)


def train_step():
    real, fake = centres[torch.randint(4, (64,))] + 0.2 * torch.randn(64, 2), G(torch.randn(64, 2))
    opt_d.zero_grad()
    (softplus(-D(real)) + softplus(D(fake.detach()))).mean().backward()
    opt_d.step()
    opt_g.zero_grad()
    softplus(-D(fake)).mean().backward()
    opt_g.step()


def quality():
    """The share of samples that are on a Gaussian, counting at most a quarter for each."""
    near = torch.cdist(G(torch.randn(1000, 2)), centres) < 0.6
    return near.float().mean(dim=0).clamp(max=1 / 4).sum()


def train():
    for _ in range(STEPS):
        train_step()
    print(f"After {STEPS} steps, {quality():.0%} of samples are where they should be")


train()
report = ss.diagnose(step=train_step, state=[G, D, opt_g, opt_d], score=quality, horizon=STEPS, budget=100)
print(f"\n{report}\n")
report.apply()
train()
