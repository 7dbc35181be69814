"""The HTTP service of `hmmie serve`."""
