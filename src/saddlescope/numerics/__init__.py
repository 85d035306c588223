"""Numerical methods that know nothing of games: Newton, brackets, Krylov, continuation, intervals."""
