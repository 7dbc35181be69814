"""The review page: its HTTP API and background retraining."""
