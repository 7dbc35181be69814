"""Diagrams, tables and HTML reports of models."""
