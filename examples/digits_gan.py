"""A convolutional GAN with batch norm and Adam, on handwritten digits, before and after the advised change of rates.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI
Machine Learning Repository). Needs scikit-learn.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import softplus

import saddlescope as ss

RATE, STEPS = 0.1, 400
IMAGES = torch.tensor(load_digits().images, dtype=torch.float32)[:, None] / 8 - 1


def draw(size=32):
    return IMAGES[torch.randint(len(IMAGES), (size,))], torch.randn(size, 16, 1, 1)


def train(factor, steps):
    torch.manual_seed(0)
    generator = nn.Sequential(
        nn.ConvTranspose2d(16, 32, 4), nn.BatchNorm2d(32), nn.SiLU(), nn.ConvTranspose2d(32, 1, 4, 2, 1), nn.Tanh()
    )
    discriminator = nn.Sequential(
        *(nn.Conv2d(1, 16, 4, 2, 1), nn.SiLU()),
        *(nn.Conv2d(16, 32, 4, 2, 1), nn.BatchNorm2d(32), nn.SiLU()),
        nn.Conv2d(32, 1, 2),
    )
    networks = generator, discriminator
    optimizers = [torch.optim.Adam(n.parameters(), factor * RATE, betas=(0.5, 0.999)) for n in networks]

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
    # A collapsed generator leaves most real images far from every sample.
    distances = torch.cdist(IMAGES.flatten(1), generator(torch.randn(1000, 16, 1, 1)).flatten(1))
    print(
        f"After {steps} steps, a real image is on average {distances.amin(dim=1).mean():.2f} from the nearest sample\n"
    )
    return losses, optimizers


print("As it is")
losses, optimizers = train(1, STEPS)
result = ss.diagnose(losses, optimizers, "alternating", batches=[draw()], budget=120, rollout=30)
print(result, "\n")

factor = next(rollout.value for rollout in result.rollouts if rollout.change == "lower rates")
print(f"From the start again, with the rates multiplied by {factor}, as advised")
train(factor, STEPS)
