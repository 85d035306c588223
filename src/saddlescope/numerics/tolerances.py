"""Tolerances that several packages share. One that a single module uses is named there."""

import numpy as np

EPS = float(np.finfo(float).eps)
"""The relative spacing of doubles."""

TINY = 1e-300
"""Added to a divisor that may be exactly zero. It is far below any number that carries meaning."""
