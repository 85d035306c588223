"""A claim beside its recomputation, and the data of a figure."""

from dataclasses import dataclass, field

from ...numerics.arrays import Floats


@dataclass(frozen=True)
class Claim:
    name: str
    printed: float | str
    computed: float | str
    agrees: bool
    note: str | None = None

    @classmethod
    def number(cls, name: str, printed: str, computed: float, unit: float = 0, note: str | None = None) -> "Claim":
        """It agrees to within one `unit`, by default that of the last printed digit."""
        unit = unit or 10.0 ** -len(printed.partition(".")[2])
        return cls(name, float(printed), float(computed), bool(abs(float(printed) - computed) <= unit), note)


@dataclass(frozen=True)
class Line:
    points: Floats
    """Rows of (across, up)."""
    label: str = ""
    style: str = "-"


@dataclass(frozen=True)
class Panel:
    title: str
    axes: tuple[str, str]
    lines: list[Line]
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Plate:
    name: str
    caption: str
    rows: list[list[Panel]] = field(default_factory=list)


Findings = tuple[list[Claim], list[Plate]]
