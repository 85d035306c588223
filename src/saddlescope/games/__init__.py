"""What is played: games, the formula grammar and the catalog."""
