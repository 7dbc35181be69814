"""Data types, errors and utilities that every other package uses."""
