"""The web console for support staff."""
