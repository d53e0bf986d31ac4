"""The models that read texts and give numbers."""
