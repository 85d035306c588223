"""The command: options in, a view out."""
