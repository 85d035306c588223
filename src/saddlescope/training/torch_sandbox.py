"""Calling a user's PyTorch code without leaving a trace on it."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from ..errors import InputError


def _cuts(func: Any, args: Any) -> bool:
    return (
        func in (torch.Tensor.detach, torch.detach) and torch.is_grad_enabled() and any(a.requires_grad for a in args)
    )


class Undetached(TorchFunctionMode):
    """Inside, `detach` lets derivatives through."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if _cuts(func, args) else func(*args, **(kwargs or {}))


class Sandbox(TorchFunctionMode):
    """Only a closure is handed over, so its modules, running statistics and generators are found as it uses them."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[torch.Tensor, str] = {}
        self.detaches = False
        self._modules: dict[int, tuple[torch.nn.Module, dict[str, Any]]] = {}
        self._tensors: dict[torch.Tensor, torch.Tensor] = {}
        self._generators: dict[torch.Generator, torch.Tensor] = {}

    def _keep(self, tensor: Any) -> None:
        if isinstance(tensor, torch.Tensor) and tensor not in self._tensors:
            self._tensors[tensor] = tensor.detach().clone()

    def _meet(self, root: torch.nn.Module, _: Any) -> None:
        if id(root) in self._modules:
            return
        for module in root.modules():
            self._modules.setdefault(id(module), (module, dict(module._buffers.items())))
        for buffer in root.buffers():
            self._keep(buffer)
        for name, weights in root.named_parameters():
            self.names.setdefault(weights, name if "." in name else f"{type(root).__name__}.{name}")

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.detaches |= _cuts(func, args)
        if func in (torch.Tensor.backward, torch.autograd.backward):
            raise InputError("losses must only compute the losses. Leave backward() and step() to the training loop.")
        if func in (functional.batch_norm, functional.instance_norm):
            for statistic in (*args[1:3], kwargs.get("running_mean"), kwargs.get("running_var")):
                self._keep(statistic)
        if (generator := kwargs.get("generator")) is not None:
            self._generators.setdefault(generator, generator.get_state())
        return func(*args, **kwargs)

    def call(self, function: Callable[[], Any], mode: TorchFunctionMode | None) -> Any:
        """Each call starts from the user's buffers. Watching every operation is slow, so a mode is optional."""
        self._restore_buffers()
        with ExitStack() as stack:
            stack.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(self._meet))
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))  # the fused kernels have no second derivative
            if mode:
                stack.enter_context(mode)
            return function()

    def _restore_buffers(self) -> None:
        for module, buffers in self._modules.values():
            for name, buffer in buffers.items():
                module._buffers[name] = buffer
        for tensor, value in self._tensors.items():
            tensor.data.copy_(value)
            if tensor.grad_fn is not None:
                tensor.detach_()

    @contextmanager
    def around(self, parameters: Sequence[torch.Tensor]) -> Iterator[None]:
        """Inside, the parameters point at copies, so the user's own memory is never written."""
        saved = [(p, p.data, p.grad) for p in parameters]
        python, legacy = random.getstate(), np.random.get_state()  # noqa: NPY002
        with ExitStack() as stack:
            for kind in {"cpu", *(p.device.type for p in parameters)}:
                devices = {p.device for p in parameters if p.device.type == kind != "cpu"}
                stack.enter_context(torch.random.fork_rng(devices, device_type=kind))
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
            try:
                for p, data, _ in saved:
                    p.data, p.grad = data.clone(), None
                yield
            finally:
                for p, data, grad in saved:
                    p.data, p.grad = data, grad
                self._restore_buffers()
                for generator, state in self._generators.items():
                    generator.set_state(state)
                random.setstate(python)
                np.random.set_state(legacy)  # noqa: NPY002
