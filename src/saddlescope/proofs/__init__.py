"""Computer-assisted proofs. Floating point may propose anything here; only interval arithmetic decides."""
