"""From a live run to a verdict on its step."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import Spectrum
from ..reasons import Reason
from ..stability.judge import Evidence, Verdict, judge
from . import stationarity, window
from .ends import Ends, ends
from .linearised import Linearised
from .memory import Plan
from .reading import Reading
from .run import Run

_NO_SPECTRUM = Spectrum(eigenvalues=np.zeros(0, complex), growth=np.zeros(0), error=np.zeros(0), discrete=True)


@dataclass(frozen=True, kw_only=True)
class Effort:
    products: int
    window: int = 0
    """The most steps for which to wait for a multiplier to leave its bound."""
    check: bool = True
    eigenvalues: bool = False
    """Seek those of J even where they don't come free."""
    tolerance: float | None = None


class Examination:
    """Leaves the run at the step that it read. Raises NoJacobian if the step can't be linearised."""

    def __init__(self, run: Run, effort: Effort, plan: Plan, hint: Floats | None = None) -> None:
        plan.require_jacobian()
        step = Linearised(run.record(effort.check))
        self.notes: list[Reason] = []
        if later := window.release(run, step, effort.window):
            self.notes.append(later)
            del step
            step = Linearised(run.record(check=False))
        self.step = step
        self.notes += _notes(step)
        whole = len(step) <= effort.products - step.products
        field = stationarity.Field(step, whole)
        self.gradient_norm = field.norm
        self.stationary = field.is_stationary(effort.tolerance)
        self.eigenvalues, self.residuals = _eigenvalues(field, step, effort, plan)
        self.reading = Reading(step, effort.products - step.products, plan, hint)
        self.obstacle = self.reading.obstacle(run, self.stationary)
        self.evidence = self.reading.evidence(self.stationary, self.obstacle is not None)

    @property
    def answer(self) -> tuple[Verdict, Reason]:
        reading = self.reading
        judgement = judge(self.evidence, self.obstacle, residual=float(reading.modes.error[0]))
        causes = [finding.cause for finding in reading.findings]
        return judgement.verdict, judgement.reason or Reason(judgement.code, causes=causes, whole=reading.exhaustive)


def obstructed(obstacle: Reason) -> Verdict:
    """The verdict where no spectrum can be trusted."""
    return judge(Evidence(spectrum=_NO_SPECTRUM, resolved=False, obstructed=True), obstacle).verdict


def _eigenvalues(field: stationarity.Field, step: Linearised, effort: Effort, plan: Plan) -> tuple[Complexes, Floats]:
    eps = max(step.eps, step.noise / (step.reach or 1) / 16)
    if field.known and field.jacobian is not None:
        values = np.linalg.eigvals(field.jacobian).astype(complex)
        return Ends(values[np.argsort(-np.abs(values), kind="stable")], np.zeros(len(values))).reported(eps)
    if not (field.known and effort.eigenvalues):
        return np.zeros(0, complex), np.zeros(0)
    room, kind = plan.basis(len(step.free))
    start: Floats = np.random.default_rng(0).normal(size=len(step.free)).astype(kind)
    return ends(field.product, start, effort.products // 3, eps**0.5 / 100, room, effort.products // 5).reported(eps)


def _notes(step: Linearised) -> list[Reason]:
    notes = list(step.recording.notes)
    if held := int(step.held.sum()):
        notes.append(Reason("weights-held", count=held))
    if untraced := [layer.name for layer in step.layers if not layer.traced]:
        notes.append(Reason("updates-not-found", layer=untraced[0]))
    if step.recording.coarsest > np.finfo(np.float32).eps:
        notes.append(Reason("mixed-precision"))
    return notes
