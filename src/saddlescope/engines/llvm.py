"""LLVM text, on one number at a time or on a vector of lanes.

A kernel may run on a thread with a small stack. So only short arrays live there: long ones are in a workspace that
the caller provides, and every function is given it as `%work`.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

Index = int | str
"""A fixed integer, or the name of one."""

UNROLLED = 24  # Up to this length an array is indexed by constants alone, so that it can live in registers.
STACK_ARRAY = 2**14  # bytes
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"fmin": "minnum", "fmax": "maxnum"} | {
    name: name for name in ("sqrt", "fabs", "floor", "ceil", "copysign", "fma")
}


class Module:
    """The functions of one program."""

    def __init__(self, lanes: int = 1) -> None:
        self.lanes = lanes
        self.real = self._type("double")
        self.flag = self._type("i1")
        self.integer = self._type("i64")
        self.real_bytes = 8 * lanes
        self.cost = 0
        self.workspace = 0
        """How many reals of it are taken."""
        self._parts: dict[str, str] = {}

    def __str__(self) -> str:
        return "\n".join(self._parts.values())

    def __contains__(self, name: str) -> bool:
        return name in self._parts

    def _type(self, element: str) -> str:
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    def literal(self, element: str, text: str) -> str:
        return text if self.lanes == 1 else f"splat ({element} {text})"

    def add(self, name: str, text: str) -> None:
        self._parts[name] = text

    def reserve(self, size: int) -> int:
        """The index in the workspace of `size` new reals. No function is recursive, so their place can be fixed."""
        self.workspace += size
        return self.workspace - size


class Body:
    """The instructions of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.real = module.real
        self.values = 0
        """How many it has computed, addresses apart. At worst, each takes a place on the stack."""
        self._arrays: list[str] = []
        self._lines = [""]  # so that there is always a `position`
        self._serial = count()

    def finish(self, name: str, parameters: Sequence[str], linkage: str = "internal", attributes: str = "") -> None:
        """Add it to the module, as a function of the workspace and these parameters."""
        header = f"define {linkage} void @{name}({', '.join(['ptr noalias %work', *parameters])}) {attributes} {{"
        self.module.add(name, "\n".join([header, *self._arrays, *self._lines, "ret void", "}"]))

    def _name(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial)}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = self._name("%v")
        self.values += 1
        self.do(f"{name} = {instruction}")
        return name

    def call(self, name: str, *pointers: str) -> None:
        self.do(f"call void @{name}({', '.join(f'ptr {pointer}' for pointer in ('%work', *pointers))})")

    # Memory

    def array(self, size: int) -> str:
        name = self._name("%a")
        if size * self.module.real_bytes <= STACK_ARRAY:
            self._arrays.append(f"{name} = alloca [{size} x {self.real}], align 64")
        else:
            self._arrays.append(f"{name} = getelementptr {self.real}, ptr %work, i64 {self.module.reserve(size)}")
        return name

    def address(self, base: str, index: Index, element: str = "") -> str:
        name = self._name("%p")
        self.do(f"{name} = getelementptr {element or self.real}, ptr {base}, i64 {index}")
        return name

    def load(self, base: str, index: Index = 0, element: str = "") -> str:
        return self.value(f"load {element or self.real}, ptr {self.address(base, index, element)}, align 8")

    def store(self, value: Index, base: str, index: Index = 0, element: str = "") -> None:
        self.do(f"store {element or self.real} {value}, ptr {self.address(base, index, element)}, align 8")

    @property
    def position(self) -> int:
        """Of the latest instruction."""
        return len(self._lines) - 1

    def save(self, value: str, position: int) -> int:
        """Go back to `position`, and store the value from there in a new place in the workspace. Return its index."""
        index = self.module.reserve(1)
        end = len(self._lines)
        self.store(value, "%work", index)
        self._lines[position] = "\n".join([self._lines[position], *self._lines[end:]])
        del self._lines[end:]
        return index

    def counter(self) -> str:
        """Room for one integer."""
        name = self._name("%a")
        self._arrays.append(f"{name} = alloca i64")
        return name

    # Control

    def label(self) -> str:
        """Start a block that later code can jump back to."""
        name = self._name("b")
        self.do(f"br label %{name}\n{name}:")
        return name

    def repeat_if(self, condition: str, label: str) -> None:
        after = self._name("b")
        self.do(f"br i1 {condition}, label %{label}, label %{after}\n{after}:")

    @contextmanager
    def when(self, condition: str, then: str = "") -> Iterator[None]:
        """A conditional block, which ends by jumping to the label `then` if there is one."""
        inside = self._name("b")
        after = self._name("b")
        self.do(f"br i1 {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.do(f"br label %{then or after}\n{after}:")

    def range(self, start: Index, stop: Index) -> Iterator[str]:
        """`for i in body.range(a, b):` emits a loop whose body is emitted once."""
        counter = self.counter()
        self.store(start, counter, element="i64")
        top = self.label()
        i = self.load(counter, element="i64")
        with self.when(self.test("slt", i, stop), then=top):
            yield i
            self.store(self.integer("add", i, 1), counter, element="i64")

    def each(self, length: int) -> Iterable[Index]:
        """The indices of an array."""
        return range(length) if length <= UNROLLED else self.range(0, length)

    # Integers, which all lanes share

    def integer(self, operation: str, a: Index, b: Index) -> str:
        return self.value(f"{operation} i64 {a}, {b}")

    def test(self, relation: str, a: Index, b: Index) -> str:
        return self.value(f"icmp {relation} i64 {a}, {b}")

    def pick(self, condition: str, a: Index, b: Index) -> str:
        return self.value(f"select i1 {condition}, i64 {a}, i64 {b}")

    def index(self, row: Index, width: Index, column: Index) -> str:
        return self.integer("add", self.integer("mul", row, width), column)

    # Lanes

    def any(self, flag: str) -> str:
        lanes = self.module.lanes
        if lanes == 1:
            return flag
        bits = self.value(f"bitcast {self.module.flag} {flag} to i{lanes}")
        return self.value(f"icmp ne i{lanes} {bits}, 0")

    def lane(self, vector: str, i: int) -> str:
        return vector if self.module.lanes == 1 else self.value(f"extractelement {self.real} {vector}, i64 {i}")

    def gather(self, numbers: list[str]) -> str:
        if self.module.lanes == 1:
            return numbers[0]
        vector = "poison"
        for i, number in enumerate(numbers):
            vector = self.value(f"insertelement {self.real} {vector}, double {number}, i64 {i}")
        return vector

    # Reals

    def compare(self, relation: str, a: str, b: str) -> str:
        return self.value(f"fcmp {relation} {self.real} {a}, {b}")

    def truth(self, a: str) -> str:
        return self.compare("une", a, self.constant(0))

    def select(self, flag: str, a: str, b: str) -> str:
        return self.value(f"select {self.module.flag} {flag}, {self.real} {a}, {self.real} {b}")

    def external(self, name: str, kind: str, *arguments: str) -> str:
        self.module.add(name, f"declare {kind} @{name}({', '.join([kind] * len(arguments))}) memory(none)")
        return self.value(f"call {kind} @{name}({', '.join(f'{kind} {a}' for a in arguments)})")

    def constant(self, value: float) -> str:
        return self.module.literal("double", "0x" + struct.pack(">d", value).hex())

    def apply(self, operation: str, *arguments: str) -> str:
        a = arguments[0]
        b = arguments[-1]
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
