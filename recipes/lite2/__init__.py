"""Rebuilds the weights of `lite2`. recipes/README.md has the command and the data."""
