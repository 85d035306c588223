"""Which parameters are symbols, and where each stands in a system's parameter vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import InputError, suggest
from ..expressions.tokens import canonical
from ..games.game import Game
from ..methods.contract import Method

MAX_SYMBOLS = 10


def signed(text: str) -> tuple[int, str]:
    """An option may be minus a symbol."""
    return -1 if text.startswith("-") else 1, text.removeprefix("-")


@dataclass(frozen=True)
class Symbols:
    """All are positive."""

    parameters: tuple[str, ...]
    options: tuple[str, ...]
    step: str

    @classmethod
    def of(cls, game: Game, parameters: Iterable[str], methods: Sequence[Method]) -> "Symbols":
        chosen = {canonical(str(name)) for name in parameters}
        for name in sorted(chosen - game.params.keys()):
            raise InputError(f"The game has no number {name} to leave as a symbol. {suggest(name, game.params)}")
        options = dict.fromkeys(signed(text)[1] for method in methods for text in method.unknowns.values())
        taken = {*game.variables, *game.params}
        step = next(name for name in ("s", "step", *(f"step{i}" for i in range(len(taken)))) if name not in taken)
        for name in sorted(options.keys() & ((taken - chosen) | {step})):
            raise InputError(f"{name} already stands for something else. Give the method's option another symbol.")
        found = cls(
            parameters=tuple(sorted(chosen)),
            options=tuple(name for name in options if name not in chosen),
            step=step,
        )
        if len(found.names) > MAX_SYMBOLS:
            raise InputError(f"There are {len(found.names)} symbols and the limit is {MAX_SYMBOLS}. Give some a value.")
        return found

    @property
    def names(self) -> list[str]:
        return [*self.parameters, *self.options, self.step]

    def of_game(self, game: Game) -> list[str | float]:
        return [name if name in self.parameters else value for name, value in game.params.items()]

    def of_method(self, method: Method) -> list[str | float]:
        """What follows the game's part of p."""
        given = {"ratio": method.ratio, **method.reals}
        return [self.step, *(method.unknowns.get(name, value) for name, value in given.items())]
