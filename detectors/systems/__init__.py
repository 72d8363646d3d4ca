"""Detectors that are fitted on an operator's own cohort, and are not in the bundled model."""
