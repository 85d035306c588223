"""Standard recipes in their usual idioms, in float32. The truth is the dense Jacobian of a float64 twin's real step."""

import copy
import itertools
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.optim import SGD, Adam
from torch.overrides import TorchFunctionMode

import saddlescope as ss

pytestmark = pytest.mark.slow
torch.set_num_threads(1)


def mlp(*sizes, wrap=lambda layer: layer):
    layers = [part for a, b in itertools.pairwise(sizes) for part in (wrap(nn.Linear(a, b)), nn.LeakyReLU(0.2))]
    return nn.Sequential(*layers[:-1])


def batch(size=16):
    return torch.randn(size, 2) * 0.3 + 1


def dcgan():
    G = nn.Sequential(
        *(nn.ConvTranspose2d(2, 3, 2, bias=False), nn.BatchNorm2d(3), nn.ReLU(True)),
        *(nn.ConvTranspose2d(3, 1, 2, 2, bias=False), nn.Tanh()),
    )
    D = nn.Sequential(
        *(nn.Conv2d(1, 3, 2, 2, bias=False), nn.BatchNorm2d(3), nn.LeakyReLU(0.2, inplace=True)),
        *(nn.Conv2d(3, 1, 2), nn.Sigmoid()),
    )
    opt_g, opt_d = (Adam(net.parameters(), 2e-3, betas=(0.5, 0.999)) for net in (G, D))
    criterion, losses = nn.BCELoss(), []

    def step():
        D.zero_grad()
        label = torch.full((16,), 1.0)
        criterion(D(torch.rand(16, 1, 4, 4)).view(-1), label).backward()
        fake = G(torch.randn(16, 2, 1, 1))
        label.fill_(0.0)
        criterion(D(fake.detach()).view(-1), label).backward()
        opt_d.step()
        G.zero_grad()
        label.fill_(1.0)
        error = criterion(D(fake).view(-1), label)
        error.backward()
        opt_g.step()
        losses.append(error.item())

    return step, [G, D, opt_g, opt_d]


def wgan_gp():
    G, D = mlp(2, 8, 2), mlp(2, 12, 1)
    opt_g, opt_d = (Adam(net.parameters(), 2e-3, betas=(0.0, 0.9)) for net in (G, D))

    def step():
        for _ in range(3):
            real, mix = batch(), torch.rand(16, 1)
            with torch.no_grad():
                fake = G(torch.randn(16, 2))
            between = (mix * real.data + (1 - mix) * fake.data).requires_grad_(True)
            (slope,) = torch.autograd.grad(D(between).sum(), between, create_graph=True)
            opt_d.zero_grad()
            (D(fake).mean() - D(real).mean() + 10 * ((slope.norm(2, dim=1) - 1) ** 2).mean()).backward()
            opt_d.step()
        opt_g.zero_grad()
        (-D(G(torch.randn(16, 2))).mean()).backward()
        opt_g.step()

    return step, [G, D, opt_g, opt_d]


def sngan():
    G, D = mlp(2, 8, 2), mlp(2, 10, 1, wrap=nn.utils.spectral_norm)
    opt_g, opt_d = (Adam(net.parameters(), 5e-3, betas=(0.0, 0.9), foreach=True) for net in (G, D))

    def step():
        opt_d.zero_grad()
        (F.relu(1 - D(batch())).mean() + F.relu(1 + D(G(torch.randn(16, 2)).detach())).mean()).backward()
        opt_d.step()
        opt_g.zero_grad()
        (-D(G(torch.randn(16, 2))).mean()).backward()
        opt_g.step()

    return step, [G, D, opt_g, opt_d]


def lazy_r1():
    G, D = mlp(2, 8, 2), mlp(2, 12, 1)
    average = copy.deepcopy(G).requires_grad_(False)
    opt_g, opt_d = (Adam(net.parameters(), 5e-3, betas=(0.0, 0.99)) for net in (G, D))
    clock = {"iteration": 0}

    def step():
        G.requires_grad_(False), D.requires_grad_(True)
        real = batch()
        opt_d.zero_grad(set_to_none=True)
        (F.softplus(D(G(torch.randn(16, 2)))).mean() + F.softplus(-D(real)).mean()).backward()
        opt_d.step()
        if clock["iteration"] % 4 == 0:
            real.requires_grad = True
            scores = D(real)
            (slope,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
            opt_d.zero_grad(set_to_none=True)
            (4 * slope.square().sum(1).mean() + 0 * scores[0]).backward()
            opt_d.step()
        G.requires_grad_(True), D.requires_grad_(False)
        opt_g.zero_grad(set_to_none=True)
        F.softplus(-D(G(torch.randn(16, 2)))).mean().backward()
        opt_g.step()
        for slow, fast in zip(average.parameters(), G.parameters(), strict=True):
            slow.data.mul_(0.99).add_(fast.data, alpha=0.01)
        clock["iteration"] += 1

    return step, [G, D, average, opt_g, opt_d, clock]


class Pool:
    def __init__(self):
        self.images = []

    def query(self, images):
        chosen = []
        for image in images.data:
            if len(self.images) < 8:
                self.images.append(image)
            elif random.random() > 0.5:
                place = random.randrange(8)
                image, self.images[place] = self.images[place].clone(), image
            chosen.append(image)
        return torch.stack(chosen)


def cyclegan():
    there, back, D_a, D_b = mlp(2, 4, 2), mlp(2, 4, 2), mlp(2, 5, 1), mlp(2, 5, 1)
    opt_g = Adam(itertools.chain(there.parameters(), back.parameters()), 5e-3, betas=(0.5, 0.999))
    opt_d = Adam(itertools.chain(D_a.parameters(), D_b.parameters()), 5e-3, betas=(0.5, 0.999))
    pools = Pool(), Pool()

    def fit(scores, target):
        return F.mse_loss(scores, torch.tensor(target).expand_as(scores))

    def step():
        a, b = batch(6), -batch(6)
        fake_b, fake_a = there(a), back(b)
        D_a.requires_grad_(False), D_b.requires_grad_(False)
        opt_g.zero_grad()
        cycle = F.l1_loss(back(fake_b), a) + F.l1_loss(there(fake_a), b)
        (fit(D_b(fake_b), 1.0) + fit(D_a(fake_a), 1.0) + 10 * cycle).backward()
        opt_g.step()
        D_a.requires_grad_(True), D_b.requires_grad_(True)
        opt_d.zero_grad()
        for D, real, fake, pool in zip((D_a, D_b), (a, b), (fake_a, fake_b), pools, strict=True):
            ((fit(D(real), 1.0) + fit(D(pool.query(fake).detach()), 0.0)) / 2).backward()
        opt_d.step()

    step.data = [pool.images for pool in pools]
    return step, [there, back, D_a, D_b, opt_g, opt_d]


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return gradient.neg()


def dann():
    features = nn.Sequential(nn.Linear(2, 10), nn.ReLU(), nn.Dropout(0.2), nn.Linear(10, 4))
    classes, domains = nn.Linear(4, 2), mlp(4, 8, 2)
    everything = nn.ModuleList([features, classes, domains])
    optimizer = SGD(everything.parameters(), 0.05, momentum=0.9, weight_decay=1e-3)

    def step():
        source, target = torch.randn(16, 2), torch.randn(16, 2) + 1
        hidden = features(torch.cat([source, target]))
        loss = F.cross_entropy(classes(hidden[:16]), (source[:, 0] > 0).long())
        loss += F.cross_entropy(domains(Reverse.apply(hidden)), torch.arange(32) // 16)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(everything.parameters(), 0.2)
        optimizer.step()

    return step, [everything, optimizer]


def sac():
    actor, critics = mlp(2, 4, 2), nn.ModuleList([mlp(3, 4, 1), mlp(3, 4, 1)])
    targets, log_alpha = copy.deepcopy(critics), torch.zeros(1, requires_grad=True)
    opt_actor, opt_critic, opt_alpha = (Adam(p, 1e-2) for p in (actor.parameters(), critics.parameters(), [log_alpha]))

    def act(states):
        mean, log_std = actor(states).chunk(2, dim=1)
        law = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
        action = torch.tanh(raw := law.rsample())
        return action, law.log_prob(raw) - torch.log(1 - action.pow(2) + 1e-6)

    def value(nets, states, actions):
        return torch.min(*(net(torch.cat([states, actions], 1)) for net in nets))

    def update(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    def step():
        states, actions, following = torch.randn(16, 2), torch.rand(16, 1), torch.randn(16, 2)
        with torch.no_grad():
            action, log_p = act(following)
            wanted = -actions * states[:, :1] + 0.9 * (value(targets, following, action) - log_alpha.exp() * log_p)
        update(opt_critic, sum(F.mse_loss(net(torch.cat([states, actions], 1)), wanted) for net in critics))
        action, log_p = act(states)
        update(opt_actor, (log_alpha.exp().detach() * log_p - value(critics, states, action)).mean())
        update(opt_alpha, -(log_alpha * (log_p - 1).detach()).mean())
        for slow, fast in zip(targets.parameters(), critics.parameters(), strict=True):
            slow.data.copy_(0.05 * fast.data + 0.95 * slow.data)

    return step, [actor, critics, targets, log_alpha, opt_actor, opt_critic, opt_alpha]


class DrawInFloat32(TorchFunctionMode):
    """So that the twin sees the same random numbers."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in (torch.rand, torch.randn):
            return func(*args, **kwargs | {"dtype": torch.float32}).double()
        if func is torch.Tensor.normal_:
            return args[0].copy_(torch.randn(args[0].shape, dtype=torch.float32))
        if func is torch.normal:
            return args[0] + args[1] * torch.randn(args[0].shape, dtype=torch.float32)
        return func(*args, **kwargs)


def tensors_of(state):
    found = []
    for item in state:
        if isinstance(item, nn.Module):
            found += [*item.parameters(), *item.buffers()]
        elif isinstance(item, torch.optim.Optimizer):
            found += [value for own in item.state.values() for value in own.values() if torch.is_tensor(value)]
        elif torch.is_tensor(item):
            found.append(item)
    return found


def twin_multipliers(step, state, twin_step, twin_state):
    """The eigenvalues of the twin's Jacobian at the original's state and random numbers, by differences."""
    values, tensors = [t.detach().clone() for t in tensors_of(state)], tensors_of(twin_state)
    chance, counters = (torch.get_rng_state(), random.getstate()), [dict(x) for x in state if isinstance(x, dict)]
    counts = {id(own.get("step")) for o in twin_state if hasattr(o, "param_groups") for own in o.state.values()}
    moving = [t for t in tensors if t.is_floating_point() and id(t) not in counts]

    def after(tensor=None, index=0):
        for own, value in zip(tensors, values, strict=True):
            own.data.copy_(value)
        for own, value in zip([x for x in twin_state if isinstance(x, dict)], counters, strict=True):
            own.update(value)
        for own, value in zip(getattr(twin_step, "data", []), getattr(step, "data", []), strict=True):
            own[:] = [image.double() for image in value]
        torch.set_rng_state(chance[0]), random.setstate(chance[1])
        size = 0
        if tensor is not None:
            size = 1e-7 * max(abs(float(tensor.data.view(-1)[index])), 1e-2 * float(tensor.data.abs().max()), 1e-9)
            tensor.data.view(-1)[index] += size
        with DrawInFloat32():
            twin_step()
        return torch.cat([t.data.ravel() for t in moving]).numpy(), size

    torch.set_default_dtype(torch.float64)
    try:
        base = after()[0]
        columns = [after(t, index) for t in moving for index in range(t.numel())]
    finally:
        torch.set_default_dtype(torch.float32)
    return np.linalg.eigvals(np.transpose([(image - base) / size for image, size in columns]))


def twin_of(recipe, steps=1):
    torch.set_default_dtype(torch.float64)
    try:
        step, state = recipe()
        for _ in range(steps):
            step()
    finally:
        torch.set_default_dtype(torch.float32)
    return step, state


def trained(recipe, steps=60, seed=0):
    torch.manual_seed(seed), random.seed(seed)
    step, state = recipe()
    for _ in range(steps):
        step()
    return step, state


@pytest.mark.parametrize("recipe", [dcgan, wgan_gp, sngan, lazy_r1, cyclegan, dann, sac])
def test_a_recipe_matches_its_twin(recipe):
    twin = twin_of(recipe)
    step, state = trained(recipe)
    before = [t.clone() for t in tensors_of(state)], torch.get_rng_state(), random.getstate()[1]
    report = ss.diagnose(step=step, state=state, budget=140, rollout=0)
    after = tensors_of(state), torch.get_rng_state(), random.getstate()[1]
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    growth = np.log(np.abs(twin_multipliers(step, state, *twin)).max())
    assert report.growth == pytest.approx(growth, rel=0.01)


@pytest.mark.filterwarnings("ignore")
def test_a_lightning_module_matches_its_twin_from_inside_fit():
    import lightning  # It takes seconds, which only this test should pay.

    class LitGan(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.automatic_optimization = False
            self.G, self.D = mlp(2, 8, 2), mlp(2, 10, 1)

        def training_step(self, real):
            opt_g, opt_d = self.optimizers()
            self.toggle_optimizer(opt_g)
            self.generated = self.G(torch.randn(len(real), 2).type_as(real))
            loss = F.softplus(-self.D(self.generated)).mean()
            self.log("g_loss", loss, prog_bar=True)
            self.manual_backward(loss)
            opt_g.step()
            opt_g.zero_grad()
            self.untoggle_optimizer(opt_g)
            self.toggle_optimizer(opt_d)
            self.manual_backward(F.softplus(-self.D(real)).mean() + F.softplus(self.D(self.generated.detach())).mean())
            opt_d.step()
            opt_d.zero_grad()
            self.untoggle_optimizer(opt_d)

        def configure_optimizers(self):
            return [Adam(net.parameters(), 5e-3, betas=(0.5, 0.999)) for net in (self.G, self.D)]

    def fit(module, batches, **options):
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(max_epochs=1, enable_model_summary=False, accelerator="cpu", **quiet, **options)
        trainer.fit(module, torch.utils.data.DataLoader([batch() for _ in range(batches)], batch_size=None))
        return trainer

    found = {}

    def parts(trainer, module):
        return lambda: module.training_step(batch()), [module, *trainer.optimizers]

    class Diagnose(lightning.Callback):
        def on_train_batch_end(self, trainer, module, outputs, real, index):
            if index == 40:
                step, state = parts(trainer, module)
                found["report"] = ss.diagnose(step=step, state=state, budget=140, rollout=0)
                found["original"] = None, copy.deepcopy([module.G, module.D, *trainer.optimizers])
                found["chance"] = torch.get_rng_state()

    class Twin(lightning.Callback):
        def on_train_batch_end(self, trainer, module, outputs, real, index):
            torch.set_rng_state(found["chance"])
            found["twin"] = twin_multipliers(*found["original"], *parts(trainer, module))

    torch.manual_seed(0)
    assert fit(LitGan(), 42, callbacks=[Diagnose()]).global_step == 2 * 42
    fit(LitGan(), 1, callbacks=[Twin()], precision="64-true")
    assert found["report"].growth == pytest.approx(np.log(np.abs(found["twin"]).max()), rel=0.01)
