"""Stationary points followed along parameters, and where their stability changes."""
