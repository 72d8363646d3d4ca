"""The ways that posts reach the live monitor, set up as the settings say."""
