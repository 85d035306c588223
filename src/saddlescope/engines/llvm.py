"""A scalar graph as LLVM text, on one number at a time or on a vector of lanes."""

import struct
from itertools import count
from typing import Any

from ..errors import InputError
from .instructions import interpret

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"fmin": "minnum", "fmax": "maxnum"} | {
    name: name for name in ("sqrt", "fabs", "floor", "ceil", "copysign", "fma")
}


class Module:
    """The functions of one program. Each reads its inputs from one array and writes to another."""

    def __init__(self, lanes: int = 1, body: "type[Body] | None" = None) -> None:
        self.lanes, self.body = lanes, body or Body
        self.real, self.flag, self.integer = (self._type(t) for t in ("double", "i1", "i64"))
        self.cost = 0
        self._parts: dict[str, str] = {}

    def __str__(self) -> str:
        return "\n".join(self._parts.values())

    def _type(self, element: str) -> str:
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    def literal(self, element: str, text: str) -> str:
        return text if self.lanes == 1 else f"splat ({element} {text})"

    def add(self, name: str, text: str) -> None:
        self._parts[name] = text

    def define(self, function: Any) -> str:
        """Emit `void @name(ptr in, ptr out)` for a CasADi function, once."""
        name: str = function.name()
        if name in self._parts:
            return name
        body = self.body(self)
        if name.startswith("solve"):
            body.eliminate(function.size1_out(0))
        elif function.is_a("SXFunction"):
            self.cost += function.n_instructions()
            slots = count()
            sizes = [function.nnz_in(i) for i in range(function.n_in())]
            inputs = [[body.load("%in", next(slots)) for _ in range(size)] for size in sizes]
            body.store_all(interpret(function, inputs, body), "%out")
        else:
            raise InputError(
                "This ODE differentiates a large linear solve, which can be analysed but not run. "
                "Run the method itself, or use --order 0."
            )
        self.add(name, body.finish(f"internal void @{name}(ptr noalias %in, ptr noalias %out)"))
        return name


class Body:
    """The instructions of one function. It is also the arithmetic in which a graph is read."""

    def __init__(self, module: Module) -> None:
        self.module, self.real = module, module.real
        self._stack: list[str] = []
        self._lines: list[str] = []
        self._names = count()

    def finish(self, signature: str, result: str = "void") -> str:
        return "\n".join([f"define {signature} {{", *self._stack, *self._lines, f"ret {result}", "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = f"%v{next(self._names)}"
        self.do(f"{name} = {instruction}")
        return name

    def array(self, size: int, element: str = "") -> str:
        name = f"%a{next(self._names)}"
        self._stack.append(f"{name} = alloca [{size} x {element or self.real}], align 64")
        return name

    def address(self, base: str, index: int | str) -> str:
        return self.value(f"getelementptr {self.real}, ptr {base}, i64 {index}")

    def load(self, base: str, index: int | str) -> str:
        return self.value(f"load {self.real}, ptr {self.address(base, index)}, align 8")

    def store(self, value: str, base: str, index: int | str) -> None:
        self.do(f"store {self.real} {value}, ptr {self.address(base, index)}, align 8")

    def store_all(self, values: list[str], base: str) -> None:
        for i, value in enumerate(values):
            self.store(value, base, i)

    def label(self) -> str:
        """Start a block that later code can jump back to."""
        name = f"b{next(self._names)}"
        self.do(f"br label %{name}\n{name}:")
        return name

    def repeat_if(self, condition: str, label: str) -> None:
        after = f"b{next(self._names)}"
        self.do(f"br i1 {condition}, label %{label}, label %{after}\n{after}:")

    def range(self, start: int | str, stop: int | str) -> Any:
        """`for i in body.range(a, b):` emits a loop whose body is emitted once."""
        counter, after, inside = self.array(1, "i64"), f"b{next(self._names)}", f"b{next(self._names)}"
        self.do(f"store i64 {start}, ptr {counter}")
        top = self.label()
        i = self.value(f"load i64, ptr {counter}")
        self.do(f"br i1 {self.value(f'icmp slt i64 {i}, {stop}')}, label %{inside}, label %{after}\n{inside}:")
        yield i
        self.do(f"store i64 {self.value(f'add i64 {i}, 1')}, ptr {counter}\nbr label %{top}\n{after}:")

    def when(self, flag: str) -> Any:
        """`for _ in body.when(flag):` emits a conditional block."""
        return self.range(0, self.value(f"zext i1 {flag} to i64"))

    def each(self, count: int) -> Any:
        """Indices into an array: fixed ones if it is short, so that it can live in registers."""
        return range(count) if count <= 24 else self.range(0, count)

    def index(self, row: str, width: int | str, column: int | str) -> str:
        return self.value(f"add i64 {self.value(f'mul i64 {row}, {width}')}, {column}")

    def compare(self, test: str, a: str, b: str) -> str:
        return self.value(f"fcmp {test} {self.real} {a}, {b}")

    def truth(self, a: str) -> str:
        return self.compare("une", a, self.constant(0))

    def select(self, flag: str, a: str, b: str) -> str:
        return self.value(f"select {self.module.flag} {flag}, {self.real} {a}, {self.real} {b}")

    def any(self, flag: str) -> str:
        lanes = self.module.lanes
        if lanes == 1:
            return flag
        return self.value(f"icmp ne i{lanes} {self.value(f'bitcast {self.module.flag} {flag} to i{lanes}')}, 0")

    def lane(self, vector: str, i: int) -> str:
        return vector if self.module.lanes == 1 else self.value(f"extractelement {self.real} {vector}, i64 {i}")

    def gather(self, numbers: list[str]) -> str:
        vector = numbers[0] if self.module.lanes == 1 else "poison"
        for i, number in enumerate(numbers if self.module.lanes > 1 else ()):
            vector = self.value(f"insertelement {self.real} {vector}, double {number}, i64 {i}")
        return vector

    def external(self, name: str, kind: str, *arguments: str) -> str:
        self.module.add(name, f"declare {kind} @{name}({', '.join([kind] * len(arguments))}) memory(none)")
        return self.value(f"call {kind} @{name}({', '.join(f'{kind} {a}' for a in arguments)})")

    def constant(self, value: float) -> str:
        return self.module.literal("double", "0x" + struct.pack(">d", value).hex())

    def apply(self, operation: str, *arguments: str) -> str:
        a, b = arguments[0], arguments[-1]
        one, zero = self.constant(1), self.constant(0)
        if operation in _ARITHMETIC:
            # Fusing a multiply with an add only removes a rounding; nothing is reordered.
            return self.value(f"{_ARITHMETIC[operation]} contract {self.real} {a}, {b}")
        if operation in _COMPARISONS:
            return self.select(self.compare(_COMPARISONS[operation], a, b), one, zero)
        if operation in _INTRINSICS:
            suffix = "f64" if self.module.lanes == 1 else f"v{self.module.lanes}f64"
            return self.external(f"llvm.{_INTRINSICS[operation]}.{suffix}", self.real, *arguments)
        match operation:
            case "assign":
                return a
            case "neg":
                return self.value(f"fneg contract {self.real} {a}")
            case "sq":
                return self.apply("mul", a, a)
            case "twice":
                return self.apply("mul", self.constant(2), a)
            case "inv":
                return self.apply("div", one, a)
            case "not":
                return self.select(self.truth(a), zero, one)
            case "if_else_zero":
                return self.select(self.truth(a), b, zero)
            case "and" | "or":
                both = self.value(f"{operation} {self.module.flag} {self.truth(a)}, {self.truth(b)}")
                return self.select(both, one, zero)
            case "sign":
                return self.select(self.compare("one", a, zero), self.apply("copysign", one, a), a)
        return self.transcendental("pow" if operation == "constpow" else operation, *arguments)

    def transcendental(self, name: str, *arguments: str) -> str:
        return self.external(name, "double", *arguments)

    def call(self, function: Any, arguments: list[str]) -> list[str]:
        name, size = self.module.define(function), function.nnz_out(0)
        inputs, outputs = self.array(len(arguments)), self.array(size)
        self.store_all(arguments, inputs)
        if not name.startswith("loop"):
            self.do(f"call void @{name}(ptr {inputs}, ptr {outputs})")
            return [self.load(outputs, i) for i in range(size)]
        # The last output says whether to go on. A lane that has finished keeps its state.
        running = self.array(1)
        self.store(self.constant(1), running, 0)
        top = self.label()
        self.do(f"call void @{name}(ptr {inputs}, ptr {outputs})")
        live = self.truth(self.load(running, 0))
        for i in range(size - 1):
            self.store(self.select(live, self.load(outputs, i), self.load(inputs, i)), inputs, i)
        more = self.select(live, self.load(outputs, size - 1), self.constant(0))
        self.store(more, running, 0)
        self.repeat_if(self.any(self.truth(more)), top)
        return [*(self.load(inputs, i) for i in range(size - 1)), more]

    def eliminate(self, n: int) -> None:
        """Solve [A | b], stored by columns, with pairwise pivoting: lanes can't take different branches."""
        self.module.cost += n**3

        def entry(row: str, column: int | str) -> str:
            return self.index(str(column), n, row)

        for k in self.range(0, n):
            for i in self.range(self.value(f"add i64 {k}, 1"), n):
                a, b = self.load("%in", entry(k, k)), self.load("%in", entry(i, k))
                swap = self.compare("ogt", self.apply("fabs", b), self.apply("fabs", a))
                low = self.select(swap, a, b)
                factor = self.select(self.truth(low), self.apply("div", low, self.select(swap, b, a)), low)
                for j in self.range(k, n + 1):
                    a, b = self.load("%in", entry(k, j)), self.load("%in", entry(i, j))
                    top, low = self.select(swap, b, a), self.select(swap, a, b)
                    self.store(top, "%in", entry(k, j))
                    self.store(self.apply("sub", low, self.apply("mul", factor, top)), "%in", entry(i, j))
        for back in self.range(0, n):
            k = self.value(f"sub i64 {n - 1}, {back}")
            x = self.apply("div", self.load("%in", entry(k, n)), self.load("%in", entry(k, k)))
            self.store(x, "%out", k)
            for i in self.range(0, k):
                known = self.apply("mul", x, self.load("%in", entry(i, k)))
                self.store(self.apply("sub", self.load("%in", entry(i, n)), known), "%in", entry(i, n))
