"""Training of the normalizer from pairs of noisy and clean text."""
