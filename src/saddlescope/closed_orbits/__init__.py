"""Limit cycles, invariant circles and periodic orbits: finding, solving for and following them."""
