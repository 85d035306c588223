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
primal = torch.optim.SGD(model.parameters(), lr=0.2)
dual = torch.optim.SGD([multiplier], lr=0.5, maximize=True)


def violation():
    return model(group).mean() - 0.2


def train_step():
    primal.zero_grad()
    dual.zero_grad()
    (binary_cross_entropy_with_logits(model(features)[:, 0], labels) + multiplier * violation()).backward()
    primal.step()
    dual.step()
    multiplier.data.clamp_(min=0)


def train(steps):
    history = []
    for _ in range(steps):
        train_step()
        history.append((multiplier.item(), abs(violation().item())))
    values, violations = zip(*history[-100:], strict=True)
    print(f"Last 100 steps: multiplier {min(values):.4f} to {max(values):.4f}, constraint off by {max(violations):.1e}")


train(400)
report = ss.diagnose(step=train_step, state=[model, multiplier, primal, dual], horizon=400)
print(f"\n{report}\n")
report.apply()
train(400)
