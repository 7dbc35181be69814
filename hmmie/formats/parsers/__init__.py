"""Parsers that several readers share."""
