"""The recipe of the bundled reader: tune large teachers, then distil them into a small stack."""
