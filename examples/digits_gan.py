"""A convolutional GAN with batch norm and Adam, on handwritten digits, before and after the advised change.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI
Machine Learning Repository). Needs scikit-learn.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import softplus

import saddlescope as ss

STEPS = 150
torch.manual_seed(0)
images = torch.tensor(load_digits().images, dtype=torch.float32)[:, None] / 8 - 1
G = nn.Sequential(
    nn.ConvTranspose2d(16, 16, 4), nn.BatchNorm2d(16), nn.ReLU(), nn.ConvTranspose2d(16, 1, 4, 2, 1), nn.Tanh()
)
D = nn.Sequential(
    *(nn.Conv2d(1, 8, 4, 2, 1), nn.LeakyReLU(0.2)),
    *(nn.Conv2d(8, 16, 4, 2, 1), nn.BatchNorm2d(16), nn.LeakyReLU(0.2)),
    nn.Conv2d(16, 1, 2),
)
opt_g, opt_d = torch.optim.Adam(G.parameters(), 3e-5), torch.optim.Adam(D.parameters(), 2e-3)


def train_step():
    real, fake = images[torch.randint(len(images), (32,))], G(torch.randn(32, 16, 1, 1))
    opt_d.zero_grad()
    (softplus(-D(real)) + softplus(D(fake.detach()))).mean().backward()
    opt_d.step()
    opt_g.zero_grad()
    softplus(-D(fake)).mean().backward()
    opt_g.step()


def distance():
    """A poor or collapsed generator leaves most real images far from every sample."""
    return torch.cdist(images[:500].flatten(1), G(torch.randn(300, 16, 1, 1)).flatten(1)).amin(dim=1).mean()


def train():
    for _ in range(STEPS):
        train_step()
    print(f"After {STEPS} steps, a real image is on average {distance():.2f} from the nearest sample")


train()
report = ss.diagnose(step=train_step, state=[G, D, opt_g, opt_d], score=lambda: -distance(), horizon=STEPS, budget=60)
print(f"\n{report}\n")
report.apply()
train()
