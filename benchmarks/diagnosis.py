"""What a diagnosis costs, at a million weights and for a constrained fine-tuning of a pretrained model.

python benchmarks/diagnosis.py million
python benchmarks/diagnosis.py distilgpt2    # needs transformers, and downloads the model
"""

import resource
import sys
import time

import torch
from torch import nn
from torch.nn.functional import kl_div, softplus

import saddlescope as ss

NEW = "A saddle point is a minimum for one player and a maximum for the other. Gradient steps circle round it."
OLD = "The weather was fine on Sunday, so we walked to the market and bought some bread and cheese for lunch."


def million():
    """A GAN on a ring of eight Gaussians, with Adam."""
    G, D = (
        nn.Sequential(nn.Linear(2, 705), nn.LeakyReLU(0.2), nn.Linear(705, 705), nn.LeakyReLU(0.2), nn.Linear(705, n))
        for n in (2, 1)
    )
    opt_g, opt_d = (torch.optim.Adam(net.parameters(), 2e-4, (0.5, 0.999)) for net in (G, D))

    def step():
        angles, fake = torch.randint(8, (64,)) * torch.pi / 4, G(torch.randn(64, 2))
        real = 2 * torch.stack([angles.cos(), angles.sin()], dim=1) + 0.1 * torch.randn(64, 2)
        opt_d.zero_grad()
        (softplus(-D(real)) + softplus(D(fake.detach()))).mean().backward()
        opt_d.step()
        opt_g.zero_grad()
        softplus(-D(fake)).mean().backward()
        opt_g.step()

    return step, [G, D, opt_g, opt_d], {}


def distilgpt2():
    """The last block's attention learns a new sentence, with a cap on how far an old one's predictions move."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
    new, old = (tokenizer(text, return_tensors="pt").input_ids[:, :12] for text in (NEW, OLD))
    model.requires_grad_(False)
    tuned = model.transformer.h[-1].attn.c_proj.requires_grad_()
    reference = model(old).logits[0].log_softmax(-1).detach()
    multiplier = torch.zeros((), requires_grad=True)
    primal, dual = torch.optim.AdamW(tuned.parameters(), 1e-4), torch.optim.SGD([multiplier], 5.0, maximize=True)

    def step():
        primal.zero_grad()
        dual.zero_grad()
        drift = kl_div(model(old).logits[0].log_softmax(-1), reference, reduction="batchmean", log_target=True)
        (model(new, labels=new).loss + multiplier * (drift - 0.005)).backward()
        nn.utils.clip_grad_norm_(tuned.parameters(), 1.0)
        primal.step()
        dual.step()
        multiplier.data.clamp_(min=0)

    return step, [model, multiplier, primal, dual], {"budget": 30, "rollout": 0}


if __name__ == "__main__":
    torch.manual_seed(0)
    step, state, options = {"million": million, "distilgpt2": distilgpt2}[sys.argv[1]]()
    for _ in range(10):
        step()
    began = time.process_time()
    print(ss.diagnose(step=step, state=state, **options))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\n{time.process_time() - began:.0f} s of CPU on {torch.get_num_threads()} thread(s); {peak / 1e9:.2f} GB")
