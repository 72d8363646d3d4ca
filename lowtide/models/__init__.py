"""The models in service: loading them, and changing them."""
