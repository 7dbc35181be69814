"""Readers of documents and training data, and writers of tables."""

from hmmie.formats.reading import read

__all__ = ["read"]
