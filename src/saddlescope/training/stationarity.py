"""Whether the weights are at an equilibrium, and whether the step has a kink there."""

import numpy as np
from numpy.linalg import norm

from ..numerics.arrays import Floats
from ..numerics.krylov import Arnoldi, Product
from ..reasons import Reason
from .linearised import Linearised
from .run import Outcome, Run

PRODUCTS = 4


class Field:
    """F and J on the free weights. Where no optimiser was handed a gradient, the weight's own movement stands in."""

    def __init__(self, step: Linearised, whole: bool) -> None:
        self._step, free, recording = step, step.free, step.recording
        self._unknown = np.isnan(recording.field[free])
        self.known = not self._unknown.any()
        self.values = np.where(
            self._unknown, (step.weights - recording.after[: step.count])[free], recording.field[free]
        )
        self.norm = np.nan if self._unknown.all() else float(norm(self.values[~self._unknown]))
        self.jacobian = np.transpose([self._product(axis) for axis in np.eye(len(free))]) if whole else None

    def _product(self, v: Floats) -> Floats:
        step = self._step
        image = step.field_product(step.embed(v))[step.free]
        if self.known:
            return image
        return np.where(self._unknown, -step.update(step.embed(v), 1.0)[step.free], image)

    def product(self, v: Floats) -> Floats:
        if self.jacobian is not None:
            return self.jacobian @ v
        self._step.products += 1
        return self._product(v)

    def is_stationary(self, tolerance: float | None) -> bool:
        """‖F‖ has the units of the loss, so by default it is judged by how far Newton's method would move a weight."""
        step, field = self._step, self.values
        z, eps, size = step.weights[step.free], step.eps, float(norm(field))
        near = max(1e-6, 1e3 * eps) * np.maximum(1, np.abs(z))
        if tolerance is not None:
            return size <= tolerance
        if not self.known and (near * step.reach < eps * np.abs(z)).any():
            return False  # A movement that mattered could have been lost in rounding.
        if not size:
            return True
        rounding = 4 * eps * norm(self.product(z * np.random.default_rng(0).choice([-1, 1], len(z))))
        basis, images = _along(self.product, field / size) if self.jacobian is None else (np.eye(len(z)), self.jacobian)
        left, curvatures, right = np.linalg.svd(images, full_matrices=False)
        parts = left.T @ field
        real = np.abs(parts) > rounding + 100 * eps * size
        move = (parts / curvatures)[real] @ right[real] @ basis
        # A part of F that no move undoes is a steady push along a flat direction.
        undone = norm(field - left @ parts) <= rounding + 0.9 * size
        return bool(undone and np.all(np.abs(move) <= near))


def _along(product: Product, direction: Floats) -> tuple[Floats, Floats]:
    """A short Krylov basis from this direction, as rows, and its images, as columns."""
    images: list[Floats] = []

    def kept(v: Floats) -> Floats:
        images.append(product(v))
        return images[-1]

    arnoldi = Arnoldi(kept, direction, PRODUCTS - 1)
    arnoldi.extend(PRODUCTS - 1)
    return arnoldi.basis, np.transpose(images)


def kink(run: Run, step: Linearised) -> Reason | None:
    """A recording keeps to one side of every kink, so the real step is tried on both sides of these weights."""
    probe = step.embed(np.random.default_rng(0).normal(size=len(step.free)))
    probe *= max(float(np.sqrt(np.mean(step.weights**2))), 0.01) * step.recording.eps ** (1 / 3)
    here = run.save()

    def after(multiple: float) -> Outcome:
        run.move({layer.name: multiple * probe[layer.span] for layer in step.layers})
        outcome = run.watched_step()
        run.load(here)
        return outcome

    def across(ahead: Outcome, behind: Outcome) -> float:
        sides = [side.weights | side.field for side in (ahead, behind)]
        return float(norm([norm(sides[0][layer.name] - sides[1][layer.name]) for layer in step.layers]))

    wide = after(1), after(-1)
    stopped = [np.concatenate([side.weights[layer.name] for layer in step.layers]) == step.weights for side in wide]
    if (stopped[0] != stopped[1]).any():
        return Reason("weight-on-bound")
    # Across a jump, the change doesn't shrink with the distance.
    return Reason("weights-on-kink") if across(after(0.01), after(-0.01)) > across(*wide) / 2 else None
