"""Machine code that repeats a step, through llvmlite."""

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from .base import Floats
from .llvm import Body, Module

OPTIMISED_SIZE = 4000  # Optimising longer straight-line code takes more time than it saves.


@cache
def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple()


class Program:
    """A compiled module, called at its function `main` with arrays and integers."""

    def __init__(self, module: Module) -> None:
        level = 2 if module.cost <= OPTIMISED_SIZE else 0
        features = llvm.get_host_cpu_features().flatten()
        machine = _target().create_target_machine(llvm.get_host_cpu_name(), features, opt=level, jit=True)
        code = llvm.parse_assembly(str(module))
        code.triple, code.data_layout = machine.triple, str(machine.target_data)
        if level:
            tuning = llvm.create_pipeline_tuning_options(speed_level=level)
            tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
            builder = llvm.create_pass_builder(machine, tuning)
            builder.getModulePassManager().run(code, builder)
        self._owner = llvm.create_mcjit_compiler(code, machine)
        self._owner.finalize_object()
        self._main = ctypes.CFUNCTYPE(None)(self._owner.get_function_address("main"))

    def __call__(self, *arguments: Any) -> None:
        self._main(*(ctypes.c_int64(a) if isinstance(a, int) else a.ctypes for a in arguments))


class NativeIterator:
    """Repeats step(w, p), keeping every `stride`-th iterate."""

    def __init__(self, step: Any) -> None:
        size, parameters = step.nnz_in(0), step.nnz_in(1)
        module = Module()
        body = Body(module)
        state = body.array(size)
        p = [body.load("%p", i) for i in range(parameters)]
        for orbit in body.range(0, "%orbits"):
            body.store_all([body.load("%starts", body.index(orbit, size, i)) for i in range(size)], state)
            for sample in body.range(0, "%samples"):
                moving = body.value(f"icmp ne i64 {body.value(f'or i64 {sample}, %lead')}, 0")
                for _ in body.range(0, body.value(f"select i1 {moving}, i64 %stride, i64 0")):
                    body.store_all(body.call(step, [body.load(state, i) for i in range(size)] + p), state)
                row = body.address("%out", body.index(body.index(orbit, "%samples", sample), size, 0))
                body.store_all([body.load(state, i) for i in range(size)], row)
        arguments = "ptr %starts, ptr %p, ptr noalias %out, i64 %orbits, i64 %samples, i64 %stride, i64 %lead"
        module.add("main", body.finish(f"void @main({arguments})"))
        self.cost, self._program = module.cost, Program(module)

    def __call__(self, starts: Floats, p: Floats, samples: int, stride: int, lead: int = 1) -> Floats:
        out = np.empty((len(starts), samples, starts.shape[1]))
        self._program(np.ascontiguousarray(starts, dtype=float), p, out, len(starts), int(samples), int(stride), lead)
        return out
