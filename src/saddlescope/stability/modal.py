"""A point at which the game falls apart into games of two variables. Every answer comes from all of them."""

from functools import cached_property

import numpy as np

from ..numerics.arrays import Complexes, Floats
from ..numerics.decoupling import Decoupled
from ..numerics.spectrum import Spectrum
from ..systems import System
from ..systems.linearisation import Dense
from ..systems.modal import Modal
from ..systems.stationarity import Stationary
from .condition import Condition, from_matrices, natural_norm
from .kinds import Kind, kind_from
from .local import Local
from .site import Site, whole_site
from .steps import Stability, over_steps


class ModalSite(Site):
    """A method that doesn't treat the blocks one by one is left to the site of the whole game."""

    def __init__(self, system: System, point: Stationary, modes: Decoupled) -> None:
        super().__init__(system, point)
        self._modes = modes

    @cached_property
    def _whole(self) -> Site:
        return whole_site(self.system, self.point)

    def kind(self) -> Kind:
        modes, players = self._modes, list(self.system.players)
        if self.point.degenerate or modes.nullity:
            return Kind("degenerate")

        def own(player: str) -> int:
            i = players.index(player)
            return _lowest_sign(modes.blocks[: len(modes.bases[i]), i, i], modes.error[i, i])

        def leader() -> int:
            (a, b), (c, d) = modes.blocks[: len(modes.bases[0])].transpose(1, 2, 0)
            paired = slice(modes.pairs)
            response = np.zeros_like(a)
            response[paired] = -b[paired] * c[paired] / d[paired]
            relative = modes.error[1, 1] / d[paired].min()
            return _lowest_sign(a + response, modes.error[0, 0] + relative * np.abs(response))

        return kind_from(self.system, own, leader)

    def eigenvalues(self) -> tuple[Complexes, None]:
        """Least stable first."""
        flow = Spectrum.of_blocks([Spectrum.of(-part, False) for part in self._modes.parts(self._modes.blocks)])
        return -flow.eigenvalues.conj() + 0, None

    def local(self, system: System) -> Local:
        modal = Modal.of(system, self.point, self._modes)
        return Local(self.point, modal) if modal else self._whole.local(system)

    def explicit(self, local: Local) -> Dense:
        modal = local.linearisation
        return modal.leading_block() if isinstance(modal, Modal) else self._whole.explicit(local)

    def steps(self, local: Local) -> Stability | None:
        modal = local.linearisation
        return over_steps(modal, self.point.dimension) if isinstance(modal, Modal) else self._whole.steps(local)

    def condition(self, ode: Local, norm: Floats | None) -> Condition:
        modal = ode.linearisation
        if norm is not None or not (isinstance(modal, Modal) and modal.finite):
            return self._whole.condition(self._whole.local(ode.system), norm)
        small = modal.on_blocks
        natural = natural_norm(small.system)
        columns = [np.tile(unit, (len(small.z), 1)) for unit in np.eye(2)]
        norms = np.stack([natural(small.z, small.system.p, v) for v in columns] if natural else columns, axis=-1)
        return from_matrices(
            norms=self._modes.parts(norms),
            matrices=modal.parts(ode.system),
            nearby=modal.parts(ode.system, nearby=True),
            name="natural" if natural else "euclidean",
        )


def _lowest_sign(values: Floats, error: Floats | float) -> int:
    return -1 if (values < -error).any() else int((values > error).all())
