"""A game written in vectors and matrices. A small one is written out in scalars, and is then like any other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import InputError, whole
from ..expressions.parser import Formulas
from ..expressions.sizes import SCALAR, Shape, component_of, is_matrix
from ..expressions.tree import show
from ..expressions.vectors import Shaped, components, described, shaped, written_out
from ..numerics.arrays import Floats
from .layout import Layout, players_of
from .parameters import Parameters, Sizes, check_name
from .sources import MAX_VARIABLES, Groups, Names, check_losses, parse_formula, teams_of
from .symbolic import Structure, Symbolic

MAX_SIZE = 100_000
MAX_WRITTEN_OUT = 1500
"""Operations. Beyond them, matrices stay matrices."""
MAX_COMPILED = 30_000
"""Operations, up to which long runs are quicker in machine code, with the seconds that compiling it takes."""


def _shape(array: Floats) -> Shape:
    return len(array), array.size // len(array)


@dataclass(frozen=True, eq=False)
class VectorFormula:
    shaped: Shaped
    structure: Structure
    vectors: Layout
    """The variables as the formula names them."""
    players: Layout
    parameters: tuple[str, ...]
    """Those that are numbers."""
    arrays: Mapping[str, Floats]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(each for name in self.vectors for each in components(name, self.vectors.length(name)))

    def in_scalars(self, for_runs: bool = False) -> Symbolic | None:
        most = MAX_COMPILED if for_runs else MAX_WRITTEN_OUT
        if self.vectors.size > MAX_VARIABLES or self.shaped.operations > most:
            return None
        trees = tuple(written_out(self.shaped, self.arrays))
        return Symbolic(trees, self.structure, self.variables, self.players, self.parameters)

    def with_arrays(self, arrays: Mapping[str, Floats]) -> "VectorFormula":
        for name, array in arrays.items():
            if _shape(array) != self.shaped.shapes[name]:
                raise InputError(
                    f"{name} is {described(self.shaped.shapes[name])} in this game, not {described(_shape(array))}. "
                    "For other sizes, build the game again."
                )
        return replace(self, arrays={**self.arrays, **arrays})


def read_vectors(
    text: str,
    structure: Structure,
    parameters: Parameters,
    sizes: Sizes,
    minimiser: Names,
    maximiser: Names,
    groups: Groups,
) -> VectorFormula:
    teams = teams_of(groups)
    given = dict.fromkeys(parameters.numbers, SCALAR) | {name: _shape(a) for name, a in parameters.arrays.items()}
    formulas = parse_formula(text, structure, list(given), minimiser, maximiser, teams, vectors=True)
    names = [*formulas.minimiser, *formulas.maximiser]
    matrices = [name for name, array in parameters.arrays.items() if array.ndim == 2 or array.size == 1]
    read = shaped(formulas.trees, given | _given_shapes(sizes, names), names, matrices)

    def lengths(own: Sequence[str]) -> dict[str, int]:
        wholes = (name if name in read.shapes else name.rstrip("0123456789") for name in own)
        return {name: read.shapes[name][0] for name in wholes}

    players = [lengths(team) for team in teams or (formulas.minimiser, formulas.maximiser)]
    formula = VectorFormula(
        shaped=read,
        structure=structure,
        vectors=Layout.of({name: length for own in players for name, length in own.items()}),
        players=players_of([sum(own.values()) for own in players]),
        parameters=tuple(parameters.numbers),
        arrays=parameters.arrays,
    )
    _check_names(formula)
    _check_results(formula, formulas, len(teams))
    return formula


def _given_shapes(sizes: Sizes, variables: Sequence[str]) -> dict[str, Shape]:
    if not isinstance(sizes, Mapping | None):
        raise InputError("size gives each vector's length by its name, as in size={'x': 3}.")
    shapes = {}
    for given, size in (sizes or {}).items():
        name = check_name(given)
        if not any(name == own or component_of(own, [name]) for own in variables):
            raise InputError(f"--size {name}: the formula has no such variable.")
        shapes[name] = whole(size, f"The size of {name}", 1, MAX_SIZE), 1
    return shapes


def _check_names(formula: VectorFormula) -> None:
    names = [*formula.variables, *formula.parameters, *formula.arrays]
    if len(set(names)) < len(names) or formula.vectors.size != formula.players.size:
        raise InputError("A vector's components are numbered, as x1 and x2 are, and one of those names is taken.")


def _check_results(formula: VectorFormula, formulas: Formulas, teams: int) -> None:
    is_field = formula.structure == "field"
    for tree, shape in zip(formula.shaped.trees, formula.shaped.results, strict=True):
        if is_matrix(shape) or (shape != SCALAR and not is_field):
            wanted = "a vector or a scalar" if is_field else "one number, as x'y, sum(…) and norm(…) are"
            raise InputError(f"{show(tree, 60)} is {described(shape)}, but must be {wanted}.")
    count = sum(map(max, formula.shaped.results))
    if not is_field:
        check_losses(formulas, formula.structure, teams)
    elif count != formula.vectors.size:
        raise InputError(f"The field has {count} components for {formula.vectors.size} variables.")
