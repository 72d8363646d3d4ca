"""What is learnt from a post without the encoder: its words, its language and its lexicon counts."""
