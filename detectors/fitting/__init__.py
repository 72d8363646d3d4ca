"""How the bundled weights are made. Only training imports this."""
