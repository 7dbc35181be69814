"""Document readers, one input format per module."""
