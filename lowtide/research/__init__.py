"""Training and evaluation on a labelled cohort."""
