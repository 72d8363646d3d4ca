"""An invented cohort to try the monitor on. Every person and every text is model-written."""
