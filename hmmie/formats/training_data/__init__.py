"""Readers of training inputs that are not documents."""
