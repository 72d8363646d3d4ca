"""The recipe of the bundled reader, and its evaluation."""
