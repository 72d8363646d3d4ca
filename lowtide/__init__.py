"""A streaming early-warning monitor for depression."""
