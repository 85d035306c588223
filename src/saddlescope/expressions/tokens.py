"""Formulas as people type or paste them, cut into tokens. Layout goes, but each token knows what gap preceded it."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

from .vocabulary import is_function

OPENING = {"(": ")", "[": "]", "{": "}", "⟨": "⟩"}
CLOSING = tuple(OPENING.values())
BARS = ("|", "‖")
ENDS_OPERAND = ("number", "name", "'", *CLOSING, *BARS)
VECTORS = (
    "For vectors, write as in x'Ay, norm(x)^2 or sum(x*y), and give a matrix (--set A=[[0,2],[1,0]]) "
    "or the sizes (--size x=3)."
)
DERIVATIVES = "A derivative can't be read. Write out its result; for a flow, give F in ż = −F with --as field."
BOUNDS = "Give the objective alone, and its constraints with --bounds."


class Refusal(Exception):
    """Why the text can't be read at a place. `parse` turns it into an InputError that points there."""

    def __init__(self, at: int, message: str) -> None:
        self.at = at
        self.message = message


class Gap(IntEnum):
    NONE = 0
    SPACE = 1
    WIDE = 2  # a tab, \quad, & or the edge of an equation
    LINE = 3


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, subscript, end, or the sign in its plain spelling
    text: str
    at: int
    gap: Gap = Gap.NONE
    subscript: str = ""

    @property
    def name(self) -> str:
        return canonical(f"{self.text}_{self.subscript}" if self.subscript else self.text)


@dataclass(frozen=True)
class Dialect:
    """The languages that the text shows signs of. They differ on a few spellings, such as `1/2 x` and `a^b^c`."""

    latex: bool
    matlab: bool
    mathematica: bool
    vectors: bool = False
    """A name may stand for a vector or a matrix, so that x' is a transpose and no derivative."""

    @classmethod
    def of(cls, text: str, vectors: bool = False) -> "Dialect":
        latex = bool(re.search(r"\\[A-Za-z\\]|\$|[\^_]\{|&=", text))
        called = any(is_function(word) for word in re.findall(r"(?<![A-Za-z])([A-Z][A-Za-z0-9]{1,20})\[", text))
        return cls(
            latex=latex,
            vectors=vectors,
            matlab=bool(re.search(r"[A-Za-z)][0-9]{0,3} ?\.[*/]|\.\^|@ ?\(", text)),
            mathematica=not latex and (called or bool(re.search(r"_\]|\[\[[0-9]|\*\^|\\\[[A-Z][a-z]+\]", text))),
        )


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """One spelling for a name: α is alpha, and x_1, x_{1}, x[1] and x₁ are x1."""
    plain = re.sub(r"[\\{}\[\]]", "", unicodedata.normalize("NFKC", name.strip()))
    spelled = re.sub(r"[Α-Ωα-ω]", lambda match: _spell(match[0]), plain)
    return re.sub(r"^var(?=epsilon|phi|theta|rho)|_(?=[0-9]+$)", "", spelled)


def _spell(letter: str) -> str:
    word = unicodedata.name(letter, "unknown").split()[-1].replace("LAMDA", "LAMBDA")
    return word.capitalize() if letter.isupper() else word.lower()


GREEK = {_spell(letter) for letter in "αβγδεζηθκλμνξρστφχψωΓΔΘΛΣΩ"}

_LOOKALIKES = {
    **dict.fromkeys("−–‐‑‒—", "-"),
    **dict.fromkeys("·⋅∙×∗•", "*"),
    **dict.fromkeys("÷∕⁄", "/"),
    **dict.fromkeys("\u200b\u2061\u2062\ufeff", " "),
    **dict.fromkeys("≔≜≡", "="),
    "ˆ": "^",
    "∣": "|",
    "∥": "‖",
    "⟦": "[",
    "⟧": "]",
    "ⅇ": "e",
}
_SIGNS = {
    **dict.fromkeys(("**", ".^"), "^"),
    **dict.fromkeys((".*", r"\cdot", r"\times", r"\ast"), "*"),
    **dict.fromkeys(("./", r"\div"), "/"),
    **dict.fromkeys((":=", r"\coloneqq", r"\triangleq", r"\equiv"), "="),
    **dict.fromkeys(("->", "↦", r"\mapsto"), "→"),
    **dict.fromkeys((r"\vert", r"\lvert", r"\rvert", r"\left|", r"\right|"), "|"),
    **dict.fromkeys((r"\|", r"\Vert", r"\lVert", r"\rVert", r"\left\|", r"\right\|"), "‖"),
    **dict.fromkeys((r"\{", r"\lbrace"), "{"),
    **dict.fromkeys((r"\}", r"\rbrace"), "}"),
    **dict.fromkeys(("∛", "∜", r"\sqrt"), "√"),
    **dict.fromkeys((r"\frac", r"\tfrac", r"\dfrac", r"\cfrac", r"\nicefrac"), "frac"),
    r"\lbrack": "[",
    r"\rbrack": "]",
}

_LETTER = "A-Za-zΑ-Ωα-ω"
_BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_FONT = r"\\(?:operatorname\*?|math(?:rm|it|sf|cal|scr|op)|text(?:rm|it|normal)?|mbox)(?![A-Za-z])"
_LIBRARY = r"(?:(?:np|numpy|jax|jnp|[mM]ath|torch|nn|functional|F|linalg|sp|sympy|scipy|special)\.){1,3}"
_DISPLAY = r"(?:equation|align|aligned|split|gather|gathered|multline|eqnarray|displaymath)\*?"
_PATTERNS = {
    "line": r"[\n\r\v\f\x85\u2028\u2029]|\\\\(?:\[[0-9.]+(?:pt|mm|ex|em)\])?|(?:\.\.\.|\\)(?=[ \t]*[\n\r%])",
    "continuation": r"\.\.\. +[A-Za-z]{3}[A-Za-z ]*(?=[\n\r])",
    "mathematica": r"\\\[(?P<letter>[A-Z][A-Za-z]+)\]",
    "wide": (
        r"(?:\\(?:q?quad|hfill|eqno)\s*\([A-Z]?\.?[0-9][0-9.]*[a-d]?\)(?=[\s$.,]*(?:\Z|\\\\|\\end|\\\]|;)))"
        rf"|[\t$]|\\[\[\]()]|\\(?:q?quad|hfill|nonumber|notag)(?![A-Za-z])"
        rf"|\\(?:tag|label|hspace)\*?\s*{_BRACED}|\\(?:begin|end)\{{{_DISPLAY}\}}"
    ),
    "space": r"\s|\\[,;: ]|\(\*(?s:.*?)\*\)|\#(?=[\s#A-Za-z]|\Z).*",
    "unseen": (
        r"\\(?:left|right)(?![A-Za-z|]|\\\|)|\\!"
        r"|\\(?:[bB]igg?[lr]?|displaystyle|textstyle|limits|rm)(?![A-Za-z])"
    ),
    "alignment": r"[&~]",
    "percent": r"%.*",
    "number": r"(?:[0-9]+(?:\.(?!\.\.)[0-9]*)?|\.[0-9]+)(?:(?:[eE]|\*\^)[-+]?[0-9]+)?",
    "superscript": r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻]+",
    "subscript": (rf"[₀-₉]+|_\s*(?:{_BRACED}|\([0-9]+\)|{_FONT}{_BRACED}|[0-9]+|\\[A-Za-z]+|[{_LETTER}]+)"),
    "fraction": r"[¼-¾⅐-⅞]",
    "font": rf"{_FONT}\s*(?:\{{\s*(?P<word>\\?[A-Za-z][A-Za-z0-9]*)\s*\}}|(?P<single>[A-Za-z])(?![A-Za-z]))",
    "component": rf"Subscript\[(?P<stem>[{_LETTER}]+), ?(?P<index>[{_LETTER}0-9]+)\]",
    "underset": rf"\\underset\s*(?P<below>{_BRACED})\s*\{{(?P<operator>\\[a-z]+)\}}",
    "sign": r"\\(?:left|right)\\?\||\\[{}|]|\*\*|:=|->|\.[*/^]|\.(?!\.)|\((?!\*)|[-+*/^)\[\]{}|‖,;:=@√∛∜↦]",
    "name": rf"\\[A-Za-z]+|(?:{_LIBRARY})?[{_LETTER}](?:[{_LETTER}0-9]|_(?![{{(\\]| +[{{0-9]))*",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_UPRIGHT_T = rf"T|⊤|\\top|\\intercal|{_FONT}\s*(?:\{{\s*T\s*\}}|T)|\\(?:rm|sf) T"
_VECTOR_PATTERNS = {
    "transpose": rf"\.?['′’]|[ᵀ⊤]|\.T\b|\^\s*(?:\{{\s*(?:{_UPRIGHT_T})\s*\}}|(?!Tanh?\[)(?:{_UPRIGHT_T}))",
    "bold": r"\\(?:mathbf|boldsymbol|bm|vec)(?![A-Za-z])\s*(?:\{\s*(?P<letters>\\?[A-Za-z]\w*)\s*\})?",
    "angle": r"[⟨⟩]|\\[lr]angle|[<>](?!=)",
    "double": r"\|\|",
}
_VECTOR_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _VECTOR_PATTERNS.items()))
_GAPS = {"unseen": Gap.NONE, "space": Gap.SPACE, "wide": Gap.WIDE, "line": Gap.LINE, "continuation": Gap.LINE}

# Traces of what copying does to a formula, or brings along with it.
_DAMAGE = {
    r"(?<=[\w)])\\[A-Za-z](?![A-Za-z])": "This looks like MATLAB's left division. Write a\\b as b/a.",
    r"(?<![A-Za-z\\])e[−–](?=\S)|(?<![0-9.])10[−–](?=[0-9])": (
        "An exponent may have been lost in copying. Write e^(-x) or 1e-3, or put spaces round the minus."
    ),
    r"[\a\b]|\f(?=rac)|\v(?=ar)|\r(?=ight|ho\b)|\t(?=(?:au|heta|imes|frac|anh?|ext)\b)": (
        'Python has turned a backslash into a control character. Write the formula as a raw string, r"…".'
    ),
    r"(?:—|[-–]{2}) {0,9}\([0-9][0-9.]{0,5}\)\s*\Z": "This could be an equation's number. Remove it.",
    r"\bs\. ?t\.|\bsubject to\b": BOUNDS,
    r"[⁰¹²³⁴⁵⁶⁷⁸⁹](?:\^|\*\*)": "This is ambiguous. Write (a^b)^c or a^(b^c).",
}
_UNREADABLE = {
    "'′’ᵀ⊤†": f"A transpose or a derivative can't be read. {VECTORS}",
    "∂∇ẋẏż": DERIVATIVES,
    "∑∏⟨⟩": VECTORS,
    "<>≤≥∈": f"A formula has no comparisons: use max, min or relu. {BOUNDS}",
    "(": "This comment is never closed. Add a *).",
    ".…⋯": "Dots can't be filled in. Write out every term.",
}


def _plain(character: str) -> str:
    """One character for one, so that places still point into what was typed."""
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    folded = unicodedata.normalize("NFKC", character)
    # A change of font keeps the meaning. A change of place doesn't: eˣ is not e*x.
    moved = unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<circle>"))
    return folded if len(folded) == 1 and not moved else character


def tokenize(text: str, dialect: Dialect, declared: Collection[str]) -> list[Token]:
    """The tokens of `text`. The `declared` names tell a remainder, `x % name`, from a comment."""
    for pattern, message in _DAMAGE.items():
        if damage := re.search(pattern, text):
            raise Refusal(damage.start(), message)
    plain = text if text.isascii() else "".join(map(_plain, text))
    tokens: list[Token] = []
    at = 0
    gap = Gap.SPACE
    while at < len(plain):
        if dialect.vectors and (match := _VECTOR_TOKEN.match(plain, at)):
            tokens += _of_vectors(match, gap, declared)
            gap = gap if match.lastgroup == "bold" and not match["letters"] else Gap.NONE
            at = match.end()
            continue
        match = _TOKEN.match(plain, at)
        if match is None or (match.lastgroup == "alignment" and not dialect.latex):
            advice = next((words for signs, words in _UNREADABLE.items() if text[at] in signs), None)
            raise Refusal(at, advice or f"A formula can't contain {text[at]!r}. Use + - * / ^ and brackets.")
        kind = match.lastgroup
        if kind in _GAPS:
            gap = max(gap, _GAPS[kind])
        elif kind == "alignment":
            gap = max(gap, Gap.WIDE if match[0] == "&" else Gap.SPACE)
        elif kind == "percent":
            follows_operand = bool(tokens) and tokens[-1].kind in ENDS_OPERAND and gap < Gap.LINE
            if follows_operand and not _is_comment(match[0][1:], dialect, declared):
                raise Refusal(at, "This % could be a remainder or a percentage. If it begins a comment, remove it.")
        elif text[at] in "·⋅∙•":  # Between vectors, a dot is their inner product.
            tokens.append(Token("*", "·", at, gap))
            gap = Gap.NONE
        else:
            _extend(tokens, match, gap)
            gap = Gap.NONE
        at = match.end()
    return [*tokens, Token("end", "", len(text), gap)]


def _of_vectors(match: re.Match[str], gap: Gap, declared: Collection[str]) -> list[Token]:
    word = match[0]
    at = match.start()
    match match.lastgroup:
        case "bold":
            return [Token("name", match["letters"], at, gap)] if match["letters"] else []
        case "angle":
            return [Token("⟨" if word in ("⟨", "<", r"\langle") else "⟩", word, at, gap)]
        case "double":
            return [Token("‖", word, at, gap)]
    raised = match.string[at + 1 :].lstrip("{ ")
    if word[0] == "^" and any(name[0] == "T" and raised.startswith(name) for name in declared):
        raise Refusal(at, "This could be a transpose or a power. Write ' for the one, and ^(T) for the other.")
    return [Token("'", word, at, gap)]


def _is_comment(rest: str, dialect: Dialect, declared: Collection[str]) -> bool:
    if dialect.matlab or dialect.latex:
        return not re.match(r"\s*[0-9]", rest)
    prose = re.match(r"%?\s*([A-Za-z]{3,}|[A-Za-z]+ [A-Za-z]{3,})(?![\w(\[]|\.\w)", rest)
    return prose is not None and prose[1] not in declared and prose[1] not in GREEK


def _extend(tokens: list[Token], match: re.Match[str], gap: Gap) -> None:
    """Add what one match stands for."""
    word = match[0]
    at = match.start()
    match match.lastgroup:
        case "superscript":
            tokens += _spelled_out(f"^({word})", at, gap)
        case "fraction":
            before = tokens[-1].kind if tokens else None
            if before == "number" or (before in ("name", *CLOSING) and gap == Gap.NONE):
                raise Refusal(at, "This could be a sum, a product or a power. Write it with +, * or ^.")
            tokens += _spelled_out(f"({word})", at, gap)
        case "subscript":
            _attach(tokens, word, at)
        case "number":
            tokens.append(Token("number", word.replace("*^", "E"), at, gap))
        case "font":
            tokens.append(Token("name", match["word"] or match["single"], at, gap))
        case "component":
            tokens.append(Token("name", match["stem"], at, gap, subscript=match["index"]))
        case "underset":
            tokens.append(Token("name", match["operator"], at, gap, subscript=match["below"][1:-1]))
        case "mathematica":
            letter = match["letter"].removeprefix("Curly")
            letter = letter.removeprefix("Capital") if letter.startswith("Capital") else letter.lower()
            tokens.append(Token("name", "\\" + letter, at, gap))
        case "sign":
            tokens.append(Token(_SIGNS.get(word, word), word, at, gap))
        case _:
            tokens.append(Token(_SIGNS.get(word, "name"), word, at, gap))


def _spelled_out(text: str, at: int, gap: Gap) -> list[Token]:
    plain = "".join(map(_plain, unicodedata.normalize("NFKC", text)))
    pieces = re.findall(r"[0-9]+|.", plain)
    first, *rest = (Token("number" if piece.isdigit() else piece, piece, at) for piece in pieces)
    return [replace(first, gap=gap), *rest]


def _attach(tokens: list[Token], written: str, at: int) -> None:
    """Give a subscript to its name or norm, which in x^2_1 and x^{2}_{1} stands before the exponent."""
    kinds = " ".join(token.kind for token in tokens[-5:])
    owner = re.search(r"(name|‖)( \^ (number|[({] \w+ [)}]))?$", kinds)
    place = -len(owner[0].split()) if owner else 0
    if owner is None or tokens[place].subscript:
        raise Refusal(at, f"A formula can't contain a subscript here: only a name takes one. {VECTORS}")
    inside = re.sub(rf"{_FONT}|\\rm\b", "", unicodedata.normalize("NFKC", written).removeprefix("_")).strip()
    if inside[0] in "{(":
        inside = inside[1:-1].strip()
    if not inside:
        raise Refusal(at, "This subscript is empty.")
    tokens[place] = replace(tokens[place], subscript=inside)
