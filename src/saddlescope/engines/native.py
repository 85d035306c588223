"""Machine code that repeats a step, through llvmlite."""

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ..numerics.arrays import Floats
from .llvm import Body, Module
from .vector_math import VectorBody

_SMALL, _VAST = 4000, 100_000  # operations: up to the first, optimising is quick; beyond the second, it never pays
_LONG = 50_000  # steps that take about as long as optimising the code of one


@cache
def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple()


class Program:
    """A compiled module, called at its function `main` with arrays and integers."""

    def __init__(self, module: Module, unroll: bool = False, hasty: bool = False) -> None:
        """A large module can be compiled in haste. It fuses nothing, so that both ways round alike."""
        small, features = module.cost <= _SMALL, llvm.get_host_cpu_features().flatten()
        machine = _target().create_target_machine(llvm.get_host_cpu_name(), features, opt=0 if hasty else 2, jit=True)
        code = llvm.parse_assembly(str(module) if small else str(module).replace(" contract ", " "))
        code.triple, code.data_layout = machine.triple, str(machine.target_data)
        if small:
            tuning = llvm.create_pipeline_tuning_options(speed_level=2)
            tuning.loop_unrolling, tuning.loop_vectorization, tuning.slp_vectorization = unroll, False, False
            builder = llvm.create_pass_builder(machine, tuning)
            builder.getModulePassManager().run(code, builder)
        self._owner = llvm.create_mcjit_compiler(code, machine)
        self._owner.finalize_object()
        self._main = ctypes.CFUNCTYPE(None)(self._owner.get_function_address("main"))

    def __call__(self, *arguments: Any) -> None:
        self._main(
            *(
                ctypes.c_int64(a) if isinstance(a, int) else ctypes.c_void_p(a.__array_interface__["data"][0])
                for a in arguments
            )
        )


class NativeIterator:
    """Repeats step(w, p), keeping every `stride`-th iterate. A `wide` one advances many orbits in each instruction."""

    def __init__(self, step: Any, wide: bool) -> None:
        size, parameters = step.nnz_in(0), step.nnz_in(1)
        # Lanes beyond one register give the processor independent work while it waits for a result.
        lanes = _lanes(step) if wide else 1
        module = Module(lanes, VectorBody if wide else Body)
        body = module.body(module)
        state, p = body.array(size), body.array(parameters)

        def cell(base: str, orbit: str, width: int | str, column: int | str) -> str:
            return body.value(f"getelementptr double, ptr {base}, i64 {body.index(orbit, width, column)}")

        for group in body.range(0, body.value(f"sdiv i64 {body.value(f'add i64 %orbits, {lanes - 1}')}, {lanes}")):
            # Spare lanes of the last group repeat the last orbit.
            last, orbits = body.value("sub i64 %orbits, 1"), [body.index(group, lanes, k) for k in range(lanes)]
            orbits = [
                body.value(f"select i1 {body.value(f'icmp slt i64 {o}, {last}')}, i64 {o}, i64 {last}") for o in orbits
            ]

            def fetch(target: str, base: str, width: int | str, count: int, orbits: list[str] = orbits) -> None:
                for i in body.each(count):
                    body.store(
                        body.gather([body.value(f"load double, ptr {cell(base, o, width, i)}") for o in orbits]),
                        target,
                        i,
                    )

            fetch(state, "%starts", size, size)
            own, first = body.value("icmp ne i64 %width, 0"), body.value(f"icmp eq i64 {group}, 0")
            for _ in body.when(body.value(f"or i1 {own}, {first}")):
                fetch(p, "%p", "%width", parameters)
            for sample in body.range(0, "%samples"):
                moving = body.value(f"icmp ne i64 {body.value(f'or i64 {sample}, %lead')}, 0")
                for _ in body.range(0, body.value(f"select i1 {moving}, i64 %stride, i64 0")):
                    arguments = [body.load(state, i) for i in range(size)] + [
                        body.load(p, i) for i in range(parameters)
                    ]
                    body.store_all(body.call(step, arguments), state)
                rows = [body.index(orbit, "%samples", sample) for orbit in orbits]
                for i in body.each(size):
                    value = body.load(state, i)
                    for k, row in enumerate(rows):
                        body.do(f"store double {body.lane(value, k)}, ptr {cell('%out', row, size, i)}")
        counts = ", ".join(f"i64 %{name}" for name in ("width", "orbits", "samples", "stride", "lead"))
        module.add("main", body.finish(f"void @main(ptr %starts, ptr %p, ptr noalias %out, {counts})"))
        self.cost, self._lanes, self._steps = module.cost, lanes, 0
        self._program = cache(lambda hasty: Program(module, hasty=hasty))

    def __call__(self, starts: Floats, p: Floats, samples: int, stride: int, lead: int = 1) -> Floats:
        out = np.empty((len(starts), samples, starts.shape[1]))
        starts, p = np.ascontiguousarray(starts, dtype=float), np.ascontiguousarray(p)
        self._steps += len(starts) * samples * stride // self._lanes
        program = self._program(self.cost > (_SMALL if self._steps < _LONG else _VAST))
        program(starts, p, out, p.shape[1] if p.ndim == 2 else 0, len(starts), int(samples), int(stride), lead)
        return out


def _lanes(step: Any) -> int:
    register = 8 if llvm.get_host_cpu_features().get("avx512f") else 4
    looping = any(name.startswith("loop") for name in step.get_function())
    return register * (1 if step.n_instructions() > 600 else 2 if looping else 4)
