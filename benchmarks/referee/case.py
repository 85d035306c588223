"""One question for one verb."""

import shlex
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Case:
    formula: str
    """An objective, or the components of a field with `;` between them. Each coefficient is a number in brackets."""
    variables: tuple[str, ...]
    box: np.ndarray
    """Its low and high corners."""
    step: float
    """For the flow, a time in which little changes."""
    span: tuple[float, float]
    """The range of the parameter a."""
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    polynomial: bool = False
    methods: tuple[str, ...] = ()
    """Those that suit it, if not all do."""
    many_players: bool = False
    """The formula is a loss for each variable, and each variable is a player."""
    schedule: str = "{step}"
    known: dict | None = None
    """What a run must say, where that is known in closed form and no loop is long enough to show it."""
    in_vectors: str = ""
    """The same formula as the verb gets it, if that is with `arrays`. The oracles have the one in scalars."""
    arrays: dict[str, list] = field(default_factory=dict)
    verb: str = ""
    method: str = ""
    a: float = 0.0
    start: np.ndarray | None = None

    @property
    def is_field(self) -> bool:
        return ";" in self.formula and not self.many_players

    @property
    def width(self) -> np.ndarray:
        return self.box[1] - self.box[0]

    @property
    def limits(self) -> np.ndarray:
        """The lower and upper bounds of every variable."""
        return np.array([self.bounds.get(name, (-np.inf, np.inf)) for name in self.variables], float).T.copy()

    @property
    def options(self) -> dict:
        """The verb's keyword arguments."""
        box = self.box.T.tolist()
        start = self.start.tolist()
        steps = (self.step / 2, self.step * 2)
        return {
            "analyze": {"box": box},
            "bifurcate": {"box": box, "vary": {"a": self.span}},
            "run": {"start": start},
            "basins": {"box": box, "resolution": 48},
            "phase": {"box": box, "start": start, "vary": {"a": self.span, "step": steps}, "resolution": 8},
            "cycles": {"box": box},
        }[self.verb]

    @property
    def method_text(self) -> str:
        return self.method if self.method == "flow" else f"{self.method}(step={self.schedule.format(step=self.step)})"

    @property
    def command(self) -> str:
        words = ["saddlescope", self.verb, self.in_vectors or self.formula, "--method", self.method_text]
        for name, value in {"a": self.a, **self.arrays}.items():
            words += ["--set", f"{name}={value}"]
        if self.is_field:
            words += ["--as", "field"]
        if self.many_players:
            words += ["--as", "losses", "--players", ";".join(self.variables)]
        for option, value in {"bounds": self.bounds, **self.options}.items():
            if isinstance(value, dict):
                for name, (low, high) in value.items():
                    words += [f"--{option}", f"{name}={low}:{high}"]
            elif option == "box":
                words += ["--box", ",".join(f"{low}:{high}" for low, high in value)]
            else:
                words += [f"--{option}", ",".join(map(str, np.atleast_1d(value)))]
        return shlex.join(words)
