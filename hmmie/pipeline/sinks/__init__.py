"""Destinations of extraction results."""
