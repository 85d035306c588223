r"""What takes arguments: functions, definitions, \frac and roots."""

import math
import re
from dataclasses import replace

from .grammar import Grammar, quotient
from .tokens import BARS, DERIVATIVES, OPENING, VECTORS, Gap, Refusal, Token, canonical
from .tree import Expr, number
from .vocabulary import ARITY, INVERSES, OF_VECTORS, apply, function_named, logarithm

_DEGREES = {"∛": 3, "∜": 4}


def call(grammar: Grammar, token: Token) -> Expr | None:
    """The call that `token` begins, or None if it takes no arguments."""
    if token.kind == "√":
        return _root(grammar, token)
    if token.kind == "frac":
        return _fraction(grammar, token)
    if grammar.scope.arity(token.name):
        return _use(grammar, token)
    if grammar.scope.knows(token.name):
        return None
    if token.name in ("frac", "tfrac", "dfrac"):
        return _fraction(grammar, token)
    if function := _function_of(token):
        return _function(grammar, token, function)
    return _of_vectors(grammar, token) if grammar.cursor.dialect.vectors else None


def _of_vectors(grammar: Grammar, token: Token) -> Expr | None:
    word = token.name.rpartition(".")[2].lower()
    function = {"total": "sum", "inner": "dot", "vdot": "dot"}.get(word, word)
    if function not in OF_VECTORS or token.text.startswith("\\"):
        return None
    if grammar.cursor.next.kind not in ("(", "["):
        raise Refusal(token.at, f"A function needs brackets: {function}(x).")
    arguments = grammar.bracketed()
    if function == "norm" and len(arguments) == 1:
        arguments.append(number(2))
    if function == "norm" and not (arguments[1].op == "number" and arguments[1].value >= 1):
        raise Refusal(token.at, "A norm's order is a number from 1 up, as in norm(x, 1).")
    return Expr(function, *_counted(token, function, arguments, OF_VECTORS[function]))


def _function_of(token: Token) -> str | None:
    if token.kind != "name":
        return None
    word = token.name.rpartition(".")[2] if not token.subscript else token.name
    return function_named(word) or ("log" if _base_of(token) else None)


def _base_of(token: Token) -> str:
    r"""The b in \log_b."""
    word, _, subscript = token.text.removeprefix("\\").partition("_")
    return (subscript or token.subscript) if word == "log" else ""


def _counted(token: Token, function: str, arguments: list[Expr], wanted: int) -> list[Expr]:
    if len(arguments) != wanted:
        count = {1: "one argument", 2: "two arguments"}.get(wanted, f"{wanted} arguments")
        raise Refusal(token.at, f"{function} takes {count}, not {len(arguments)}.")
    return arguments


def _use(grammar: Grammar, token: Token) -> Expr:
    name = token.name
    following = grammar.cursor.next
    if following.kind not in OPENING or following.gap >= Gap.WIDE:
        raise Refusal(token.at, f"{name} is defined as a function, so it needs its arguments: {name}(…).")
    arguments = _counted(token, name, grammar.bracketed(), grammar.scope.arity(name))
    return grammar.scope.value(name, token.at, *arguments)


def _function(grammar: Grammar, token: Token, function: str) -> Expr:
    power = None
    if grammar.cursor.take("^"):
        function, power = _raised_name(grammar, token, function)
    opening = grammar.cursor.next
    arguments = _arguments(grammar, token, function)
    if re.fullmatch(r"(np|jnp|(jax\.)?numpy)\.(min|max)", token.text):
        raise Refusal(token.at, f"In NumPy the second argument is an axis: use {function}imum(a, b). {VECTORS}")
    if function == "log" and _base_of(token):
        (argument,) = _counted(token, function, arguments, 1)
        tree = logarithm(argument, base=_base(grammar, token))
    elif function == "log" and len(arguments) == 2:
        tree = _logarithm_of_two(token, opening, *arguments)
    else:
        tree = apply(function, *_counted(token, function, arguments, ARITY[function]))
    if function == "nthroot" and _whole(arguments[1]) is None:
        raise Refusal(token.at, "The degree of this root must be a whole number. Write it as a power.")
    return tree if power is None else Expr("pow", tree, power)


def _raised_name(grammar: Grammar, token: Token, function: str) -> tuple[str, Expr | None]:
    """The function and its power: sin^2 is a square, and sin^{-1} is the inverse."""
    cursor = grammar.cursor
    is_derivative = (cursor.lone() or (token, 0))[1] > 1  # sin^{(2)}
    if cursor.next.kind in ("number", "(", "{") and not is_derivative:
        power = grammar.atom()
        if power.op == "neg" and power.args[0].equals(1) and function in INVERSES:
            return INVERSES[function], None
        is_exponential = function == "exp" and cursor.next.kind != "("  # exp^{2} x
        if power.op == "number" and power.value >= 1 and not is_exponential:
            return function, power
    raise Refusal(token.at, f"This is ambiguous. Write {function}(x)^n, or name the inverse.")


def _arguments(grammar: Grammar, token: Token, function: str) -> list[Expr]:
    cursor = grammar.cursor
    opening = cursor.next
    if not (cursor.at_factor() or cursor.at_bracket()) or opening.gap >= Gap.WIDE:
        raise Refusal(token.at, f"A function needs brackets: {function}(x).")
    if not cursor.at_bracket():
        return [_bare_argument(grammar, token, function)]
    # \sin{x}^2 and \log|x|^2 print as sin x² and log |x|².
    looks_bare = opening.kind in BARS or (opening.text == "{" and cursor.peek(1).kind != "(")
    is_index = (
        opening.kind == "[" and cursor.lone() is not None and function in ("log", "sqrt") and token.text.islower()
    )
    arguments = grammar.bracketed()
    if looks_bare and cursor.next.kind == "^":
        raise Refusal(cursor.next.at, f"This is ambiguous. Write {function}(a^b) or {function}(a)^b.")
    if is_index and cursor.next.kind in OPENING:
        raise Refusal(opening.at, r"This could be a base, a degree or an argument. Write \log_b(x) or \sqrt[n]{x}.")
    return arguments


def _bare_argument(grammar: Grammar, token: Token, function: str) -> Expr:
    """The x in `x log x`: one factor, where no other follows that the function could reach as well."""
    cursor = grammar.cursor
    argument = grammar.power()
    following = cursor.peek(1) if cursor.next.kind == "*" else cursor.next
    starts_function = _function_of(following) and not grammar.scope.knows(following.name)
    if (cursor.at_factor() or cursor.next.kind in ("*", "/")) and not starts_function:
        raise Refusal(token.at, f"It is unclear where the argument ends. A function needs brackets: {function}(x).")
    return argument


def _base(grammar: Grammar, token: Token) -> Expr:
    base = replace(token, text=_base_of(token), subscript="")
    if base.text.isascii() and base.text.isdigit() and len(base.text) < 10 and int(base.text) > 1:
        return number(int(base.text))
    if grammar.scope.knows(base.name) and not grammar.scope.arity(base.name):
        return grammar.scope.value(base.name, token.at)
    if base.name == "e":
        return Expr("constant", value="e")
    raise Refusal(token.at, "The base must be a whole number above 1, or a name with a value. Write log(x)/log(b).")


def _logarithm_of_two(token: Token, opening: Token, first: Expr, second: Expr) -> Expr:
    if token.text == "Log" and opening.kind == "[":
        if first.equals(0) or first.equals(1):
            raise Refusal(opening.at, "A logarithm has no such base. Write decimals with a point, as in 0.5.")
        return logarithm(second, base=first)
    if token.text in ("math.log", "sp.log", "sympy.log"):
        return logarithm(first, base=second)
    raise Refusal(token.at, "log takes one argument, as languages differ on which is the base. Write log(x)/log(b).")


def _fraction(grammar: Grammar, token: Token) -> Expr:
    cursor = grammar.cursor
    written = "".join(cursor.peek(count).text for count in range(7))
    derivative = re.match(r"\{d\}\{d([^{}]+)\}", written)
    if derivative and grammar.scope.is_variable(canonical(derivative[1])):
        raise Refusal(token.at, DERIVATIVES)
    numerator = _latex_argument(grammar, token)
    return quotient(numerator, _latex_argument(grammar, token), token)


def _latex_argument(grammar: Grammar, command: Token) -> Expr:
    r"""A group in braces, or one character as in \frac12."""
    cursor = grammar.cursor
    token = cursor.next
    if token.kind == "{":
        return grammar.single(token, grammar.bracketed())
    if token.kind == "number" and len(token.text) == 2 and token.text.isdigit() and cursor.previous is command:
        cursor.advance()
        cursor.put_back([replace(token, text=token.text[1], at=token.at + 1, gap=Gap.NONE)])
        return number(int(token.text[0]))
    is_one_symbol = len(token.text) == 1 or token.text.startswith("\\")
    if token.kind in ("number", "name") and is_one_symbol and not token.subscript:
        return grammar.atom()
    raise Refusal(command.at, r"Write \frac{a}{b} with both pairs of braces.")


def _root(grammar: Grammar, token: Token) -> Expr:
    cursor = grammar.cursor
    degree = number(_DEGREES.get(token.text, 2))
    is_command = token.text == r"\sqrt"
    if cursor.next.kind == "[":
        if not is_command and cursor.lone():
            raise Refusal(cursor.next.at, r"This could be the root's degree or its argument. Write \sqrt[n]{x}.")
        if is_command:
            degree = grammar.single(cursor.next, grammar.bracketed())
    if cursor.at_bracket():
        radicand = grammar.single(cursor.next, grammar.bracketed())
        if cursor.next.kind == "^" and not is_command:
            raise Refusal(token.at, "This is ambiguous. Write sqrt(a^b) or sqrt(a)^b.")
    else:
        radicand = _bare_radicand(grammar, token)
    if degree.equals(2):
        return Expr("sqrt", radicand)
    if _whole(degree) is None:
        return Expr("pow", radicand, quotient(number(1), degree, token))
    return Expr("root", radicand, degree)


def _bare_radicand(grammar: Grammar, token: Token) -> Expr:
    """Copied text loses the bar over a root, so √2x and √1 + x could reach further."""
    cursor = grammar.cursor
    written = cursor.next
    radicand = grammar.power()
    is_command = token.text == r"\sqrt"
    is_number = radicand.op == "number"
    runs_on = cursor.at_factor() and not (is_number and (is_command or cursor.next.gap))
    # Nobody writes √4 for 2.
    is_square = is_number and math.sqrt(radicand.value).is_integer() and cursor.next.kind in ("+", "-")
    # LaTeX puts one character under the root.
    overflows = is_command and (radicand.op == "pow" or (written.kind == "number" and len(written.text) > 1))
    if runs_on or is_square or overflows:
        raise Refusal(token.at, "This is ambiguous. Put what is under the root in brackets.")
    return radicand


def _whole(tree: Expr) -> int | None:
    return int(tree.value) if tree.op == "number" and tree.value >= 1 and tree.value % 1 == 0 else None
