"""Small GANs and constrained problems, healthy and failing, each drawn from its number."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

WARM_UP = 200
_ANGLES = torch.arange(8) * math.pi / 4
_CENTRES = 2 * torch.stack([_ANGLES.cos(), _ANGLES.sin()], dim=1)


def _network(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 32), nn.LeakyReLU(0.2), nn.Linear(32, 32), nn.LeakyReLU(0.2), nn.Linear(32, outputs)
    )


class Gan:
    """Eight Gaussians on a ring. The score is the share of samples on a Gaussian, counting at most 1/8 for each."""

    def __init__(self, number):
        draw = np.random.default_rng(number)
        rates, beta = 10 ** draw.uniform(-3.3, -1.5, 2), float(draw.choice([0.0, 0.5, 0.9]))
        torch.manual_seed(number)
        self.G, self.D = _network(4, 2), _network(2, 1)
        self.opt_g, self.opt_d = self.optimizers = [
            torch.optim.Adam(net.parameters(), float(rate), (beta, 0.999), fused=True)
            for net, rate in zip((self.G, self.D), rates, strict=True)
        ]
        self.state = [self.G, self.D, *self.optimizers]
        self.signs = torch.cat([-torch.ones(64, 1), torch.ones(64, 1)])

    def step(self):
        real, fake = _CENTRES[torch.randint(8, (64,))] + 0.1 * torch.randn(64, 2), self.G(torch.randn(64, 4))
        self.opt_d.zero_grad()
        (2 * softplus(self.signs * self.D(torch.cat([real, fake.detach()]))).mean()).backward()
        self.opt_d.step()
        self.opt_g.zero_grad()
        softplus(-self.D(fake)).mean().backward(inputs=self.opt_g.param_groups[0]["params"])
        self.opt_g.step()

    @torch.no_grad()
    def score(self):
        near = torch.cdist(self.G(torch.randn(1000, 4)), _CENTRES) < 0.5
        return float(near.float().mean(dim=0).clamp(max=1 / 8).sum())


class Constrained:
    """A classifier with caps on its mean logit for one or two groups. The score is −(loss + 3·violation)."""

    def __init__(self, number):
        draw = np.random.default_rng(1000 + number)
        torch.manual_seed(number)
        self.features = torch.randn(600, 5)
        self.labels = (self.features @ torch.tensor([2.0, -1, 1, 0, 0.5]) + 2 * torch.randn(600) > 0).float()
        groups = [self.features[:, 0] > 0.5, self.features[:, 1] < -0.5][: draw.integers(1, 3)]
        self.shares = torch.stack([group / group.sum() for group in groups])
        self.cap = draw.uniform(0, 0.3)
        hidden = draw.random() < 0.5
        self.model = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1)) if hidden else nn.Linear(5, 1)
        self.batch = [600, 256][draw.integers(2)]
        self.multipliers = torch.zeros(len(groups), requires_grad=True)
        weights, scale = self.model.parameters(), 10 ** draw.uniform(-0.5, 0.3)
        self.primal = [
            lambda: torch.optim.SGD(weights, 0.1 * scale),
            lambda: torch.optim.SGD(weights, 0.02 * scale, momentum=0.9),
            lambda: torch.optim.Adam(weights, 0.01 * scale),
        ][draw.integers(3)]()
        self.dual = torch.optim.SGD([self.multipliers], 10 ** draw.uniform(-1.7, 0), maximize=True)
        self.optimizers = [self.primal, self.dual]
        self.state = [self.model, self.multipliers, *self.optimizers]

    def terms(self, rows=slice(None)):
        logits = self.model(self.features)[:, 0]
        return binary_cross_entropy_with_logits(logits[rows], self.labels[rows]), self.shares @ logits - self.cap

    def step(self):
        loss, violations = self.terms(torch.randperm(600)[: self.batch])
        self.primal.zero_grad()
        self.dual.zero_grad()
        (loss + self.multipliers @ violations).backward()
        self.primal.step()
        self.dual.step()
        self.multipliers.data.clamp_(min=0)

    @torch.no_grad()
    def score(self):
        loss, violations = self.terms()
        return -float(loss + 3 * violations.clamp(min=0).sum())

    @torch.no_grad()
    def violations(self):
        return self.terms()[1].numpy()


def warmed(kind, number):
    problem = kind(number)
    for _ in range(WARM_UP):
        problem.step()
    return problem
