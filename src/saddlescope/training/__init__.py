"""A real training run, in PyTorch or in JAX with Optax, read through products with its Jacobian."""
