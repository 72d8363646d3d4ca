"""Opening the monitor's database, backing it up and restoring it."""
