"""The metamorphic relations, which find defects without references."""
