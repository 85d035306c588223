"""Stationary points, and the one judge of whether they attract."""
