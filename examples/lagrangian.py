"""Constrained training whose multiplier oscillates: logistic regression with a cap on its mean score for one group."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

import saddlescope as ss

torch.manual_seed(0)
features = torch.randn(400, 5)
labels = (features @ torch.tensor([2.0, -1, 1, 0, 0.5]) + 2 * torch.randn(400) > 0).float()
group = features[features[:, 0] > 0.5]

model = torch.nn.Linear(5, 1)
multiplier = torch.zeros((), requires_grad=True)
weights = [*model.parameters(), multiplier]
optimizers = [torch.optim.SGD(model.parameters(), lr=0.2), torch.optim.SGD([multiplier], lr=0.5, maximize=True)]


def violation():
    return model(group).mean() - 0.2


def losses():
    lagrangian = binary_cross_entropy_with_logits(model(features)[:, 0], labels) + multiplier * violation()
    return lagrangian, lagrangian


def step(start=None):
    """With `start`, the gradient is taken here but the step is made from there."""
    for optimizer in optimizers:
        optimizer.zero_grad()
    losses()[0].backward()
    with torch.no_grad():
        for p, value in zip(weights, start or weights, strict=True):
            p.copy_(value)
        for optimizer in optimizers:
            optimizer.step()
        multiplier.clamp_(min=0)


def train(look_ahead):
    history = []
    for _ in range(600):
        start = [p.detach().clone() for p in weights]
        step()
        if look_ahead:
            step(start)
        history.append((multiplier.item(), abs(violation().item())))
    values, violations = zip(*history[-100:], strict=True)
    print(
        f"Last 100 steps: multiplier {min(values):.4f} to {max(values):.4f}, constraint off by {max(violations):.1e}\n"
    )


print("As it is")
train(look_ahead=False)
while multiplier == 0:  # On its bound the multiplier is out of play, and so is the rotation.
    step()
print(ss.diagnose(losses, optimizers, bounds={multiplier: (0, None)}), "\n")

print("Looking ahead, as advised")
train(look_ahead=True)
