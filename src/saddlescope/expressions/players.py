"""Which names are variables, and whose."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .statements import Quantifier
from .tokens import Refusal

Named = Sequence[str] | None


@dataclass(frozen=True)
class Players:
    """Each player's variables, or None for the default: x, x1, x2… and y, y1, y2…"""

    minimiser: Named
    maximiser: Named
    parameters: Collection[str]
    vectors: bool = False
    """Whether a name may stand for a vector, so that it has numbered components."""

    @property
    def named(self) -> list[str]:
        return [*(self.minimiser or ()), *(self.maximiser or ())]

    def is_default(self, name: str) -> bool:
        if not re.fullmatch(r"[xy][0-9]{0,9}", name) or name in self.parameters or name in self.named:
            return False
        return (self.minimiser if name[0] == "x" else self.maximiser) is None

    def is_variable(self, name: str) -> bool:
        return name in self.named or self.is_default(name) or self.is_component(name)

    def is_component(self, name: str) -> bool:
        stem = name.rstrip("0123456789")
        return self.vectors and stem != name and (stem in self.named or stem in self.parameters)

    def variables(self, used: Collection[str]) -> tuple[list[str], list[str]]:
        """The minimiser's and the maximiser's, in a formula with the `used` names."""
        defaults = sorted(filter(self.is_default, used), key=lambda name: (int(name[1:] or -1), name))

        def own(named: Named, letter: str) -> list[str]:
            return [name for name in defaults if name[0] == letter] if named is None else list(named)

        return own(self.minimiser, "x"), own(self.maximiser, "y")

    def under(self, quantifiers: Sequence[Quantifier]) -> "Players":
        r"""The players that a leading \min_x \max_y names."""
        if not quantifiers:
            return self
        at = quantifiers[0].at
        if sorted(quantifier.player for quantifier in quantifiers) != ["max", "min"]:
            raise Refusal(at, "Write one min and one max before the objective, or use --min and --max.")
        by_player = {quantifier.player: quantifier for quantifier in quantifiers}
        players = replace(
            self,
            minimiser=_agreed(by_player["min"], self.minimiser, "x"),
            maximiser=_agreed(by_player["max"], self.maximiser, "y"),
        )
        listed = [name for quantifier in quantifiers for name in quantifier.variables]
        if len(set(listed)) < len(listed) or any(name in self.parameters for name in listed):
            raise Refusal(at, "A name here is given twice among the variables and parameters. Give it one role.")
        return players


def _agreed(quantifier: Quantifier, given: Named, letter: str) -> Named:
    listed = quantifier.variables
    if given is None:
        return None if listed == [letter] else listed
    # One name may stand for its components.
    if set(given) != set(listed) and {name.rstrip("0123456789") for name in given} != set(listed):
        raise Refusal(quantifier.at, f"This disagrees with --{quantifier.player} {','.join(given)}. Keep one.")
    return given
