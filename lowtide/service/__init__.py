"""The monitor's long-running parts, and how an operator tells that they work."""
