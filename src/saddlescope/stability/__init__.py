"""Stationary points, and what attracts there."""
