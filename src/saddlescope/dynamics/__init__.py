"""A game and a method together: a map, a flow, or a resolution ODE."""
