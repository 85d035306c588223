"""Random expressions, their values by `math` alone, and their spellings in the languages that people paste."""

import math

PARAMS = {"alpha": 1.5, "b": 0.8}
VALUES = {"x1": 0.7, "x2": -1.3, "y1": 0.4, "y2": 1.9, **PARAMS, "pi": math.pi}
VARIABLES = ("x1", "x2", "y1", "y2")
OPERATIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": math.pow,
    "max": max,
    "neg": lambda a: -a,
    "abs": abs,
    "cbrt": lambda a: math.copysign(abs(a) ** (1 / 3), a),
    **{name: getattr(math, name) for name in ("sin", "cos", "tanh", "atan", "exp", "log", "log2", "sqrt")},
}
SUM, PRODUCT, POWER, ATOM = range(4)


def tree(random, depth):
    """A name, a number, or (operation, arguments…). `f` is the function that a text defines."""
    if depth == 0:
        return random.choice([*VALUES, *VARIABLES, 2, 3, 12, 0.5])
    operation = random.choice([*OPERATIONS, "f", *["add", "sub", "mul", "mul", "pow"] * 3])
    first = tree(random, depth - 1)
    if operation == "pow":
        return operation, first, random.choice([2, 3, 2, ("neg", 1), "alpha", tree(random, 1)])
    if operation in ("add", "sub", "mul", "div", "max"):
        return operation, first, tree(random, random.randrange(depth))
    return operation, first


DEFINED = ("sub", ("pow", "t", 2), ("mul", "b", "t"))


def value(node, names=VALUES):
    if not isinstance(node, tuple):
        return names.get(node, node)
    arguments = [value(argument, names) for argument in node[1:]]
    if node[0] == "f":
        return value(DEFINED, names | {"t": arguments[0]})
    return OPERATIONS[node[0]](*arguments)


class Python:
    """The other dialects say how they differ from this one."""

    times = "*"
    over = "/"
    juxtaposes = False

    def __init__(self, random):
        self.pick = lambda *choices: random.choice(choices)

    def text(self, node):
        """The whole text of an objective."""
        body = self.spell(node)
        return self.frame(self.spell(DEFINED), body) if "'f'" in repr(node) else self.alone(body)

    def frame(self, defined, body):
        return self.pick(f"f = lambda t: {defined}\nL = lambda x, y: {body}", f"def f(t):\n  return {defined}\n{body}")

    def alone(self, body):
        return self.pick(body, f"lambda x, y: {body}  # the objective")

    def spell(self, node, needs=SUM):
        text, binding = self.form(node)
        return text if binding >= needs else self.bracket(text)

    def form(self, node):
        if isinstance(node, str):
            return self.component(*node) if node in VARIABLES else self.name(node), ATOM
        if not isinstance(node, tuple):
            return str(node), ATOM
        operation, first, second = node[0], node[1], node[-1]
        if operation in ("add", "sub"):
            sign = "+" if operation == "add" else "-"
            return self.spell(first) + self.spaced(sign) + self.spell(second, PRODUCT), SUM
        if operation == "neg":
            return "-" + self.spell(first, PRODUCT), SUM
        if operation == "mul":
            return self.product(first, second), PRODUCT
        if operation == "div":
            return self.quotient(first, second), PRODUCT
        if operation == "pow":
            return self.power(self.spell(first, ATOM), second), POWER
        return self.call(operation, *node[1:])

    def spaced(self, sign):
        return self.pick(sign, f" {sign} ")

    def bracket(self, text):
        return f"({text})"

    def component(self, letter, index):
        return self.pick(f"{letter}{index}", f"{letter}[{index}]", f"{letter}_{index}")

    def name(self, name):
        return self.pick("np.pi", "math.pi") if name == "pi" else name

    def product(self, first, second):
        left, right = self.spell(first, PRODUCT), self.spell(second, POWER)
        is_plain = "/" not in left and not right[0].isdigit()
        return left + (" " if self.juxtaposes and is_plain and self.pick(0, 1, 1) else self.times) + right

    def quotient(self, first, second):
        return self.spell(first, PRODUCT) + self.over + self.spell(second, POWER)

    def power(self, base, exponent):
        return f"{base}**{self.spell(exponent, ATOM)}"

    def listed(self, arguments):
        return ", ".join(map(self.spell, arguments))

    def call(self, function, *arguments):
        name = {"max": "np.maximum", "atan": "np.arctan", "f": "f"}.get(function, self.pick("np.", "jnp.") + function)
        return f"{name}({self.listed(arguments)})", ATOM


class Matlab(Python):
    times = ".*"
    over = "./"

    def frame(self, defined, body):
        return f"f = @(t) {defined}; % a well\nL = @(x,y) {body};"

    def alone(self, body):
        return self.pick(f"{body};", f"% The game\nL = @(x, y) {body} % objective")

    def spaced(self, sign):
        return self.pick(sign, f" {sign} ", f" {sign} ...\n    ", f" ...\n    {sign} ")

    def component(self, letter, index):
        return f"{letter}({index})"

    def name(self, name):
        return name

    def power(self, base, exponent):
        return f"{base}.^{self.spell(exponent, ATOM)}"

    def call(self, function, *arguments):
        if function == "cbrt":
            return f"nthroot({self.listed(arguments)}, 3)", ATOM
        return f"{function}({self.listed(arguments)})", ATOM


class Mathematica(Python):
    juxtaposes = True

    def frame(self, defined, body):
        return f"f[t_] := {defined};\nL[x_, y_] := {body}"

    def alone(self, body):
        return self.pick(f"L[x_, y_] = {body};", f"(* the game *) L[x_, y_] := {body}")

    def component(self, letter, index):
        return self.pick(f"{letter}[[{index}]]", f"Subscript[{letter}, {index}]")

    def name(self, name):
        return {"pi": "Pi", "alpha": r"\[Alpha]"}.get(name, name)

    def power(self, base, exponent):
        return f"{base}^{self.spell(exponent, ATOM)}"

    def call(self, function, *arguments):
        if function == "exp" and self.pick(0, 1):
            return self.power("E", *arguments), POWER
        if function == "log2":
            return f"Log[2, {self.listed(arguments)}]", ATOM
        name = {"atan": "ArcTan", "cbrt": "CubeRoot", "f": "f"}.get(function, function.capitalize())
        return f"{name}[{self.listed(arguments)}]", ATOM


class Latex(Python):
    times = r" \cdot "
    juxtaposes = True

    def frame(self, defined, body):
        return self.pick(
            rf"\begin{{align}} f(t) &= {defined}, \\ \mathcal{{L}}(x, y) &= {body}. \label{{eq:L}} \end{{align}}",
            rf"$$\min_x \max_y {body}, \quad \text{{where}} \; f(t) := {defined} \tag{{2.1}}$$",
        )

    def alone(self, body):
        return self.pick(f"${body}$", rf"\[ L(x,y) = {body} \qquad (3) \]", rf"\min_{{x}}\max_{{y}} \; {body}")

    def spaced(self, sign):
        return self.pick(sign, f" {sign} ", f" {sign} ", rf" \nonumber \\ &\quad {sign} ", f"\n{sign} ")

    def bracket(self, text):
        return self.pick(f"({text})", rf"\left({text}\right)", rf"\bigl[{text}\bigr]", rf"\left\{{{text}\right\}}")

    def component(self, letter, index):
        return self.pick(f"{letter}_{index}", f"{letter}_{{{index}}}")

    def name(self, name):
        return name if len(name) == 1 else "\\" + name

    def quotient(self, first, second):
        return self.pick(r"\frac", r"\tfrac", r"\dfrac") + f"{{{self.spell(first)}}}{{{self.spell(second)}}}"

    def power(self, base, exponent):
        return f"{base}^{{{self.spell(exponent)}}}"

    def call(self, function, *arguments):
        inside = self.listed(arguments)
        if function == "exp":
            return self.power(self.pick("e", r"\mathrm{e}"), *arguments), POWER
        if function == "abs":
            return self.pick(rf"\left|{inside}\right|", rf"\lvert {inside}\rvert "), ATOM
        if function in ("sqrt", "cbrt"):
            return rf"\sqrt{'[3]' if function == 'cbrt' else ''}{{{inside}}}", ATOM
        if function == "f":
            return f"f({inside})", ATOM
        special = {"log2": r"\log_2", "atan": self.pick(r"\arctan", r"\tan^{-1}"), "log": r"\ln"}
        name = special.get(function, self.pick("\\" + function, rf"\operatorname{{{function}}}"))
        if len(arguments) == 1 and self.pick(0, 1):
            return f"{name} {self.spell(arguments[0], ATOM)}", SUM
        return name + self.bracket(inside), ATOM


class Unicode(Python):
    times = "·"
    juxtaposes = True

    def frame(self, defined, body):
        return self.pick(f"f(t) = {defined}; L = {body}", f"𝐿(𝑥, 𝑦) = {body}, where f(t) = {defined}.")

    def alone(self, body):
        return self.pick(body, f"L(x, y) = {body}")

    def spaced(self, sign):
        return f" {sign.replace('-', '−')}\u00a0"

    def component(self, letter, index):
        return self.pick(letter, {"x": "𝑥", "y": "𝑦"}[letter]) + {"1": "₁", "2": "₂"}[index]

    def name(self, name):
        return {"pi": "π", "alpha": "α"}.get(name, name)

    def power(self, base, exponent):
        return base + {2: "²", 3: "³", ("neg", 1): "⁻¹"}.get(exponent, f"^({self.spell(exponent)})")

    def call(self, function, *arguments):
        if function in ("sqrt", "cbrt"):
            return f"{'√' if function == 'sqrt' else '∛'}({self.listed(arguments)})", POWER
        return f"{function.replace('log2', 'log₂')}({self.listed(arguments)})", ATOM


DIALECTS = (Python, Matlab, Mathematica, Latex, Unicode)
