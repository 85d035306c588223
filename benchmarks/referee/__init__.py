"""Random games, and oracles for them. Only `checks` imports saddlescope, and only its public names."""
