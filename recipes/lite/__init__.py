"""Rebuild `lite`'s heads from public data: `python -m recipes.lite DATA`."""
