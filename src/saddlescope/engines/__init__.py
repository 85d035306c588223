"""Who differentiates and compiles: scalar graphs for small games, JAX for arrays."""
