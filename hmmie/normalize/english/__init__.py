"""The built-in English language model and seed data."""
