"""Local web applications."""
