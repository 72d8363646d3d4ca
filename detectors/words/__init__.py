"""What a post says without the encoder: its words, its language and its lexicon counts."""
