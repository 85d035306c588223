"""A PyTorch step: rewound by snapshots, recorded as ATen operations, and replayed in float64."""
