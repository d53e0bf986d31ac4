"""The cheaper arithmetic of `precision: fast`."""
