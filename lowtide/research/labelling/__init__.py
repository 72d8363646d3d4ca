"""Labelling a raw archive from what people say of themselves, as Wu et al. (2023) did."""
