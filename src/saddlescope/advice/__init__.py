"""What to change, each change confirmed by a run."""
