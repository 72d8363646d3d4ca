"""Timings of lowtide against its peers and against itself. See docs/performance.md."""
