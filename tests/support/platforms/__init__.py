"""Loopback stand-ins for the platforms, which speak their documented protocols."""
