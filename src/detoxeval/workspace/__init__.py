"""A campaign's folder, and what planning has read from it."""
