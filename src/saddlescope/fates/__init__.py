"""Where orbits end up: one at a time, and in batches."""
