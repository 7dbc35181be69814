"""Metrics, drift statistics and the training summary."""
