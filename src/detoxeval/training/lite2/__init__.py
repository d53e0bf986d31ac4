"""Rebuild `lite2`'s weights from public data: `python -m detoxeval.training.lite2 DATA`."""
