"""A pure JAX step: traced, and differentiated exactly."""
