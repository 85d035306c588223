"""PyTorch's optimisers as linear rules, at their present rates and state."""

from collections.abc import Mapping
from typing import Any

import torch

from ..errors import InputError
from .trainer import Rule

Options = Mapping[str, Any]


def _sgd(group: Options, state: Options, field: torch.Tensor) -> dict[str, Any]:
    beta, rate = float(group["momentum"]), float(group["lr"])
    if group["nesterov"]:
        return {"rate": rate * (1 + beta), "momentum": beta, "lag": beta**2 / (1 + beta)}
    return {"rate": rate * (1 - group["dampening"] if beta else 1), "momentum": beta, "lag": beta}


def _adam(group: Options, state: Options, field: torch.Tensor) -> dict[str, Any]:
    (beta, beta2), step = map(float, group["betas"]), float(state.get("step", 0)) + 1
    square = beta2 * state.get("exp_avg_sq", 0) + (1 - beta2) * field**2
    if group["amsgrad"] and state:
        square = torch.maximum(square, state["max_exp_avg_sq"])
    size = (square / (1 - beta2**step)).sqrt() + group["eps"]
    return _adaptive(float(group["lr"]) * (1 - beta) / (1 - beta**step) / size, beta, state)


def _rmsprop(group: Options, state: Options, field: torch.Tensor) -> dict[str, Any]:
    alpha = group["alpha"]
    square = alpha * state.get("square_avg", 0) + (1 - alpha) * field**2
    if group["centered"]:
        square = (square - (alpha * state.get("grad_avg", 0) + (1 - alpha) * field) ** 2).clamp(min=0)
    return _adaptive(float(group["lr"]) / (square.sqrt() + group["eps"]), float(group["momentum"]), state)


def _adaptive(rate: torch.Tensor, beta: float, state: Options) -> dict[str, Any]:
    return {"rate": rate.cpu().numpy().ravel(), "momentum": beta, "lag": beta, "adaptive": True, "fresh": not state}


_RULES = {torch.optim.SGD: _sgd, torch.optim.Adam: _adam, torch.optim.AdamW: _adam, torch.optim.RMSprop: _rmsprop}


def check_modelled(optimizer: Any) -> None:
    """A subclass may step in any way, so it is refused too."""
    if type(optimizer) not in _RULES:
        raise InputError(
            f"The optimiser {type(optimizer).__name__} is not modelled. "
            "The choices are SGD, Adam, AdamW and RMSprop from torch.optim."
        )
    if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
        raise InputError(
            "An optimiser has a step hook, which may change the update in any way. Remove it for the diagnosis. "
            "If it clamps weights, pass bounds."
        )


def rule(optimizer: Any, group: Options, weights: torch.Tensor, gradient: torch.Tensor) -> Rule:
    """Second moments are frozen at the values that the next step would use."""
    sign, decay, shrink = -1.0 if group["maximize"] else 1.0, float(group["weight_decay"]), 0.0
    if group.get("decoupled_weight_decay", isinstance(optimizer, torch.optim.AdamW)):
        decay, shrink = 0.0, decay * float(group["lr"])
    field = sign * gradient.detach() + decay * weights.detach()
    terms = _RULES[type(optimizer)](group, optimizer.state.get(weights, {}), field)
    return Rule(**terms, decay=decay, shrink=shrink, sign=sign)
