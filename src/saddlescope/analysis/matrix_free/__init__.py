"""The same analyses for games too large to form J, from its products with vectors."""
