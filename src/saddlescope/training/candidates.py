"""The changes that are worth a trial, chosen and sized by the spectrum where there is one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from .reading import Reading
from .run import Change, Knobs, Player

NOTHING = Change("none")
_STRIDE = 4.0  # A rate is moved by this factor: less is lost in the noise of a short trial.
_PERIOD = 60.0  # Steps, for a multiplier whose swing the spectrum didn't show.
_CONTROLS = ((4, 0.06), (3, 0.25), (2, 1.0))
"""Optimism, in radians of the present swing, and the factor on the rate. The surest is first."""
_SLOWEST = 4000.0  # Steps. The optimism for a slower swing would mostly amplify the batches' noise.


def rounded(value: float) -> float:
    """What is tried is exactly what is printed."""
    return float(f"{value:.2g}")


@dataclass(frozen=True, kw_only=True)
class Signs:
    """What the spectrum says that bears on the choice."""

    multiplier: int | None
    """The player that looks like one: the smallest of several, holding no matrix."""
    period: float | None
    """Of a swing in which it takes part."""
    overshoot: float | None
    """The ceiling, if a mode overshoots now."""

    @classmethod
    def of(cls, players: list[Player], reading: Reading | None) -> "Signs":
        smallest = min(reversed(range(len(players))), key=lambda index: players[index].size, default=0)
        multiplier = smallest if len(players) > 1 and players[smallest].vector else None
        if reading is None:
            return cls(multiplier=multiplier, period=None, overshoot=None)
        overshoots = any(finding.cause == "overshoot" for finding in reading.findings)
        return cls(
            multiplier=multiplier,
            period=None if multiplier is None else reading.swing(players[multiplier].layers),
            overshoot=reading.ceiling.factor if overshoots and reading.ceiling.factor else None,
        )


def all_rates(players: list[Player], factor: float) -> list[Change]:
    tunable = [index for index, player in enumerate(players) if player.tunable]
    return [Change("rates", dict.fromkeys(tunable, rounded(factor)))] if tunable else []


def damping(players: list[Player], signs: Signs) -> list[Change]:
    """PI control of a multiplier.

    Optimism κ on a swing of ω radians a step gives it a damping ratio of κω/2, if the model follows at once. One with
    momentum lags, and the swing must then also be slowed, by a lower rate.
    """
    if signs.multiplier is None or not players[signs.multiplier].hooks:
        return []
    radian = min(signs.period or _PERIOD, _SLOWEST) / (2 * math.pi)
    return [Change("optimism", {signs.multiplier: rounded(radians * radian)}, rate) for radians, rate in _CONTROLS]


def for_a_race(players: list[Player], signs: Signs, knobs: Knobs) -> list[Change]:
    """The most promising first, after the two that always run."""
    changes = [NOTHING, *all_rates(players, 0.5)]
    changes += [Change("knob", knob=name, setting=value) for name, (_, values) in knobs.items() for value in values]
    changes += damping(players, signs)
    if signs.overshoot is not None and signs.overshoot < 0.5:
        changes += all_rates(players, signs.overshoot / 2)
    changes += _usual(players, signs)
    return [change for index, change in enumerate(changes) if change not in changes[:index]]


def _usual(players: list[Player], signs: Signs) -> Iterator[Change]:
    moving = {index: player.momentum for index, player in enumerate(players) if player.momentum is not None}
    for value in (0.5, 0.0):
        if lower := {index: value for index, momentum in moving.items() if momentum > value}:
            yield Change("momentum", lower)
    if moving and not any(moving.values()):
        yield Change("momentum", dict.fromkeys(moving, 0.5))
    tunable = [index for index, player in enumerate(players) if player.tunable]
    for index in tunable:
        yield Change("rates", {index: 1 / _STRIDE})
        yield Change("rates", {index: _STRIDE})
    if signs.multiplier is not None:
        return
    if len(tunable) == 2:
        # Two time scales: the critic, which a step updates first, is made the faster.
        critic, other = sorted(tunable, key=lambda index: players[index].turn)
        yield Change("rates", {other: 1 / _STRIDE, critic: _STRIDE})
    if hooked := [index for index, player in enumerate(players) if player.hooks]:
        yield Change("optimism", dict.fromkeys(hooked, 1.0))
        yield Change("lookahead", dict.fromkeys(hooked, 5))
