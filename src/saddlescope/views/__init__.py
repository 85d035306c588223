"""A result as text, JSON or a plot. Views compute nothing."""
