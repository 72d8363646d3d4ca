"""Tuning a Hugging Face encoder on a user's data, and fitting a reader's heads again."""
