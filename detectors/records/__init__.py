"""Plain values that every package shares. Nothing here imports torch."""
