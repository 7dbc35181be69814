"""Tokenization and feature extraction over batches of texts.

`extraction.FeatureExtractor` is the entry point, and `templates` defines the terms that the package uses.
"""
