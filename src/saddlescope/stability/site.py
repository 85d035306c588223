"""What `analyze` asks at a point beyond the verdict: its kind, the cause of growth, stable steps, the condition."""

from abc import ABC, abstractmethod

import numpy as np

from ..methods.classic import flow as gradient_flow
from ..methods.proximal import replicator
from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import Spectrum
from ..numerics.tolerances import EPS
from ..systems import Flow, System
from ..systems.linearisation import Dense, tangent_jacobian
from ..systems.stationarity import Stationary
from .condition import Condition, dense_condition
from .judge import Cause, FlowModes, causes
from .kinds import Kind, dense_kind
from .local import Local
from .steps import Stability, over_steps


class Site(ABC):
    """A stationary point, with what all methods there share."""

    def __init__(self, system: System, point: Stationary) -> None:
        """Any system on the game will do."""
        self.system, self.point = system, point

    @abstractmethod
    def kind(self) -> Kind: ...

    @abstractmethod
    def eigenvalues(self) -> tuple[Complexes, Floats | None]:
        """Of J, with their residuals if they were found by iteration."""

    @abstractmethod
    def local(self, system: System) -> Local: ...

    @abstractmethod
    def explicit(self, local: Local) -> Dense:
        """A matrix that has the leading mode."""

    @abstractmethod
    def steps(self, local: Local) -> Stability | None:
        """Across the continuum, if the point is on one. None if they can't be found."""

    @abstractmethod
    def condition(self, ode: Local, norm: Floats | None) -> Condition: ...

    def cause(self, local: Local) -> Cause:
        """Of the leading mode's growth."""
        step = self.explicit(local)
        system = step.system
        if not system.discrete:
            return "negative curvature"
        increment, vector, _ = step.eigenvectors(step.spectrum.eigenvalues[0])
        flow = _gradient_flow(step)
        face = flow.moving
        root_rates = face.per_coordinate(system.rates) ** 0.5
        shape = face.coordinates(step.moving.embed(vector)[: system.n]) / root_rates
        if not shape.any():  # The mode is one of a held variable, or of the memory alone.
            return "overshoot"
        found, _ = causes(np.array([increment]), shape[:, None], _flow_modes(flow, root_rates))
        return found[0].item()


def _gradient_flow(step: Dense) -> Dense:
    """At the same point, and in the method's own geometry."""
    system = step.system
    rule = replicator if system.constraint.mirror else gradient_flow
    flow = Flow(system.game, rule(ratio=system.method.ratios), 0)
    flow = flow.at(flow.parameters.pack(game=system.values, step=1, ratio=system.ratio, options=[]))
    return Dense(flow, step.z, step.error, step.face)


def _flow_modes(linearisation: Dense, root_rates: Floats) -> FlowModes:
    values, vectors = np.linalg.eig(-linearisation.matrix * root_rates / root_rates[:, None])
    # Rounding moves an ill-conditioned eigenvalue far, and the spectrum's errors know how far.
    rounding = 64 * EPS * np.abs(values).max() if linearisation.spectrum.grows else np.inf
    values = np.where((-rounding <= values.real) & (values.real < 0), 1j * values.imag, values)
    return FlowModes(values=values, vectors=vectors.astype(complex), error=np.zeros(len(values)))


class _DenseSite(Site):
    def kind(self) -> Kind:
        return dense_kind(self.system, self.point)

    def eigenvalues(self) -> tuple[Complexes, None]:
        """Least stable first."""
        jacobian = tangent_jacobian(self.system, self.point.z, self.point.face)
        return -Spectrum.of(-jacobian, False).eigenvalues.conj() + 0, None

    def local(self, system: System) -> Local:
        return Local.of(system, self.point)

    def explicit(self, local: Local) -> Dense:
        assert isinstance(local.linearisation, Dense)
        return local.linearisation

    def steps(self, local: Local) -> Stability:
        return over_steps(self.explicit(local), self.point.dimension)

    def condition(self, ode: Local, norm: Floats | None) -> Condition:
        return dense_condition(self.explicit(ode), self.point.obstacle, norm)


def site_at(system: System, point: Stationary) -> Site:
    if modes := system.algebra.modes(system, point):
        from .modal import ModalSite

        return ModalSite(system, point, modes)
    return whole_site(system, point)


def whole_site(system: System, point: Stationary) -> Site:
    if system.algebra.forms_matrices(system, point):
        return _DenseSite(system, point)
    from .projected import ProjectedSite

    return ProjectedSite(system, point)
