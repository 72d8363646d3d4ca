"""The recipe for the bundled risk: `python -m detectors.fitting.risk DATA`."""
