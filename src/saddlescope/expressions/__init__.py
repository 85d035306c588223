"""The exact tree of a formula: parsing, tracing, and lowering to a graph."""
