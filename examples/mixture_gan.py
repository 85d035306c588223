"""A GAN on a ring of Gaussians whose rates are too high, and the same run at the advised rates."""

import math

import torch
from torch import nn
from torch.nn.functional import softplus

import saddlescope as ss

RATES, STEPS = (0.3, 1.0), 2000
angles = torch.arange(4) * math.pi / 2
CENTRES = 2 * torch.stack([angles.cos(), angles.sin()], dim=1)


def network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, outputs))


def draw(size=128):
    return CENTRES[torch.randint(len(CENTRES), (size,))] + 0.2 * torch.randn(size, 2), torch.randn(size, 2)


def train(factor, steps):
    torch.manual_seed(0)
    generator, discriminator = networks = network(2, 2), network(2, 1)
    optimizers = [torch.optim.SGD(n.parameters(), factor * lr, 0.5) for n, lr in zip(networks, RATES, strict=True)]

    def losses(batch):
        real, noise = batch
        fake = discriminator(generator(noise))
        return softplus(-fake).mean(), softplus(-discriminator(real)).mean() + softplus(fake).mean()

    for _ in range(steps):
        batch = draw()
        for player, optimizer in enumerate(optimizers):
            optimizer.zero_grad()
            losses(batch)[player].backward(inputs=list(networks[player].parameters()))
            optimizer.step()
    near = torch.cdist(generator(torch.randn(2000, 2)), CENTRES) < 0.6
    covered = int((near.float().mean(dim=0) > 0.1).sum())
    share = near.any(dim=1).float().mean()
    print(f"After {steps} steps: {covered} of {len(CENTRES)} Gaussians covered, {share:.0%} of samples on one\n")
    return losses, optimizers


print("As it is")
train(1, STEPS)

print("Early in that run, before the generator has been thrown out of the discriminator's reach")
losses, optimizers = train(1, 30)
result = ss.diagnose(losses, optimizers, "alternating", batches=[draw() for _ in range(3)], budget=120)
print(result, "\n")

factor = next(rollout.value for rollout in result.rollouts if rollout.change == "lower rates")
print(f"From the start again, with the rates multiplied by {factor}, as advised")
train(factor, STEPS)
