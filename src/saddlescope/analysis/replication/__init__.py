"""The experiments behind `paper`."""
