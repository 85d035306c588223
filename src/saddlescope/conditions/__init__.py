"""Conditions for attraction as formulas, derived from a step function in exact arithmetic."""
