"""Rebuild `lite2`'s weights from public data: `python -m recipes.lite2 DATA`."""
